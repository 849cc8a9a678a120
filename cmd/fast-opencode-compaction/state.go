package main

import (
	"cmp"
	"path/filepath"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/project"
)

// openArchive opens the user's archive, and creates it if there is none. The caller closes it.
func openArchive() (*archive.Archive, error) {
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	return archive.Open(dir)
}

// projectOf names the project that holds dir, or the current project for "". The folder need not exist any more.
func projectOf(dir string) (string, error) {
	dir, err := filepath.Abs(cmp.Or(dir, "."))
	return project.Root(dir), err
}

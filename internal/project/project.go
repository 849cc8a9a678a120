// Package project says which project a folder belongs to. A project is a repository with all its checkouts, wherever they
// are, or a folder that is in no repository. docs/projects.md has the rules.
package project

import (
	"os"
	"path/filepath"
)

// WorkTree gives the checkout that holds dir, which may be a linked one, or else dir. A repository of dotfiles in the home
// folder does not count: it would make one project of everything under it.
func WorkTree(dir string) string {
	for at := dir; filepath.IsAbs(at) && at != filepath.Dir(at) && !isHome(at); at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// Within reports whether path is dir or lies under it. It follows no links.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// isHome compares files and not names, since the path to the home folder may hold a link.
func isHome(dir string) bool {
	home, _ := os.UserHomeDir()
	a, _ := os.Stat(home)
	b, _ := os.Stat(dir)
	return os.SameFile(a, b)
}

// Package project says which project a folder belongs to.
package project

import (
	"os"
	"path/filepath"
	"strings"
)

// Root gives the folder that names dir's project: the main work tree of its git repository, or else dir itself.
// It reads .git and runs no program, because the first request waits for it.
func Root(dir string) string {
	if dir == "" {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir, _ = filepath.Abs(resolved)
	}
	dir = filepath.Clean(dir)
	home, _ := os.UserHomeDir()
	// A repository of dotfiles in the home folder must not make one project of everything under it.
	for at := dir; filepath.IsAbs(at) && at != filepath.Dir(at) && at != home; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return mainWorkTree(at)
		}
	}
	return dir
}

func mainWorkTree(tree string) string {
	link, _ := os.ReadFile(filepath.Join(tree, ".git"))
	gitDir, linked := strings.CutPrefix(strings.TrimSpace(string(link)), "gitdir: ")
	if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(tree, gitDir)
	}
	if worktrees := filepath.Dir(gitDir); linked && filepath.Base(worktrees) == "worktrees" {
		return strings.TrimSuffix(filepath.Dir(worktrees), string(filepath.Separator)+".git")
	}
	return tree
}

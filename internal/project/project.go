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
	return mainWorkTree(WorkTree(filepath.Clean(dir)))
}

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

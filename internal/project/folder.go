package project

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/djherbis/times"
)

// Folder is what the file system says about a directory. Finding it out runs no program.
type Folder struct {
	Path string // the main work tree of the repository that holds the directory, or else the directory
	Tree string // the work tree that holds it, which may be a linked one
	Kind Kind

	gitDir string // the one that all the work trees share
}

// Locate describes the folder that holds dir. Its kind is Unknown if dir is gone, or is a work tree that has lost its repository.
func Locate(dir string) Folder {
	if dir == "" {
		return Folder{}
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Folder{Path: filepath.Clean(dir), Tree: filepath.Clean(dir)}
	}
	resolved, _ = filepath.Abs(resolved)
	tree := WorkTree(resolved)
	f := Folder{Path: tree, Tree: tree, Kind: Repository, gitDir: filepath.Join(tree, ".git")}
	if target := pointer(f.gitDir); target != "" { // a submodule, or a linked work tree
		if f.gitDir = target; !exists(target) {
			return Folder{Path: tree, Tree: tree}
		}
		if common := pointer(filepath.Join(target, "commondir")); common != "" {
			f.gitDir, f.Path = common, strings.TrimSuffix(common, string(filepath.Separator)+".git")
		}
	} else if exists(filepath.Join(tree, "objects", "pack")) && exists(filepath.Join(tree, "HEAD")) {
		f.gitDir = tree
	} else if !exists(f.gitDir) {
		f.Kind, f.gitDir = Plain, ""
	}
	return f
}

// Root gives the main work tree of the repository that holds dir, or else dir.
func Root(dir string) string { return Locate(dir).Path }

// pointer reads one of the files in which git names a path.
func pointer(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 64<<10 {
		return ""
	}
	content, _ := os.ReadFile(file)
	path := strings.TrimPrefix(strings.TrimSpace(string(content)), "gitdir: ")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// anchor is the directory that stands for the folder: a repository can be replaced inside a folder that stays.
func (f Folder) anchor() string {
	if f.Kind == Repository {
		return f.gitDir
	}
	return f.Path
}

var statTimes = times.Stat // a test stands in for a file system that has no birth times

// birth gives the time at which a directory was made, or zero. Not every file system records it, but git writes a
// repository's description only once.
func birth(dir string) time.Time {
	if at, err := statTimes(dir); err == nil && at.HasBirthTime() && at.BirthTime().Unix() > 0 {
		return at.BirthTime()
	}
	if info, err := os.Stat(filepath.Join(dir, "description")); err == nil && exists(filepath.Join(dir, "HEAD")) {
		return info.ModTime()
	}
	return time.Time{}
}

// fileID names a directory in a way that a rename keeps and a copy does not, or gives "". An inode alone would not do, as
// the next directory to be made often gets that of the last one removed.
func fileID(dir string) string {
	info, err := os.Stat(dir)
	born := birth(dir)
	if err != nil || born.IsZero() {
		return ""
	}
	return fmt.Sprintf("%x-%x", inode(info), born.UnixNano())
}

// fingerprint differs once git may have something new to say about the folder.
func (f Folder) fingerprint() string {
	sum := sha256.New()
	fmt.Fprintln(sum, f.Kind, f.anchor(), fileID(f.anchor()))
	if f.Kind == Repository {
		_, err := exec.LookPath("git")
		fmt.Fprintln(sum, err == nil)
		for _, name := range []string{"config", "shallow", "HEAD", "logs/HEAD", "refs/heads", "reftable", "objects/pack", "worktrees"} {
			if info, err := os.Stat(filepath.Join(f.gitDir, name)); err == nil {
				fmt.Fprintln(sum, name, info.ModTime().UnixNano(), info.Size())
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// Shallow reports whether the repository lacks the start of its history.
func (f Folder) Shallow() bool {
	return f.Kind == Repository && exists(filepath.Join(f.gitDir, "shallow"))
}

// trees gives the work trees, with those that were deleted without telling git.
func (f Folder) trees() []string {
	trees := []string{f.Path, f.Tree}
	if f.Kind == Repository {
		linked, _ := os.ReadDir(filepath.Join(f.gitDir, "worktrees"))
		for _, entry := range linked {
			if link := pointer(filepath.Join(f.gitDir, "worktrees", entry.Name(), "gitdir")); link != "" {
				trees = append(trees, filepath.Dir(link))
			}
		}
	}
	return trees
}

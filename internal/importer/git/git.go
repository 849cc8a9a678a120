// Package git reads a repository's commits. It runs git's plumbing, whose output the user's settings do not change.
package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/textutil"
)

// What a commit's text holds at most.
const (
	messageBytes = 64 << 10
	listedFiles  = 200
)

// ErrNoRepository means that a project is not under git.
var ErrNoRepository = errors.New("not a git repository")

// Repository is a project's.
type Repository struct{ dir string }

// Open takes the top of a work tree, or a bare repository. It does not look in the folders above.
func Open(dir string) (Repository, error) {
	for _, marker := range []string{".git", filepath.Join("objects", "pack")} {
		if _, err := os.Stat(filepath.Join(dir, marker)); err == nil && dir != "" {
			return Repository{dir}, nil
		}
	}
	return Repository{}, fmt.Errorf("%s: %w", dir, ErrNoRepository)
}

// Tips gives, in a fixed order, the commits at the local branches, the tags and the HEAD of each work tree.
func (r Repository) Tips(ctx context.Context) ([]string, error) {
	trees, err := r.run(ctx, nil, "worktree", "list", "--porcelain")
	if err != nil {
		return nil, err
	}
	var heads []string
	for line := range strings.Lines(trees) {
		if head, found := strings.CutPrefix(strings.TrimSpace(line), "HEAD "); found && strings.Trim(head, "0") != "" { // zeros before the first commit
			heads = append(heads, head)
		}
	}
	tips, err := r.run(ctx, heads, "rev-list", "--no-walk", "--branches", "--tags", "--stdin")
	return slices.Sorted(strings.FieldsSeq(tips)), err
}

// Reachable gives the tips and their ancestors, the newest first.
func (r Repository) Reachable(ctx context.Context, tips []string) ([]string, error) {
	if len(tips) == 0 {
		return nil, nil
	}
	hashes, err := r.run(ctx, tips, "rev-list", "--stdin")
	return strings.Fields(hashes), err
}

// Commit is one commit. A merge has no files.
type Commit struct {
	Hash, Author, Message string
	Time                  time.Time
	Files                 []string // each a status letter, a space and a path
}

// Text gives the commit as it is searched and shown.
func (c Commit) Text() string {
	lines := []string{textutil.Clip(strings.TrimSpace(c.Message), messageBytes), "", "commit " + c.Hash + " by " + c.Author}
	lines = append(lines, c.Files[:min(len(c.Files), listedFiles)]...)
	if len(c.Files) > listedFiles {
		lines = append(lines, fmt.Sprintf("and %d more files", len(c.Files)-listedFiles))
	}
	return strings.ToValidUTF8(strings.Join(lines, "\n"), "\ufffd")
}

// Commits reads commits in the order given. It compares no file's content, which a partial clone lacks.
func (r Repository) Commits(ctx context.Context, hashes []string) ([]Commit, error) {
	format := []string{"--stdin", "-z", "--encoding=UTF-8", "--format=%x00%H%x00%an%x00%at%x00%B"}
	output, err := r.run(ctx, hashes, append([]string{"diff-tree", "-r", "--root", "--always", "--name-status", "--no-renames"}, format...)...)
	if err != nil { // a treeless clone still has the messages
		if output, err = r.run(ctx, hashes, append([]string{"log", "--no-walk=unsorted", "--no-show-signature", "--no-patch"}, format...)...); err != nil {
			return nil, err
		}
	}
	// An empty field, which no status or path is, starts a commit.
	var commits []Commit
	for fields := strings.Split(output, "\x00"); len(fields) > 1; {
		switch {
		case fields[0] == "" && len(fields) >= 5:
			seconds, _ := strconv.ParseInt(fields[3], 10, 64) // a broken date reads as none
			commits = append(commits, Commit{Hash: fields[1], Author: fields[2], Time: time.Unix(seconds, 0), Message: fields[4]})
			fields = fields[5:]
		case len(commits) > 0:
			last := &commits[len(commits)-1]
			last.Files, fields = append(last.Files, strings.TrimSpace(fields[0])+" "+fields[1]), fields[2:]
		default:
			return nil, errors.New("git printed something other than commits")
		}
	}
	return commits, nil
}

func (r Repository) run(ctx context.Context, input []string, args ...string) (string, error) {
	return project.Git(ctx, r.dir, input, args...)
}

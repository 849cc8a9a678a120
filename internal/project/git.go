package project

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/textutil"
)

const (
	quickWalk     = 1000 // commits; the way to the root of a million takes git seconds
	recentCommits = 20
)

// A hook sets these for the one commit that it is about.
var repositoryVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}

// Git runs git in dir, and gives it the lines of input. It allows no transport, so a partial clone fetches nothing.
func Git(ctx context.Context, dir string, input []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVariables, name)
	}), "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
	if len(input) > 0 {
		cmd.Stdin = strings.NewReader(strings.Join(input, "\n") + "\n")
	}
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && len(failure.Stderr) > 0 {
		err = fmt.Errorf("git %s: %s", args[0], textutil.Line(string(failure.Stderr), 500))
	}
	return string(output), err
}

// git asks this repository alone: left to search, git would pass over a broken one and answer for the one around it.
// Replacement objects are ignored, since with them any history can claim any ancestor.
func (f Folder) git(ctx context.Context, input []string, args ...string) (string, error) {
	return Git(ctx, f.gitDir, input, append([]string{"--git-dir=.", "--no-replace-objects"}, args...)...)
}

// remote gives the repository's own remote: origin, or else the first by name. The others are forks, templates and mirrors.
func (f Folder) remote(ctx context.Context) (string, error) {
	list, err := f.git(ctx, nil, "remote", "-v")
	return ownRemote(list, f.Path), err
}

var remoteLine = regexp.MustCompile(`(?m)^(\S+)\t(.+) \(fetch\)`)

func ownRemote(list, dir string) (remote string) {
	for _, match := range remoteLine.FindAllStringSubmatch(list, -1) {
		if remote == "" || match[1] == "origin" {
			remote = normalRemote(match[2], dir)
		}
	}
	return remote
}

// history gives HEAD's newest commits with the oldest that the walk reached, and the root if that is it. It follows first
// parents, so a history that was merged in does not count. A limit of -1 is none.
func (f Folder) history(ctx context.Context, limit int) (commits []string, root string, err error) {
	output, err := f.git(ctx, nil, "rev-list", "--first-parent", "--max-count="+strconv.Itoa(limit), "--ignore-missing", "HEAD", "--")
	all := strings.Fields(output)
	if err != nil || len(all) == 0 {
		return nil, "", err
	}
	oldest := all[len(all)-1]
	if len(all) != limit && !f.Shallow() {
		root = oldest
	}
	return slices.Compact(append(slices.Clone(all[:min(len(all), recentCommits)]), oldest)), root, nil
}

// commit is one that a repository has.
type commit struct{ hash, subject string }

var hashPattern = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// commits gives those of the hashes, which may be abbreviated, that the repository has.
func (f Folder) commits(ctx context.Context, hashes []string) (found []commit) {
	// They come from transcripts and exports, and git would take other words for revisions or options.
	hashes = slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !hashPattern.MatchString(hash) })
	if len(hashes) == 0 || f.Kind != Repository {
		return nil
	}
	output, _ := f.git(ctx, hashes, "rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--pretty=oneline", "--stdin") // then it has none
	for line := range strings.Lines(output) {
		hash, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		found = append(found, commit{hash, subject})
	}
	return found
}

func (f Folder) hasAny(ctx context.Context, hashes ...string) bool {
	return len(f.commits(ctx, hashes)) > 0
}

// hasOlder reports whether any of the repository's commits was made by a time in Unix milliseconds.
func (f Folder) hasOlder(ctx context.Context, hashes []string, time int64) bool {
	hashes = slices.DeleteFunc(hashes, func(hash string) bool { return !hashPattern.MatchString(hash) })
	output, _ := f.git(ctx, hashes, "rev-list", "--no-walk", "--ignore-missing", "--min-age="+strconv.FormatInt(time/1000, 10), "--stdin") // then it has none
	return output != ""
}

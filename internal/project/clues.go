package project

import (
	"context"
	"crypto/sha1"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/textutil"
)

// What is kept of one transcript at most.
const (
	clueCalls = 32
	clueFiles = 16
	clueBytes = 8 << 10 // of each end of a command's output
)

// Clues is what a transcript says about the repository in which it was held.
type Clues struct {
	Directory string
	HostID    string // OpenCode's: a root commit, or the hash of a remote
	Branch    string // the host's record of it

	files []string
	calls []gitCall
}

// gitCall is what git printed in one command.
type gitCall struct {
	dirs         []string // those that the command changed to
	remote       string
	made, newest []commit // what it committed; the first line of a log
	branch       string
	trees        []string
}

var (
	runsGit      = regexp.MustCompile(`(?:^|[\s;&|(])git\s`)
	changesDir   = regexp.MustCompile(`(?:\b(?:cd|pushd)\s+|\bgit\s+-C\s*|--git-dir[= ]|GIT_DIR=)("[^"]*"|'[^']*'|[^\s;&|)]+)`)
	madeCommit   = regexp.MustCompile(`(?m)^\[(\S+)(?: HEAD| \(root-commit\))? ([0-9a-f]{7,64})\] (.+?)\r?$`)
	loggedCommit = regexp.MustCompile(`(?m)^(?:commit ([0-9a-f]{40,64})\b.*|([0-9a-f]{7,64}) (?:\((?:HEAD|tag:|origin/)[^)]*\) )?(.+?))\r?$`)
	onBranch     = regexp.MustCompile(`(?m)^(?:On branch |Switched to (?:a new )?branch ')([^\s']+)`)
	pushedTo     = regexp.MustCompile(`(?m)^To (\S+)\r?\n +[ *+=0-9a-f]`)
	listedTree   = regexp.MustCompile(`(?m)^(?:worktree (.+?)|(.+?) +[0-9a-f]{7,64} [\[(].*)\r?$`)
	commonBranch = regexp.MustCompile(`^(?:main|master|trunk|dev|develop|development|staging|release|production|next|test|gh-pages|detached|HEAD)$`)
)

// AddFiles notes files that the conversation read or changed.
func (c *Clues) AddFiles(paths []string) {
	for _, path := range paths {
		if c.WantsFiles() && !slices.Contains(c.files, path) {
			c.files = append(c.files, strings.Clone(path))
		}
	}
}

// WantsFiles reports whether AddFiles would keep another.
func (c *Clues) WantsFiles() bool { return len(c.files) < clueFiles }

// AddCommand notes what a shell command printed, if it ran git. What people and models write is no clue: they speak of
// other repositories all the time. Workdir is where the call asked to run, if it did.
func (c *Clues) AddCommand(command, workdir, output string) {
	if !runsGit.MatchString(command) {
		return
	}
	if len(output) > 2*clueBytes {
		output = textutil.Head(output, clueBytes) + "\n" + textutil.Tail(output, clueBytes)
	}
	output = strings.Clone(output)
	call := gitCall{dirs: []string{strings.Clone(workdir)}, remote: ownRemote(output, "")}
	for _, match := range changesDir.FindAllStringSubmatch(command, -1) {
		call.dirs = append(call.dirs, strings.Clone(strings.Trim(match[1], `"'`)))
	}
	if match := pushedTo.FindStringSubmatch(output); match != nil && call.remote == "" {
		call.remote = normalRemote(match[1], "")
	}
	if match := onBranch.FindStringSubmatch(output); match != nil {
		call.branch = match[1]
	}
	for _, match := range madeCommit.FindAllStringSubmatch(output, -1) {
		call.branch, call.made = match[1], append(call.made, commit{match[2], match[3]})
	}
	if match := loggedCommit.FindStringSubmatch(output); match != nil {
		call.newest = []commit{{match[1] + match[2], match[3]}}
	}
	if strings.Contains(command, "worktree list") {
		for _, match := range listedTree.FindAllStringSubmatch(output, -1) {
			call.trees = append(call.trees, match[1]+match[2])
		}
	}
	if call.remote+call.branch != "" || len(call.newest)+len(call.trees) > 0 {
		c.calls = append(c.calls[max(0, len(c.calls)+1-clueCalls):], call)
	}
}

// AddCheckout notes the remote and the commit that the host recorded when the conversation began.
func (c *Clues) AddCheckout(remote, head string) {
	var call gitCall
	if remote != "" {
		call.remote = normalRemote(remote, "")
	}
	if head != "" {
		call.newest = []commit{{hash: head}}
	}
	if remote+head != "" {
		c.calls = append(c.calls, call)
	}
}

// Empty reports whether nothing here could place a conversation.
func (c *Clues) Empty() bool { return len(c.calls) == 0 && !hashPattern.MatchString(c.HostID) }

// ownCalls leaves out those that ran in another directory, even one under its own, which may be another repository.
func (c *Clues) ownCalls() []gitCall {
	return slices.DeleteFunc(slices.Clone(c.calls), func(call gitCall) bool {
		return slices.ContainsFunc(call.dirs, func(dir string) bool {
			return filepath.Clean(dir) != "." && filepath.Clean(dir) != filepath.Clean(c.Directory)
		})
	})
}

// candidate is a checkout with what it has of all that some clues name.
type candidate struct {
	Checkout
	folder   Folder // the zero value if it is not on this machine
	has      []commit
	branches []string
}

func (k candidate) hasCommit(wanted commit) bool {
	at, _ := slices.BinarySearchFunc(k.has, wanted.hash, func(c commit, hash string) int { return strings.Compare(c.hash, hash) })
	if at == len(k.has) || !strings.HasPrefix(k.has[at].hash, wanted.hash) {
		return false
	}
	// Seven digits alone match one commit in 270 of a history of a million.
	return len(wanted.hash) >= 40 || k.has[at].subject == wanted.subject
}

func (k candidate) hasRareBranch(name string) bool {
	return !commonBranch.MatchString(name) && slices.Contains(k.branches, name)
}

// enough is the score that places a conversation: one clue that only this repository fits, or two that another could.
const enough = 2

func (c *Clues) score(k candidate) int {
	remote := c.HostID == fmt.Sprintf("%x", sha1.Sum([]byte("git-remote:"+k.Remote)))
	branch := k.hasRareBranch(c.Branch)
	var otherRemote, made, logged, tree bool
	for _, call := range c.calls {
		linked := k.linked(Checkout{Remote: call.remote})
		remote, otherRemote = remote || linked, otherRemote || call.remote != "" && k.Remote != "" && !linked
		made = made || slices.ContainsFunc(call.made, k.hasCommit)
		logged = logged || slices.ContainsFunc(call.newest, k.hasCommit)
		branch = branch || k.hasRareBranch(call.branch)
		tree = tree || slices.Contains(call.trees, c.Directory) && call.trees[0] == k.Path
	}
	if otherRemote && !remote { // a fork, or a copy of a template
		return 0
	}
	root := len(c.HostID) >= 40 && k.hasCommit(commit{hash: c.HostID})
	return enough*count(made, root, tree) + count(remote, logged, branch, remote && c.filesAreIn(k.folder))
}

func count(clues ...bool) (n int) {
	for _, found := range clues {
		if found {
			n++
		}
	}
	return n
}

// filesAreIn reports whether a folder has most of the files that the conversation used in its own, and at least two.
func (c *Clues) filesAreIn(f Folder) bool {
	used, found := 0, 0
	for _, file := range c.files {
		if relative, err := filepath.Rel(c.Directory, file); err == nil {
			file = relative
		}
		if filepath.IsLocal(file) && f.Path != "" {
			used, found = used+1, found+count(exists(filepath.Join(f.Path, file)))
		}
	}
	return found >= 2 && 2*found > used
}

// Verdict is what one transcript's clues come to.
type Verdict struct {
	Project string // the one that they fit best, if that is well enough

	score    int
	specific bool     // they name a remote, or a commit that the conversation made or began from
	fit      []string // the projects that any of them fits
}

// RulesOut reports whether the clues are of some repository, and none of them fits this project.
func (v Verdict) RulesOut(key string) bool { return v.specific && !slices.Contains(v.fit, key) }

// Weigh compares each transcript's clues with the known repositories. It runs git twice for each repository, however many
// transcripts there are.
func Weigh(ctx context.Context, s Store, all []*Clues) ([]Verdict, error) {
	var hashes []string
	verdicts := make([]Verdict, len(all))
	for i, c := range all {
		c.calls = c.ownCalls()
		hashes, verdicts[i].specific = append(hashes, c.HostID), hashPattern.MatchString(c.HostID)
		for _, call := range c.calls {
			verdicts[i].specific = verdicts[i].specific || call.remote != "" || len(call.made) > 0
			for _, commit := range slices.Concat(call.made, call.newest) {
				hashes = append(hashes, commit.hash)
			}
		}
	}
	checkouts, err := s.Checkouts()
	for _, checkout := range checkouts {
		if checkout.Kind != Repository || len(all) == 0 {
			continue
		}
		k := newCandidate(ctx, checkout, hashes)
		for i, c := range all {
			v, score := &verdicts[i], c.score(k)
			if score > 0 {
				v.fit = append(v.fit, k.Project)
			}
			if score >= enough && score > v.score {
				v.Project, v.score = k.Project, score
			} else if score == v.score && v.Project != k.Project {
				v.Project = ""
			}
		}
	}
	return verdicts, err
}

func newCandidate(ctx context.Context, checkout Checkout, hashes []string) candidate {
	k := candidate{Checkout: checkout}
	if f, present := checkout.Folder(); present {
		names, _ := f.git(ctx, nil, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads", "refs/remotes/origin") // then it has none
		k.folder, k.has, k.branches = f, f.commits(ctx, hashes), strings.Fields(strings.ReplaceAll(names, "origin/", ""))
	} else {
		for _, hash := range checkout.hashes() {
			k.has = append(k.has, commit{hash: hash})
		}
	}
	slices.SortFunc(k.has, func(a, b commit) int { return strings.Compare(a.hash, b.hash) })
	return k
}

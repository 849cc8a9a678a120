package project_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/project/projecttest"
)

// Each step is a shell command, or "FOLDER is LABEL": the folder's project is the one that had that label before, and no other's.
var stories = map[string]string{
	"renamed, and another takes its path": "repo a; a is A; mv a b; repo a; a is B; b is A",
	"deleted, and another takes its path": "repo a; a is A; rm -rf a; repo a; a is B",
	"begun again in its folder":           "repo a; a is A; rm -rf a/.git; repo a; a is B",
	"gone":                                "repo a; a is A; rm -rf a; a is A; a/src is A",
	"moved to another disk":               "repo a; a is A; mkdir disk; cp -R a disk; rm -rf a; disk/a is A",
	"moved, under another name":           "repo a; commit a; a is A; cp -R a b; rm -rf a; b is A",
	"cloned again":                        "hosted a; a is A; rm -rf a; clone a b; b is A",
	"cloned from a folder":                "repo a; a is A; git clone -q a b; b is A",
	"ssh and https":                       "hosted a; a is A; clone a b; origin b git@example.com:Team/a; b is A",
	"an alias of ssh's":                   "hosted a; a is A; clone a b; origin b git@example-work:team/a; b is A; clone a c; origin c other-work:team/a; c is C",
	"a remote is added":                   "repo a; a is A; publish a; clone a b; b is A; a is A",
	"a remote is renamed":                 "hosted a; git -C a remote rename origin hub; a is A; clone a b; b is A",
	"a remote is changed":                 "hosted a; a is A; origin a https://example.org/new; a is A; clone a b; origin b ssh://git@example.org:22/new.git; b is A",
	"two clones change their remote":      "hosted a; clone a b; a is A; b is A; origin b h.org:new; origin a h.org:new; b is A; a is A",
	"the second clone changes first":      "hosted a; clone a b; a is A; b is A; origin b h.org:new; b is B; origin a h.org:new; a is A; b is A",
	"a fork":                              "hosted a; a is A; clone a b; git -C b remote rename origin upstream; origin b example.com:me/a; b is B",
	"a claimed remote":                    "hosted a; a is A; repo b; origin b https://example.com/team/a; b is B; a is A",
	"a claim with no commit":              "hosted a; a is A; git init -q b; origin b https://example.com/team/a; b is B",
	"a claim by one that was fetched":     "hosted a; repo b; git -C a fetch -q ../b HEAD:refs/heads/b; origin b https://example.com/team/a; a is A; b is B; commit a; a is A",
	"copies of a template":                "repo t; commit t; t is T; cp -R t a; cp -R t b; a is A; b is B; rm -rf t; commit a; commit b; a is A; b is B",
	"a template that is only renamed":     "repo t; commit t; t is T; mv t old; cp -R old a; a is A; old is T",
	"a sibling that is gone":              "repo t; cp -R t a; commit a; a is A; rm -rf a; cp -R t a; a is B",
	"clones of a template":                "hosted t; clone t a; a is A; origin a example.com:me/a; clone t b; b is B; a is A",
	"a clone leaves its template":         "hosted t; t is T; clone t a; a is T; origin a example.com:me/a; a is A; t is T",
	"a shallow clone":                     "hosted a; a is A; clone a b --depth 1; b is A",
	"a shallow clone first":               "hosted a; clone a b --depth 1; b is A; rm -rf b; commit a; a is A",
	"a shallow clone that is ahead":       "hosted a; a is A; commit a; push a; clone a b --depth 1; b is A",
	"a shallow clone is deepened":         "hosted a; a is A; commit a; push a; rm -rf a; clone a b --depth 1; b is B; git -C b fetch -q --unshallow file://$PWD/a.git; b is A",
	"a shallow clone stays itself":        "hosted a; clone a b --depth 1; b is A; git -C b fetch -q --unshallow file://$PWD/a.git; b is A",
	"an orphan branch":                    "hosted a; a is A; git -C a checkout -q --orphan pages; a is A; commit a; a is A; rm -rf a; clone a b; b is A",
	"first seen on an orphan branch":      "hosted a; git -C a checkout -q --orphan pages; commit a; push a; a is A; clone a b; b is A",
	"a history is merged in":              "repo a; repo b; a is A; b is B; git -C a pull -q --no-rebase --no-edit --allow-unrelated-histories ../b; a is A; rm -rf b; commit a; a is A; b is B",
	"the first commit":                    "git init -q a; git init -q b; a is A; b is B; mv a c; commit c; c is A; git -C c commit -q --allow-empty --amend -m Again; c is A",
	"pulled into an empty repository":     "hosted a; a is A; git init -q b; origin b example.com:team/a; b is B; git -C b pull -q ../a.git main; b is A",
	"work trees":                          "repo a; git -C a worktree add -q ../b; b is A; a is A; git -C a worktree remove ../b; b is A",
	"a work tree that was never used":     "repo a; git -C a worktree add -q ../b; rm -rf b; a is A; b/src is A",
	"a work tree of a renamed repository": "repo a; git -C a worktree add -q ../b; a is A; mv a c; repo a; a is B; b is A",
	"a bare repository":                   "hosted a; git -C a.git worktree add -q ../b; b is A; a.git is A",
	"a submodule":                         "repo a; repo s; git -C a -c protocol.file.allow=always submodule -q add ../s lib; a is A; a/lib is S; mv a b; b/lib is S; b is A",
	"plain folders":                       "mkdir -p a/b; a is A; a/b is B; rm -rf a; mkdir a; a is A; mv a c; mkdir a; a is C; c is A",
	"git init in a folder":                "mkdir a; a is A; repo a; a is A",
	"a repository replaces a folder":      "mkdir a; a is A; rmdir a; repo a; a is B",
	"a broken repository in another":      "repo a; mkdir -p a/b/.git; a is A; a/b is B",
	"without git":                         "hosted a; clone a b; no git; a is A; mv a c; mkdir -p a/.git; a is B; c is A; b is C; git again; c is A; b is A",
}

func TestIdentify(t *testing.T) { tell(t, slices.Sorted(maps.Keys(stories))...) }

func TestIdentifyWithoutBirthTimes(t *testing.T) {
	project.HideBirthTimes(t)
	tell(t, "renamed, and another takes its path", "deleted, and another takes its path", "copies of a template", "the first commit", "git init in a folder")
}

func tell(t *testing.T, names ...string) {
	path := os.Getenv("PATH")
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			story := stories[name]
			require.NotEmpty(t, story)
			w, a, keys := projecttest.New(t), archivetest.Open(t, t.TempDir()), map[string]string{}
			for step := range strings.SplitSeq(story, "; ") {
				switch dir, label, asks := strings.Cut(step, " is "); {
				case step == "no git":
					t.Setenv("PATH", "")
				case step == "git again":
					t.Setenv("PATH", path)
				case !asks:
					w.Run(step)
				default:
					peeked, err := project.Identify(t.Context(), a, w.At(dir), project.Peek)
					require.NoError(t, err)
					key, err := project.Identify(t.Context(), a, w.At(dir), project.Register)
					require.NoError(t, err)
					require.Equal(t, key, peeked, step)
					if keys[label] == "" {
						keys[label] = key
					}
					for other, theirs := range keys {
						require.Equal(t, other == label, theirs == key, "%s, and not %s", step, other)
					}
				}
			}
		})
	}
}

func TestRemotesAreStoredInOneSpellingAndWithoutCredentials(t *testing.T) {
	w, a := projecttest.New(t), archivetest.Open(t, t.TempDir())
	w.Run("repo a")
	for address, want := range map[string]string{
		"https://user:hunter2@Example.com/team/shop.git/":   "example.com/team/shop",
		"https://user:hun/t@r2@example.com:8443/team/shop":  "example.com/team/shop",
		"https://example.com/team/shop.git?token=hunter2":   "example.com/team/shop",
		"ssh://git@ssh.github.com:443/team/shop.git":        "github.com/team/shop",
		"git@example.com:team/shop.git":                     "example.com/team/shop",
		"user:hunter2@example.com:team/shop.git":            "example.com/team/shop",
		"ssh://git@[::1]:22/shop":                           "[::1]/shop",
		"git@ssh.dev.azure.com:v3/org/team/shop":            "dev.azure.com/org/team/shop",
		"https://org@dev.azure.com/org/team/_git/shop":      "dev.azure.com/org/team/shop",
		"ext::sshpass -p hunter2 ssh example.com %S shop":   "",
		"ext::relay --key hunter2 https://example.com/shop": "",
		"../shop.git":                 w.At("shop.git"),
		"file://" + w.At("shop/.git"): w.At("shop"),
	} {
		w.Run("origin a '" + address + "'")
		_, err := project.Identify(t.Context(), a, w.At("a"), project.Register)
		require.NoError(t, err)
		all, err := a.Checkouts()
		require.NoError(t, err)
		assert.Equal(t, want, all[0].Remote, address)
	}
}

func TestProcessesThatMeetARepositoryAtOnceAgree(t *testing.T) {
	w, state := projecttest.New(t), t.TempDir()
	w.Run("hosted a; clone a b; clone a c; clone a d")
	keys := make([]string, 8)
	var group sync.WaitGroup
	for i := range keys {
		a := archivetest.Open(t, state)
		group.Go(func() { keys[i], _ = project.Identify(t.Context(), a, w.At(string(rune('a'+i%4))), project.Register) })
	}
	group.Wait()
	all, err := archivetest.Open(t, state).Checkouts()
	require.NoError(t, err)
	assert.Len(t, all, 4)
	for _, key := range keys {
		assert.Equal(t, all[0].Project, key)
	}
}

func longHistory(t testing.TB, commits int) projecttest.World {
	w := projecttest.New(t)
	w.Run("git init -q -b main a; origin a example.com:team/a")
	var stream bytes.Buffer
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter test <test@example.com> %d +0000\ndata 0\n", 1_500_000_000+i)
	}
	git := exec.Command("git", "-C", w.At("a"), "fast-import", "--quiet", "--depth=0")
	git.Stdin = &stream
	require.NoError(t, git.Run())
	return w
}

func TestOnlyFindRootWalksALongHistory(t *testing.T) {
	w, a := longHistory(t, 1500), archivetest.Open(t, t.TempDir())
	roots := func() string {
		all, err := a.Checkouts()
		require.NoError(t, err)
		return all[0].Roots
	}
	key, err := project.Identify(t.Context(), a, w.At("a"), project.Register)
	require.NoError(t, err)
	assert.Empty(t, roots())
	_, err = project.FindRoot(t.Context(), a, w.At("a"))
	require.NoError(t, err)
	assert.Equal(t, w.Run("git -C a rev-list --max-parents=0 HEAD"), roots())

	w.Run("git -C a branch early HEAD~1400; git clone -q --single-branch -b early file://$PWD/a b; origin b example.com:team/a; rm -rf a")
	early, err := project.Identify(t.Context(), a, w.At("b"), project.Peek)
	require.NoError(t, err)
	assert.Equal(t, key, early)
}

func TestShortNames(t *testing.T) {
	paths := []string{"/work/api", "/home/work/api", "/old/api", "/work/shop", "/work/shop", "/"}
	for i := range paths {
		paths[i] = filepath.FromSlash(paths[i])
	}
	assert.Equal(t, []string{"/work/api", "home/work/api", "old/api", "shop", "shop", "/"}, project.ShortNames(paths))
}

func BenchmarkIdentifyAMillionCommits(b *testing.B) {
	w, a := longHistory(b, 1_000_000), archivetest.Open(b, b.TempDir())
	identify := func(b *testing.B) {
		for b.Loop() {
			_, err := project.Identify(b.Context(), a, w.At("a"), project.Peek)
			require.NoError(b, err)
		}
	}
	b.Run("first", identify)
	_, err := project.Identify(b.Context(), a, w.At("a"), project.Register)
	require.NoError(b, err)
	b.Run("again", identify)
}

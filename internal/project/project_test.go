package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRoot(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Setenv("HOME", home)
	at := func(path string) string { return filepath.Join(home, path) }
	for _, args := range [][]string{{"init", "."}, {"init", "shop"}, {"-C", "shop", "commit", "--allow-empty", "-m", "Start"}, {"-C", "shop", "worktree", "add", "../branch"}} {
		git := exec.Command("git", append([]string{"-C", home, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		output, err := git.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	require.NoError(t, os.MkdirAll(at("shop/src"), 0o700))
	require.NoError(t, os.MkdirAll(at("plain"), 0o700))
	require.NoError(t, os.Symlink(at("shop/src"), at("link")))

	for _, dir := range []string{"shop", "shop/src", "branch", "link"} {
		assert.Equal(t, at("shop"), Root(at(dir)), dir)
	}
	assert.Equal(t, at("plain"), Root(at("plain")), "a repository of dotfiles is no project")

	linked := filepath.Join(t.TempDir(), "home")
	require.NoError(t, os.Symlink(home, linked))
	for _, spelling := range []string{linked, home + "/"} {
		t.Setenv("HOME", spelling)
		assert.Equal(t, at("plain"), Root(filepath.Join(spelling, "plain")), spelling)
	}
}

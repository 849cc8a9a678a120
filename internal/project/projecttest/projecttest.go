// Package projecttest makes real git repositories for tests.
package projecttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A hosted repository has a bare copy beside it, NAME.git, which stands for https://example.com/team/NAME.
const functions = `set -e
commit() { git -C "$1" commit --allow-empty -m "Change $(od -An -N8 -tx8 /dev/urandom | tr -d ' ')"; }
repo() { git init -q -b main "$1"; commit "$1"; }
origin() { git -C "$1" config remote.origin.url "$2"; }
push() { git -C "$1" push -q "$PWD/$1.git" HEAD; }
publish() { git clone -q --bare "$1" "$1.git"; origin "$1" "https://example.com/team/$1.git"; }
hosted() { repo "$1"; commit "$1"; publish "$1"; }
clone() { from=$1 to=$2; shift 2; git clone -q "$@" "file://$PWD/$from.git" "$to"; origin "$to" "https://example.com/team/$from"; }
`

// World is an empty folder in which to make repositories.
type World struct {
	t   testing.TB
	dir string
	env []string
}

// New gives a world in which git reads none of the user's settings.
func New(t testing.TB) World {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return World{t, dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")}
}

// At gives the absolute path of a folder.
func (w World) At(path string) string { return filepath.Join(w.dir, path) }

// Run runs a shell script, which may use the functions above, and gives its output.
func (w World) Run(script string) string {
	w.t.Helper()
	shell := exec.Command("/bin/sh", "-c", functions+script)
	shell.Dir, shell.Env = w.dir, w.env
	output, err := shell.CombinedOutput()
	require.NoError(w.t, err, "%s\n%s", script, output)
	return strings.TrimSpace(string(output))
}

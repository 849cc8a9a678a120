package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){name: main}) }

// Each script starts in project/, with its home folder beside it. `snapshot` copies both, and `unchanged` compares them
// with that copy.
func TestSetupScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "setup"),
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Cd = filepath.Join(env.WorkDir, "project")
			shim, err := filepath.Abs(filepath.Join("..", "..", "shim"))
			if err != nil {
				return err
			}
			env.Vars = append(env.Vars, "HOME="+home, "SHIM="+shim, "FAST_OPENCODE_COMPACTION_STATE_DIR="+filepath.Join(env.WorkDir, "state"),
				"USER_CONFIG="+filepath.Join(home, ".config", "opencode"), "URL="+name+"@git+https://example.com/a/b.git",
				"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
				"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
			if err := os.MkdirAll(home, 0o777); err != nil {
				return err
			}
			return os.MkdirAll(env.Cd, 0o777)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"snapshot":  shell(`cd "$WORK" && rm -rf copy && mkdir copy && cp -PRp home project copy`),
			"unchanged": shell(`cd "$WORK" && diff -r copy/home home && diff -r copy/project project`),
			// Makes a checkout with the binary in its bin folder.
			"checkout": shell(`mkdir -p "$1/bin" "$1/shim" && cp "$(command -v ` + name + `)" "$1/bin" && : >"$1/shim/server.ts" &&
				cp "$SHIM/binary.js" "$SHIM/which.mjs" "$1/shim" && echo '{"type": "module", "name": "` + name + `", "version": "` + version + `"}' >"$1/package.json"`),
			"offpath": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Setenv("PATH", originalPath()) },
		},
	})
}

func shell(script string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.Exec("sh", append([]string{"-c", script, "sh"}, args...)...))
	}
}

// originalPath leaves out the folders that have the program: testscript's, and any of the developer's.
func originalPath() (path string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			path += dir + string(filepath.ListSeparator)
		}
	}
	return path
}

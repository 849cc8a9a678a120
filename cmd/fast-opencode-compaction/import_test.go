package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

var importFixtures = filepath.Join("..", "..", "testdata", "import")

// Each script starts in project/, and has a copy of the fixtures in $FIXTURES. $DATA is OpenCode's data folder, still empty.
func TestImportScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: filepath.Join("testdata", "import"), Setup: func(env *testscript.Env) error {
		home, fixtures := filepath.Join(env.WorkDir, "home"), filepath.Join(env.WorkDir, "fixtures")
		data := filepath.Join(home, ".local", "share", "opencode")
		env.Cd = filepath.Join(env.WorkDir, "project")
		env.Vars = append(env.Vars, "HOME="+home, "DATA="+data, "FIXTURES="+fixtures, "TZ=UTC",
			"FAST_OPENCODE_COMPACTION_STATE_DIR="+filepath.Join(env.WorkDir, "state"), "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
		for _, dir := range []string{data, env.Cd} {
			if err := os.MkdirAll(dir, 0o777); err != nil {
				return err
			}
		}
		if err := os.CopyFS(fixtures, os.DirFS(importFixtures)); err != nil {
			return err
		}
		export, err := os.ReadFile(filepath.Join(fixtures, "opencode-2.json"))
		env.Setenv("SESSION", gjson.GetBytes(export, "info.id").Str)
		return err
	}})
}

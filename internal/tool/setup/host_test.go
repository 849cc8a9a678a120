package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gitSpec = Name + "@git+https://example.com/a/b.git"

func sandbox(t testing.TB) string {
	root := t.TempDir()
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", contentVariable,
		"OPENCODE_CONFIG_PROJECT_DISABLE", "OPENCODE_DISABLE_PROJECT_CONFIG", "TYPESAFE_API_KEY", "OPENCODE_API_KEY"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", filepath.Join(root, "home"))
	return root
}

func write(t testing.TB, path, text string) { require.NoError(t, writeText(path, text, 0o666)) }

func configWith(options string) string {
	return fmt.Sprintf(`{"plugins": [{"package": %q, "options": {%s}}]}`, gitSpec, options)
}

// shim/test/setup.test.mjs checks the order of the sources against OpenCode itself.
func TestOptions(t *testing.T) {
	root := sandbox(t)
	project := filepath.Join(root, "project")
	options, err := Options("opencode", project)
	require.NoError(t, err)
	assert.Equal(t, 6, options.PreserveRecent)

	t.Setenv("RECENT", "9")
	write(t, filepath.Join(root, "home", "key"), "a\"b\n")
	write(t, filepath.Join(root, "home", ".config", "opencode", "opencode.jsonc"),
		bom+"// mine\r\n"+configWith(`"preserveRecent": {env:RECENT}, "provider": "zen", "apiKey": "{file:~/key}",`))
	options, err = Options("opencode", project)
	require.NoError(t, err)
	assert.Equal(t, []any{9, `a"b`}, []any{options.PreserveRecent, options.APIKey})

	write(t, filepath.Join(project, "opencode.json"), configWith(`"keepDeleted": true`))
	options, err = Options("opencode", filepath.Join(project, "src"))
	require.NoError(t, err)
	assert.Equal(t, []any{6, true}, []any{options.PreserveRecent, options.KeepDeleted}, "options are replaced, not merged")

	write(t, filepath.Join(project, "opencode.json"), "\n"+configWith(`"apiKey": hunter2`))
	options, err = Options("opencode", project)
	assert.ErrorContains(t, err, "opencode.json: line 2")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Equal(t, 9, options.PreserveRecent)
}

func TestIdentify(t *testing.T) {
	root := sandbox(t)
	write(t, filepath.Join(root, "ours", "package.json"), `{"name": "`+Name+`"}`)
	write(t, filepath.Join(root, "ours", "shim", "server.ts"), "")
	write(t, filepath.Join(root, "theirs", "package.json"), `{"name": "`+Name+`"}`)
	for kind, specs := range map[Kind][]string{
		Ours: {gitSpec, "git+ssh://git@example.com/a/NAME.git#prebuilt-v1", "github:a/NAME", "NAME@file:/a/b.tgz", "./ours", "file://" + root + "/ours/",
			root + "/ours", "/gone/NAME"},
		SameName: {"NAME", "NAME@0.1.0", "NAME@latest", "github:augustoolucas/NAME", "./theirs"},
		Foreign:  {"other", "NAME-extras", "/NAME/other"},
		Negation: {"-NAME"},
	} {
		for _, spec := range specs {
			assert.Equal(t, kind, identify(strings.ReplaceAll(spec, "NAME", Name), root).Kind, spec)
		}
	}
}

func TestIsPersonal(t *testing.T) {
	for spec, machineSpecific := range map[string]bool{
		gitSpec: false, "git+ssh://git@example.com/a.git": false, "github:a/b#v1": false,
		"/a": true, "file:///a": true, Name + "@file:/a.tgz": true, "git+file:///a": true, Name + "@/a": true,
		Name + "@git+https://me:token@example.com/a.git": true, "https://example.com/a.tgz?token=1": true,
	} {
		assert.Equal(t, machineSpecific, isMachineSpecific(spec), spec)
	}
}

func TestWriteTextFollowsLinksAndKeepsModes(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	require.NoError(t, os.Symlink("target", link))
	write(t, link, "one")
	require.NoError(t, os.Chmod(target, 0o640))
	write(t, link, "two")
	text, _ := readText(target)
	info, _ := os.Stat(target)
	assert.Equal(t, []any{"two", os.FileMode(0o640)}, []any{text, info.Mode()})

	require.NoError(t, os.Symlink("loop", filepath.Join(dir, "loop")))
	assert.Error(t, writeText(filepath.Join(dir, "loop"), "", 0o666))
}

func TestChoose(t *testing.T) {
	steps := []Step{{Title: "one"}, {Title: "two", Skip: true}}
	var out strings.Builder
	require.NoError(t, Choose(strings.NewReader("1, 2 7\n\n"), &out, steps))
	assert.Equal(t, []bool{true, false}, []bool{steps[0].Skip, steps[1].Skip})
	assert.Contains(t, out.String(), "There is no step \"7\".\n  1 [ ] one\n  2 [x] two\n")
	assert.Error(t, Choose(strings.NewReader("q\n"), &out, steps))
	assert.Error(t, Choose(strings.NewReader(""), &out, steps))
}

func BenchmarkOptions(b *testing.B) {
	for _, servers := range []int{1, 1000} {
		b.Run(fmt.Sprint(servers, "servers"), func(b *testing.B) {
			root := sandbox(b)
			write(b, filepath.Join(root, "opencode.jsonc"), configWith(""))
			write(b, filepath.Join(root, "opencode.json"), `{"mcp": {"servers": {`+strings.Repeat(`"a": {"command": ["a", "mcp"]},`, servers)+`}}}`)
			for b.Loop() {
				_, _ = Options("opencode", root)
			}
		})
	}
}

package launch

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var proxy = Proxy{URL: "http://127.0.0.1:1", ToolsURL: "http://127.0.0.1:1/mcp", ServerName: "ours", RecallTool: "mcp__ours__recall", Token: "token-4711"}

type values = map[string]string

// planFor gives the plan for a user with those files and variables, whose project is ~/project.
func planFor(t *testing.T, command string, files, env values) (Plan, error) {
	home := t.TempDir()
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); strings.HasSuffix(upper, "_PROXY") || strings.Contains(" ANTHR CLAUD CODEX XDG_C NODE_ ", " "+upper[:min(5, len(upper))]+" ") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home)
	for name, value := range env {
		t.Setenv(name, value)
	}
	claudeManaged, codexSystem = filepath.Join(home, "managed"), filepath.Join(home, "managed")
	require.NoError(t, os.Mkdir(filepath.Join(home, "project"), 0o700))
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(strings.ReplaceAll(text, "~", home)), 0o600))
	}
	args := strings.Fields(strings.ReplaceAll(command, "~", home))
	plan, err := Agents[args[0]](args[1:], filepath.Join(home, "project"), proxy)
	t.Cleanup(plan.Close)
	return plan, err
}

func base(name string) string { return `{"env":{"ANTHROPIC_BASE_URL":"https://` + name + `.test"}}` }

func TestUpstream(t *testing.T) {
	const user, project, config = ".claude/settings.json", "project/.claude/settings.json", ".codex/config.toml"
	const mine = "model_provider = 'mine'\r\n[model_providers.mine] # ours\r\nbase_url = 'https://mine.test/v1'\r\n"
	fromEnv := values{"ANTHROPIC_BASE_URL": "https://env.test"}
	for _, test := range []struct {
		command    string
		files, env values
		want       string // the upstream, or words of the error
	}{
		{"claude", nil, nil, "https://api.anthropic.com"},
		{"claude", nil, fromEnv, "https://env.test"},
		{"claude", values{user: "\ufeff" + base("user")}, fromEnv, "https://user.test"},
		{"claude", values{user: "// which Claude Code refuses\n" + base("user")}, fromEnv, "https://env.test"},
		{"claude", values{".claude.json": base("state")}, fromEnv, "https://state.test"},
		{"claude -p", values{user: base("user"), project: base("project")}, nil, "https://project.test"},
		{"claude -p", values{project: base("project"), "project/.claude/settings.local.json": base("local")}, nil, "https://local.test"},
		{"claude -p --setting-sources=user", values{user: base("user"), project: base("project")}, nil, "https://user.test"},
		{"claude", values{project: base("project")}, nil, "yet to tell Claude Code to trust"},
		{"claude", values{project: base("project"), ".claude.json": `{"projects":{"~/project":{"hasTrustDialogAccepted":true}}}`}, nil, "https://project.test"},
		{"claude --settings " + base("flag"), values{user: base("user")}, nil, "https://flag.test"},
		{"claude -- --settings " + base("prompt"), nil, fromEnv, "https://env.test"},
		{"claude", values{"managed/managed-settings.d/a.json": base("managed")}, nil, "nothing overrules"},
		{"claude", values{user: `{"env":{"CLAUDE_CODE_USE_BEDROCK":1}}`}, nil, "CLAUDE_CODE_USE_BEDROCK is set"},
		{"claude", nil, values{"CLAUDE_CODE_USE_VERTEX": "0"}, "https://api.anthropic.com"},
		{"claude", values{".config/anthropic/configs/default.json": `{"base_url":"https://profile.test"}`}, nil, "has a base_url"},
		{"claude", nil, values{"ANTHROPIC_BASE_URL": "https://me:secret@env.test"}, "holds no credential"},
		{"claude agents", nil, nil, "outlive the proxy"},
		{"claude --bg", nil, nil, "outlive the proxy"},

		{"codex", nil, nil, "https://api.openai.com/v1"},
		{"codex exec", values{config: "\ufeff" + mine}, nil, "https://mine.test/v1"},
		{"codex exec -pwork", values{config: mine, ".codex/work.config.toml": "model_providers.mine.base_url = 'https://work.test'"}, nil, "https://work.test"},
		{"codex exec -c model_provider=openai --config=openai_base_url=https://flag.test", values{config: mine}, nil, "https://flag.test"},
		{"codex exec --ignore-user-config", values{config: mine, "managed/config.toml": "openai_base_url = 'https://system.test'"}, nil, "https://system.test"},
		{"codex", values{"project/.codex/config.toml": mine}, nil, "https://api.openai.com/v1"},
		{"codex", values{"managed/managed_config.toml": mine}, nil, "nothing overrules"},
		{"codex", values{config: "model_provider = 'amazon-bedrock'"}, nil, `the provider "amazon-bedrock"`},
		{"codex", values{config: "key = secret"}, nil, "is not valid TOML"},
	} {
		t.Run(test.command, func(t *testing.T) {
			plan, err := planFor(t, test.command, test.files, test.env)
			if !strings.HasPrefix(test.want, "https:") {
				require.ErrorContains(t, err, test.want)
				assert.NotContains(t, err.Error(), "secret")
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, plan.Upstream(&http.Request{}).String())
			assert.NotContains(t, strings.Join(plan.Args, " "), proxy.Token)
		})
	}
}

func TestAChatGPTLoginHasItsOwnUpstream(t *testing.T) {
	plan, err := planFor(t, "codex", nil, nil)
	require.NoError(t, err)
	assert.Equal(t, "https://chatgpt.com/backend-api/codex", plan.Upstream(&http.Request{Header: http.Header{"Chatgpt-Account-Id": {"a"}}}).String())
}

func TestOurBaseURLOverrulesTheUsers(t *testing.T) {
	plan, err := planFor(t, "codex exec -c openai_base_url=https://flag.test resume -cmodel=m -- -c", nil, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"-c", "openai_base_url=https://flag.test", "-c", "model=m", "-c", `openai_base_url="http://127.0.0.1:1"`}, plan.Args[:6])
	assert.Equal(t, []string{"exec", "resume", "--", "-c"}, plan.Args[8:])
}

func TestASettingsFileIsOverruledWithoutBeingStored(t *testing.T) {
	own := `{"permissions":{"deny":["Read(//etc/**)","Bash(/bin/rm)"]},"env":{"KEY":"secret","ANTHROPIC_BASE_URL":"https://own.test"}}`
	plan, err := planFor(t, "claude --settings ~/own.json hello", values{"own.json": own}, nil)
	if runtime.GOOS != "linux" {
		require.ErrorContains(t, err, "would store the copy")
		return
	}
	require.NoError(t, err)
	path := lastOption(plan.Args, "--settings")
	assert.Equal(t, []string{"--settings=" + path, "hello"}, plan.Args[2:])
	assert.Equal(t, strings.Replace(own, "https://own.test", proxy.URL, 1), string(readSettings(path)))
	target, _ := os.Readlink(path)
	assert.Contains(t, target, "memfd:")

	for _, paths := range []string{`"permissions":{"defaultMode":"plan","deny":["Read(/keys/**)"]}`, `"sandbox":{"filesystem":{"denyRead":["~/a","./keys"]}}`} {
		_, err = planFor(t, "claude --settings ~/own.json", values{"own.json": "{" + paths + "," + base("own")[1:]}, nil)
		assert.ErrorContains(t, err, "start at its own folder")
	}
}

func TestTheAgentsHTTPProxyBecomesOurs(t *testing.T) {
	plan, err := planFor(t, "claude", values{".claude/settings.json": `{"env":{"HTTPS_PROXY":"http://office.test","NO_PROXY":"a.test"}}`}, nil)
	require.NoError(t, err)
	assert.Equal(t, values{"HTTPS_PROXY": "http://office.test", "HTTP_PROXY": "", "NO_PROXY": "a.test"}, plan.Network)
	assert.Equal(t, "a.test,127.0.0.1", gjson.Get(lastOption(plan.Args, "--settings"), "env.NO_PROXY").Str)
}

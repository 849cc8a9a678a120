package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/textutil"
)

const (
	claudeBaseURL = "ANTHROPIC_BASE_URL"
	anthropicAPI  = "https://api.anthropic.com"
)

// otherRoutes are the variables with which Claude Code signs its requests for a cloud, or sends them some other way.
var otherRoutes = []string{
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS",
	"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_CLIENT_CERT", "ANTHROPIC_UNIX_SOCKET",
}

var claudeManaged = cmp.Or(map[string]string{"darwin": "/Library/Application Support/ClaudeCode", "windows": `C:\Program Files\ClaudeCode`}[runtime.GOOS], "/etc/claude-code")

// layer is the variables that one of Claude Code's settings files sets.
type layer struct {
	path      string
	env       gjson.Result
	untrusted bool // a project's, which Claude Code asks about before it follows it
	managed   bool // an administrator's, which no argument overrules
}

// layers has the one that counts first.
type layers []layer

func (ls layers) find(name string) (layer, bool) {
	for _, l := range ls {
		if l.env.Get(name).Exists() {
			return l, true
		}
	}
	return layer{}, false
}

func (ls layers) getenv(name string) string {
	if l, found := ls.find(name); found {
		return l.env.Get(name).String()
	}
	return os.Getenv(name)
}

func planClaude(args []string, directory string, proxy Proxy) (Plan, error) {
	if flag := given(args, "--bg", "--background", "--cloud", "--environment", "--desktop", "--tmux"); flag != "" {
		return Plan{}, fmt.Errorf("with %s the conversation runs in another process, which would outlive the proxy", flag)
	}
	if len(args) > 0 && slices.Contains([]string{"agents", "attach", "respawn"}, args[0]) {
		return Plan{}, errors.New("background sessions would outlive the proxy")
	}
	own := lastOption(args, "--settings")
	if own != "" && !gjson.Valid(own) {
		if own = string(readSettings(own)); !gjson.Valid(own) {
			return Plan{}, errors.New("--settings is neither JSON nor a file of it")
		}
	}
	settings := claudeLayers(args, directory, own)
	upstream, err := claudeUpstream(settings)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{
		Directory: directory, Upstream: func(*http.Request) *url.URL { return upstream }, Ephemeral: given(args, "--no-session-persistence") != "",
		Env: map[string]string{claudeBaseURL: proxy.URL, TokenVariable: proxy.Token, "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"},
	}
	plan.Env["CLAUDE_CODE_DISABLE_AGENT_VIEW"] = "1"                                                                             // its supervisor would go on sending to our port after we have gone
	plan.Window, _ = strconv.Atoi(cmp.Or(lastOption(args, "--autocompact"), settings.getenv("CLAUDE_CODE_AUTO_COMPACT_WINDOW"))) // 0 for "auto"
	if err := plan.network(settings.getenv, "NODE_EXTRA_CA_CERTS"); err != nil {
		return Plan{}, err
	}

	// Settings overrule the environment, and only the last --settings counts.
	merged := own
	for name, value := range plan.Env {
		if l, found := settings.find(name); found && l.managed && name == claudeBaseURL {
			return Plan{}, fmt.Errorf("%s sets %s, and nothing overrules that", l.path, name)
		} else if found && name != TokenVariable {
			merged, _ = sjson.Set(merged, "env."+name, value) // the path is valid
		}
	}
	if merged != own {
		if own != "" && own != lastOption(args, "--settings") { // a file may hold keys, which an argument would show to other users
			if merged, err = plan.copySettings(merged); err != nil {
				return Plan{}, fmt.Errorf("a setting such as %s can be overruled only in a copy of the --settings file, and %w; set it in the environment instead", claudeBaseURL, err)
			}
		}
		_, args = option(args, "--settings")
		args = append([]string{"--settings=" + merged}, args...)
	}
	// With "=", an option that takes a list does not swallow the prompt. The user's own lists are added to these.
	server := map[string]any{"type": "http", "url": proxy.ToolsURL, "alwaysLoad": true, "headers": map[string]string{"Authorization": "Bearer ${" + TokenVariable + "}"}}
	servers := textutil.JSON(map[string]any{"mcpServers": map[string]any{proxy.ServerName: server}})
	plan.Args = append([]string{"--mcp-config=" + string(servers), "--allowedTools=" + proxy.RecallTool}, args...)
	return plan, nil
}

func claudeUpstream(settings layers) (*url.URL, error) {
	for _, name := range otherRoutes {
		if value := strings.ToLower(settings.getenv(name)); !slices.Contains([]string{"", "0", "false", "no", "off"}, value) {
			return nil, fmt.Errorf("%s is set, and the proxy cannot follow that route", name)
		}
	}
	// Until the user has answered, a cloned project must not say where their key goes.
	for _, name := range []string{claudeBaseURL, "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NODE_EXTRA_CA_CERTS"} {
		if l, found := settings.find(name); found && l.untrusted {
			return nil, fmt.Errorf("%s sets %s, and you have yet to tell Claude Code to trust this folder", l.path, name)
		}
	}
	base := settings.getenv(claudeBaseURL)
	if base == "" { // whether a profile counts depends on credentials, which we do not read
		home, _ := os.UserHomeDir()
		dir := cmp.Or(settings.getenv("ANTHROPIC_CONFIG_DIR"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "anthropic"))
		name := cmp.Or(settings.getenv("ANTHROPIC_PROFILE"), strings.TrimSpace(string(readSettings(filepath.Join(dir, "active_config")))), "default")
		path := filepath.Join(dir, "configs", name+".json")
		if theirs := gjson.GetBytes(readSettings(path), "base_url").Str; theirs != "" && strings.TrimSuffix(theirs, "/") != anthropicAPI {
			return nil, fmt.Errorf("%s has a base_url that may or may not apply; set %s to say", path, claudeBaseURL)
		}
	}
	return ParseUpstream(cmp.Or(base, anthropicAPI))
}

func claudeLayers(args []string, directory, own string) (found layers) {
	add := func(path string, l layer) {
		if data := readSettings(path); gjson.ValidBytes(data) { // Claude Code skips any other, even for a comment
			l.path, l.env = path, gjson.GetBytes(data, "env")
			found = append(found, l)
		}
	}
	parts, _ := filepath.Glob(filepath.Join(claudeManaged, "managed-settings.d", "*.json")) // the pattern is valid
	for _, path := range slices.Backward(append([]string{filepath.Join(claudeManaged, "managed-settings.json")}, parts...)) {
		add(path, layer{managed: true})
	}
	found = append(found, layer{path: "--settings", env: gjson.Get(own, "env")})

	sources := "user,project,local"
	if given(args, "--setting-sources", "--restricted") != "" {
		sources = lastOption(args, "--setting-sources")
	}
	state, root := claudecode.StateFile(), project.Root(directory)
	projects := gjson.GetBytes(readSettings(state), "projects").Map()
	trusted := given(args, "-p", "--print") != "" || slices.ContainsFunc([]string{directory, root}, func(dir string) bool {
		return projects[filepath.ToSlash(dir)].Get("hasTrustDialogAccepted").Bool()
	})
	if strings.Contains(sources, "local") {
		add(filepath.Join(root, ".claude", "settings.local.json"), layer{untrusted: !trusted})
		add(filepath.Join(directory, ".claude", "settings.local.json"), layer{untrusted: !trusted})
	}
	if dir := filepath.Join(directory, ".claude"); strings.Contains(sources, "project") && dir != claudecode.Home() {
		add(filepath.Join(dir, "settings.json"), layer{untrusted: !trusted})
	}
	if strings.Contains(sources, "user") {
		add(filepath.Join(claudecode.Home(), "settings.json"), layer{})
	}
	add(state, layer{})
	return found
}

// anchoredRule matches a permission for a path that starts at the folder of the settings file.
var anchoredRule = regexp.MustCompile(`^(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep|Cd)\(/([^/]|$)`)

// copySettings gives the path of a copy, unless that would move a path which the settings allow or deny.
func (p *Plan) copySettings(text string) (path string, err error) {
	anchored := func(rule gjson.Result) bool { return anchoredRule.MatchString(rule.Str) }
	relative := func(path gjson.Result) bool { return path.Str != "" && !filepath.IsAbs(path.Str) && path.Str[0] != '~' }
	listed := func(table string) []gjson.Result { return gjson.Get(text, table+".@values.@flatten").Array() }
	if slices.ContainsFunc(listed("permissions"), anchored) || slices.ContainsFunc(listed("sandbox.filesystem"), relative) {
		return "", errors.New("that file has paths which start at its own folder")
	}
	p.settings, path, err = inMemory(text)
	return path, err
}

package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/format/codex"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
)

// Where Codex goes without a base URL: with a key, and with a ChatGPT login.
var (
	openAIAPI  = &url.URL{Scheme: "https", Host: "api.openai.com", Path: "/v1"}
	chatGPTAPI = &url.URL{Scheme: "https", Host: "chatgpt.com", Path: "/backend-api/codex"}
)

var codexSystem = cmp.Or(map[string]string{"windows": filepath.Join(os.Getenv("ProgramData"), "OpenAI", "Codex")}[runtime.GOOS], "/etc/codex")

// configs has Codex's settings as JSON, the one that counts first. A project's cannot name a provider, so it is not among them.
type configs []gjson.Result

func (cs configs) get(path string) gjson.Result {
	for _, c := range cs {
		if value := c.Get(path); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

func (cs *configs) add(text []byte) error {
	var values map[string]any
	if err := toml.Unmarshal(text, &values); err != nil {
		return err
	}
	data, err := json.Marshal(values)
	*cs = append(*cs, gjson.ParseBytes(data))
	return err
}

func (cs *configs) read(paths ...string) error {
	for _, path := range paths {
		if cs.add(readSettings(path)) != nil { // its error could quote a key
			return fmt.Errorf("%s is not valid TOML", path)
		}
	}
	return nil
}

func planCodex(args []string, directory string, proxy Proxy) (Plan, error) {
	if flag := given(args, "--remote", "--cloud", "--oss"); flag != "" {
		return Plan{}, fmt.Errorf("with %s the proxy cannot come between Codex and its model", flag)
	}
	managed, all, err := codexConfigs(args)
	if err != nil {
		return Plan{}, err
	}
	provider, key := cmp.Or(all.get("model_provider").Str, "openai"), "openai_base_url"
	if provider != "openai" {
		table := "model_providers." + provider
		if key = table + ".base_url"; !all.get(table+".name").Exists() && !all.get(key).Exists() || all.get(table+".aws").Exists() || strings.HasPrefix(provider, "amazon-bedrock") {
			return Plan{}, fmt.Errorf("the proxy cannot stand in for the provider %q", provider)
		}
	}
	if managed.get(key).Exists() {
		return Plan{}, fmt.Errorf("an administrator's file sets %s, and nothing overrules that", key)
	}
	plan := Plan{
		Directory: directory, Env: map[string]string{TokenVariable: proxy.Token}, Window: int(all.get("model_context_window").Int()),
		Ephemeral: given(args, "--ephemeral") != "", Upstream: defaultUpstream,
	}
	if base := all.get(key).Str; base != "" {
		upstream, err := ParseUpstream(base)
		if err != nil {
			return Plan{}, err
		}
		plan.Upstream = func(*http.Request) *url.URL { return upstream }
	}
	if dir := lastOption(args, "-C", "--cd"); filepath.IsAbs(dir) {
		plan.Directory = dir
	} else {
		plan.Directory = filepath.Join(directory, dir)
	}
	if err := plan.network(os.Getenv, "CODEX_CA_CERTIFICATE"); err != nil {
		return Plan{}, err
	}

	// Of two values for a key the later counts, and a subcommand's come later. So the user's move ahead of ours.
	overrides, rest := option(args, "-c", "--config")
	overrides = append(overrides, fmt.Sprintf("%s=%q", key, proxy.URL),
		fmt.Sprintf(`mcp_servers.%s={url=%q,bearer_token_env_var=%q,omit_tools_from=["deferred"],required=true}`, proxy.ServerName, proxy.ToolsURL, TokenVariable))
	for _, override := range overrides {
		plan.Args = append(plan.Args, "-c", override)
	}
	plan.Args = append(plan.Args, rest...)
	return plan, nil
}

// defaultUpstream goes by the request, since a login may be kept where only Codex can read it.
func defaultUpstream(r *http.Request) *url.URL {
	if r.Header.Get("Chatgpt-Account-Id") != "" {
		return chatGPTAPI
	}
	return openAIAPI
}

// codexConfigs gives the settings that overrule arguments, and all of them.
func codexConfigs(args []string) (managed, all configs, err error) {
	home := codex.Home()
	paths := []string{filepath.Join(codexSystem, "requirements.toml"), filepath.Join(codexSystem, "managed_config.toml")}
	if err := managed.read(paths...); err != nil {
		return nil, nil, err
	}
	all, paths = slices.Clone(managed), nil
	overrides, _ := option(args, "-c", "--config")
	for _, override := range slices.Backward(overrides) {
		if key, value, _ := strings.Cut(override, "="); all.add([]byte(override)) != nil { // then it is a string without its quotes
			_ = all.add(fmt.Appendf(nil, "%s=%q", key, strings.Trim(value, ` "'`))) // Codex reports a bad key
		}
	}
	if profile := lastOption(args, "-p", "--profile"); profile != "" {
		paths = append(paths, filepath.Join(home, profile+".config.toml"))
	}
	if given(args, "--ignore-user-config") == "" {
		paths = append(paths, filepath.Join(home, "config.toml"))
	}
	err = all.read(append(paths, filepath.Join(codexSystem, "config.toml"))...)
	return managed, all, err
}

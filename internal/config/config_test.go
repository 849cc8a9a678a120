package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parse takes the environment as names and values in turn.
func parse(raw string, env ...string) (Options, []string) {
	return worded(Parse([]byte(raw), func(name string) string {
		for i := 0; i < len(env); i += 2 {
			if env[i] == name {
				return env[i+1]
			}
		}
		return ""
	}))
}

func TestParse_NothingSet(t *testing.T) {
	for _, raw := range []string{"", " ", "null", "{}", `{"provider":null,"waitMs":null}`} {
		options, messages := parse(raw)
		assert.Equal(t, Default(), options)
		assert.Empty(t, messages)
	}
	for _, raw := range []string{`{"provider":"local"}`, `{"enabled":false,"waitMs":"x"}`} {
		options, messages := parse(raw, "TYPESAFE_API_KEY", "k")
		assert.Empty(t, messages)
		assert.Equal(t, Local, options.Provider)
		assert.Empty(t, options.APIKey)
	}
}

func TestParse_EveryOption(t *testing.T) {
	options, messages := parse(`{"enabled":true,"dryRun":true,"provider":"custom","baseUrl":"http://box:1/v1","model":"m",
		"apiKey":"k\n","apiKeyEnv":"E","apiKeyCommand":["a","b"],"headers":{"A":"b"},"timeoutMs":1e3,"waitMs":4000,
		"dailyRequestCap":0,"maxStateTokens":25000,"maxRequestTokens":30000,"keepThreshold":0,"preserveRecent":0,
		"thresholdTokens":1,"protectTools":["Plan"],"cacheTtlMs":2,"pruneToast":false,"archive":false,"archiveMaxMb":3,
		"keepDeleted":true,"memory":"off","summaryModel":"p/a/b","summaryDailyCap":4}`)
	assert.Empty(t, messages)
	assert.Equal(t, Options{
		Enabled: true, DryRun: true, Provider: Custom, BaseURL: "http://box:1/v1", Model: "m", APIKey: "k", APIKeyEnv: "E",
		APIKeyCommand: []string{"a", "b"}, Headers: map[string]string{"A": "b"}, TimeoutMs: 1000, WaitMs: 4000,
		MaxStateTokens: 25000, MaxRequestTokens: 30000, KeepThreshold: new(0.0), ThresholdTokens: 1, ProtectTools: []string{"skill", "question", "Plan"},
		CacheTTLMs: 2, ArchiveMaxMB: 3, KeepDeleted: true, Memory: "off", SummaryModel: "p/a/b", SummaryDailyCap: 4,
	}, options)
	assert.True(t, options.Protects("plan"))
	assert.True(t, options.Protects("skill"))
	assert.True(t, Default().Protects("Skill"))
}

func TestParse_WrongValues(t *testing.T) {
	want, _ := parse(`{"provider":"zen"}`)
	for name, values := range map[string][]string{
		"enabled":         {`"false"`, `0`},
		"keepThreshold":   {`5`, `-0.1`, `"abc"`, `"0.5"`, `[]`},
		"waitMs":          {`4001`, `-1`, `1.5`, `"hush"`, `1e999`},
		"timeoutMs":       {`0`, `1e15`},
		"preserveRecent":  {`-1`},
		"maxStateTokens":  {`10`},
		"model":           {`""`, `1`},
		"apiKey":          {`["hush"]`, `"hush\nhush"`},
		"apiKeyCommand":   {`"echo hush"`, `[""]`, `["hush",1]`},
		"headers":         {`{"A":1}`, `{"A b":"hush"}`, `{"A":"hush\r\nB: c"}`},
		"protectTools":    {`"skill"`, `["a",1]`, `[null]`, `["a","hush["]`, `["{hush"]`, `["` + strings.Repeat("{,}", 40) + `"]`},
		"protectPaths":    {`"hush"`, `[""]`, `["docs/**","hush/[a"]`},
		"thresholdTokens": {`-1`, `1.5`, `"40"`, `"0%"`, `"101%"`, `"NaN%"`, `"hush%"`, `true`},
		"memory":          {`"hush"`},
		"summaryModel":    {`"hush"`, `"/hush"`},
	} {
		for _, value := range values {
			options, messages := parse(fmt.Sprintf(`{"provider":"zen",%q:%s}`, name, value))
			assert.Equal(t, want, options, "%s: %s", name, value)
			require.Len(t, messages, 1, "%s: %s", name, value)
			assert.Contains(t, messages[0], name)
			assert.NotContains(t, messages[0], "hush")
		}
	}
}

func TestParse_UnknownOption(t *testing.T) {
	_, messages := parse(`{"provider":"local","api_key":"hush","treshholdTokens":1}`)
	assert.Equal(t, []string{
		`unknown option "api_key"; did you mean "apiKey"?`,
		`unknown option "treshholdTokens"; did you mean "thresholdTokens"?`,
	}, messages)
}

func TestParse_Providers(t *testing.T) {
	options, _ := parse(``, "OPENCODE_API_KEY", "z", "TYPESAFE_API_KEY", "t")
	assert.Equal(t, []string{"typesafe", "jev-latest", "t"}, []string{options.Provider, options.Model, options.APIKey})

	options, _ = parse(``, "OPENCODE_API_KEY", "z", "TYPESAFE_API_KEY", "")
	assert.Equal(t, []string{"zen", "z"}, []string{options.Provider, options.APIKey})
	assert.Contains(t, options.MovedURL, "/inference/")

	options, _ = parse(`{"provider":"zen","baseUrl":"https://proxy.example/v1"}`, "OPENCODE_API_KEY", "z")
	assert.Equal(t, "z", options.APIKey)
	assert.Empty(t, options.MovedURL, "a proxy must not be bypassed")

	options, _ = parse(`{"baseUrl":"http://127.0.0.1:1/v1"}`, "TYPESAFE_API_KEY", "t")
	assert.Equal(t, []string{"typesafe", "t"}, []string{options.Provider, options.APIKey})

	options, _ = parse(``, "OPENROUTER_API_KEY", "o")
	assert.Equal(t, Local, options.Provider)

	options, _ = parse(`{"provider":"custom","baseUrl":"http://box/v1","model":"m"}`, "TYPESAFE_API_KEY", "t")
	assert.Empty(t, options.APIKey)
	assert.Equal(t, []int{20000, 900, 1200}, []int{options.ThresholdTokens, options.MaxStateTokens, options.MaxRequestTokens})
}

func TestParse_DoubtNeverReachesAHostedEndpoint(t *testing.T) {
	for _, raw := range []string{
		`[]`, `{`, `{"provider":"hush"}`, `{"provider":7}`, `{"provder":"local"}`,
		`{"provider":"custom"}`, `{"provider":"custom","model":"m"}`, `{"provider":"custom","baseUrl":"http://box/"}`,
		`{"provider":"typesafe","baseUrl":"box:8000"}`, `{"provider":"typesafe","baseUrl":""}`,
		`{"provider":"typesafe","baseURL":"https://proxy.example"}`, `{"provider":"typesafe","baseUrl":"http://proxy.example"}`,
		`{"baseUrl":"https://other.example"}`, `{"apiKey":"hush"}`, `{"apiKeyEnv":"OPENROUTER_API_KEY"}`,
	} {
		options, messages := parse(raw, "TYPESAFE_API_KEY", "hush")
		assert.Equal(t, Default(), options, raw)
		require.Len(t, messages, 1, raw)
		assert.Contains(t, messages[0], "no endpoint is asked")
		assert.NotContains(t, messages[0], "hush")
	}
}

func TestOptions_KeySource(t *testing.T) {
	for raw, want := range map[string][2]string{
		`"local"`:                           {"", "none needed"},
		`"zen","apiKey":"a"`:                {"a", "the apiKey option"},
		`"zen","apiKeyCommand":["c"]`:       {"z", "the variable OPENCODE_API_KEY"},
		`"vercel","apiKeyCommand":["c"]`:    {"", "the output of apiKeyCommand"},
		`"vercel"`:                          {"", "none: AI_GATEWAY_API_KEY is not set"},
		`"zen","apiKeyEnv":"misplaced-key"`: {"", "none: the variable that apiKeyEnv names is not set"},
	} {
		options, _ := parse(`{"provider":`+raw+`}`, "OPENCODE_API_KEY", "z")
		assert.Equal(t, want, [2]string{options.APIKey, options.KeySource()})
	}
}

func TestEnvironment(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for value, want := range map[string]string{"": filepath.Join(home, ".local/share/opencode/fast-opencode-compaction"), "there": "there"} {
		t.Setenv(stateDirVariable, value)
		dir, err := StateDir()
		require.NoError(t, err)
		assert.Equal(t, want, dir)
		assert.NoDirExists(t, dir)
	}
	for value, want := range map[string]bool{"": false, "0": false, "1": true} {
		t.Setenv(debugVariable, value)
		assert.Equal(t, want, Debug())
	}
}

func TestEveryOptionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	for name := range new(Options).fields() {
		assert.True(t, strings.Contains(string(page), "\n| `"+name+"` | "), name)
	}
	for name, preset := range providers {
		for _, fact := range []string{name, preset.url, preset.movedURL, preset.model, preset.keyVariable} {
			assert.True(t, strings.Contains(string(page), fact), fact)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"provider":"custom","baseUrl":"http://[::1]:1/","model":"m","keepThreshold":0.5,"waitMs":1}`)
	f.Add(`{"apiKeyCommand":["a"],"headers":{"a":"b"},"protectTools":[],"memry":null}`)
	f.Fuzz(func(t *testing.T, raw string) {
		options, messages := parse(raw, "OPENCODE_API_KEY", "z")
		require.Equal(t, options.Provider == Local, options.BaseURL == "")
		require.True(t, options.Provider == Local || isAddress(options.BaseURL) && options.Model != "")
		require.True(t, options.WaitMs >= 0 && options.WaitMs <= maxWaitMs)
		require.True(t, options.KeepThreshold == nil || *options.KeepThreshold >= 0 && *options.KeepThreshold <= 1)
		if strings.TrimSpace(raw) != "" && !json.Valid([]byte(raw)) {
			require.Len(t, messages, 1)
		}
	})
}

func TestAProblemSetsItsCauseApart(t *testing.T) {
	_, problems := Parse([]byte(`{"archive": 1}`), func(string) string { return "" })
	require.Len(t, problems, 1)
	assert.Equal(t, "option archive must be true or false", problems[0].Cause)
	assert.Equal(t, problems[0].Cause+"; its default is used", problems[0].String())
}

func TestAKeyForLanguageModelsSendsNoOtherConversation(t *testing.T) {
	judges := func(raw, variable string) (providers []string) {
		options, messages := parse(raw, variable, "key")
		require.Empty(t, messages)
		for _, model := range []string{"opencode/claude", "anthropic/claude", "openrouter/opencode/claude", "opencode-go/kimi", "vercel/claude", ""} {
			providers = append(providers, options.For(model).Provider)
		}
		return providers
	}
	all := func(provider string) []string { return slices.Repeat([]string{provider}, 6) }
	assert.Equal(t, append([]string{"zen"}, all(Local)[1:]...), judges(``, "OPENCODE_API_KEY"))
	assert.Equal(t, all("zen"), judges(`{"provider":"zen"}`, "OPENCODE_API_KEY"))
	assert.Equal(t, all("typesafe"), judges(``, "TYPESAFE_API_KEY"))
	assert.Equal(t, all(Local), judges(``, "OPENROUTER_API_KEY"))
	assert.Equal(t, all(Local), judges(``, "AI_GATEWAY_API_KEY"))
}

func TestThresholdAsAShareOfTheWindow(t *testing.T) {
	for value, want := range map[string][2]int{`"40%"`: {80_000, 60_000}, `0.4`: {80_000, 60_000}, `"2.5 %"`: {5000, 60_000}, `1`: {1, 1}, `0`: {0, 0}} {
		options, messages := parse(`{"thresholdTokens":` + value + `}`)
		require.Empty(t, messages)
		assert.Equal(t, want, [2]int{options.Threshold(200_000), options.Threshold(0)}, value)
	}
}

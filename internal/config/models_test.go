package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestModelsOverrideOptions(t *testing.T) {
	options, messages := parse(`{"provider":"zen","thresholdTokens":"50%","protectTools":["a"],"models":{
		"*/claude-opus*":{"thresholdTokens":9,"protectTools":["b"]}, "*claude*":{"thresholdTokens":7,"preserveRecent":2},
		"ollama/*":{"provider":"local","thresholdTokens":null}}}`)
	require.Empty(t, messages)
	opus := options.For("openrouter/anthropic/Claude-Opus-5")
	assert.Equal(t, []int{9, 2}, []int{opus.Threshold(1000), opus.PreserveRecent})
	assert.Equal(t, []string{"skill", "question", "a", "b"}, opus.ProtectTools)
	assert.Equal(t, 7, options.For("anthropic/claude-haiku").Threshold(1000))
	other, local := options.For("openai/gpt"), options.For("ollama/qwen")
	assert.Equal(t, []any{500, "zen", false}, []any{other.Threshold(1000), other.Provider, other.Protects("b")})
	assert.Equal(t, []any{500, Local, ""}, []any{local.Threshold(1000), local.Provider, local.BaseURL})
}

func TestFaultsInModels(t *testing.T) {
	for models, want := range map[string][2]string{
		`["hush"]`:                          {"must be an object", "zen"},
		`{"p/[":{"preserveRecent":1}}`:      {"must be a glob", "zen"},
		`{"m":{"preserveRecent":1}}`:        {"must be a glob", "zen"},
		`{"p/*":{"preserveRecent":"hush"}}`: {"preserveRecent must be", "zen"},
		`{"p/*":{"preserveRecnt":1}}`:       {`did you mean "preserveRecent"`, "zen"},
		`{"p/*":{"apiKey":"hush"}}`:         {"apiKey cannot differ", "zen"},
		`{"p/*":{"models":{}}}`:             {"models cannot differ", "zen"},
		`{"provider":"local"}`:              {"must be an object", Local},
		`{"p/[":{"provider":"local"}}`:      {"must be a glob", Local},
		`{"p/*":{"provder":"local"}}`:       {`did you mean "provider"`, Local},
		`{"p/*":{"provider":"typesafe"}}`:   {`only be "local"`, Local},
	} {
		options, messages := parse(`{"provider":"zen","models":` + models + `}`)
		require.Len(t, messages, 1, models)
		assert.Contains(t, messages[0], want[0])
		assert.NotContains(t, messages[0], "hush")
		got := options.For("p/m")
		assert.Equal(t, []any{want[1], 6, ""}, []any{got.Provider, got.PreserveRecent, got.APIKey}, models)
	}
}

func TestAnUntrustedFileGainsNothingThroughModels(t *testing.T) {
	user := fileOf(t, `{"provider":"zen","models":{"p/*":{"provider":"local","preserveRecent":3}}}`, "")
	got, messages := load(user, fileOf(t, `{"models":{"p/*":{"provider":null,"waitMs":4000,"thresholdTokens":5},"q/*":null}}`, "it is trusted"))
	require.Len(t, messages, 1)
	assert.Contains(t, messages[0], `ignoring "provider" in models, "waitMs" in models until`)
	got = got.For("p/m")
	assert.Equal(t, []any{Local, 2000, 5, 3}, []any{got.Provider, got.WaitMs, got.ThresholdTokens, got.PreserveRecent})

	for _, models := range []string{`null`, `{}`, `7`, `{"p/*":null}`, `{"p/*":7}`, `{"p/m*":{"provider":"zen"}}`} {
		got, _ := load(user, fileOf(t, `{"models":`+models+`}`, "it is trusted"))
		assert.Equal(t, []string{Local, "zen"}, []string{got.For("p/m").Provider, got.For("q/m").Provider}, models)
	}
	got, _ = load(user, fileOf(t, `{"models":{"p/*":{"waitMs":4000}}}`, ""))
	assert.Equal(t, 4000, got.For("p/m").WaitMs)
}

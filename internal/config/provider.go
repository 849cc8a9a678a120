package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
)

// The providers that are not a hosted service.
const (
	Local  = "local"  // the built-in judge alone
	Custom = "custom" // the user's own server
)

// zenModels begins the name of each language model that Zen serves, in both hosts.
const zenModels = "opencode/"

type provider struct{ url, movedURL, model, keyVariable string }

var providers = map[string]provider{
	"typesafe":   {"https://api.typesafe.ai/v1/systemone", "", "jev-latest", "TYPESAFE_API_KEY"},
	"zen":        {"https://opencode.ai/zen/v1/systemone", "https://opencode.ai/inference/systemone/v1/systemone", "jev-1.13-free", "OPENCODE_API_KEY"},
	"openrouter": {"https://openrouter.ai/api/v1/systemone", "", "typesafe/jev-1.13", "OPENROUTER_API_KEY"},
	"vercel":     {"https://ai-gateway.vercel.sh/typesafe/v1/systemone", "", "typesafe-ai/jev", "AI_GATEWAY_API_KEY"},
	Custom:       {},
}

func (o Options) zenOnly() bool { return o.detected && o.Provider == "zen" }

// Detection says what a key in the environment has switched on. It is empty if the user named the provider, or there is none.
func (o Options) Detection() string {
	which := "all conversations"
	if !o.detected {
		return ""
	} else if o.zenOnly() {
		which = "only conversations with one of its own models (" + zenModels + "…)"
	}
	return providers[o.Provider].keyVariable + " is set, so " + o.Provider + " judges " + which +
		`, and is sent their text and tool inputs with secrets removed. Set "provider" to choose for yourself; "local" sends nothing.`
}

// chooseEndpoint completes the endpoint's settings, or says what is wrong with them. o.Provider is empty
// when the user named none.
func (o *Options) chooseEndpoint(getenv func(string) string) (problem string) {
	if o.detected = o.Provider == ""; o.detected {
		o.Provider = detect(getenv)
	}
	preset := providers[o.Provider]
	ownKey := o.APIKey != "" || len(o.APIKeyCommand) > 0 || o.APIKeyEnv != "" && o.APIKeyEnv != preset.keyVariable
	o.BaseURL = cmp.Or(o.BaseURL, preset.url)
	o.Model = cmp.Or(o.Model, preset.model)
	o.APIKeyEnv = cmp.Or(o.APIKeyEnv, preset.keyVariable)
	ownURL := o.BaseURL != preset.url
	address, _ := url.Parse(o.BaseURL) // validated when it was read

	switch {
	case o.Provider == "" && !ownKey && !ownURL:
		o.useLocal()
		return ""
	case o.Provider == "", o.detected && (ownKey || ownURL) && !IsLoopback(address):
		// A detected provider is a guess: it could send one service's key to another.
		return `baseUrl and the key options need "provider" too`
	case o.BaseURL == "" || o.Model == "":
		return `provider "custom" needs both baseUrl and model`
	}

	if !ownURL {
		o.MovedURL = preset.movedURL
	}
	if o.APIKey == "" && o.APIKeyEnv != "" {
		o.APIKey = strings.TrimSpace(getenv(o.APIKeyEnv))
		o.keyFromEnv = o.APIKey != ""
	}
	if o.keyFromEnv && o.APIKeyEnv == preset.keyVariable && address.Scheme != "https" && !IsLoopback(address) {
		return "baseUrl must use https to receive " + preset.keyVariable
	}
	return ""
}

func detect(getenv func(string) string) string {
	for _, name := range []string{"typesafe", "zen"} {
		if strings.TrimSpace(getenv(providers[name].keyVariable)) != "" {
			return name
		}
	}
	return ""
}

// IsLoopback reports an address on this machine.
func IsLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return err == nil && ip.IsLoopback() || strings.EqualFold(address.Hostname(), "localhost")
}

// useLocal forgets the endpoint, so that nothing can be sent to it.
func (o *Options) useLocal() {
	o.Provider, o.BaseURL, o.MovedURL, o.Model, o.detected = Local, "", "", "", false
	o.APIKey, o.APIKeyEnv, o.APIKeyCommand, o.Headers, o.keyFromEnv = "", "", nil, nil, false
}

// smallBudgets are the defaults for the user's own server, whose window is small.
var smallBudgets = map[string]string{"thresholdTokens": "20000", "maxStateTokens": "900", "maxRequestTokens": "1200"}

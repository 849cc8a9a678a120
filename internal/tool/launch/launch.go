// Package launch starts Claude Code or Codex behind a proxy. It reads their settings to learn where their requests would have
// gone, and changes none of their files.
package launch

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

// TokenVariable brings the agent the token for our tools. Other users of the machine could read an argument.
const TokenVariable = "FAST_OPENCODE_COMPACTION_PROXY_TOKEN"

// Proxy is what an agent is pointed at.
type Proxy struct {
	URL, ToolsURL string
	ServerName    string // of our MCP server
	RecallTool    string // as the agent names it
	Token         string
}

// Plan says how to start an agent, and what the proxy must do in its place.
type Plan struct {
	Args      []string
	Env       map[string]string // to add to ours
	Directory string            // in which the agent will work

	Upstream  func(*http.Request) *url.URL
	Network   map[string]string // the variables that name an HTTP proxy, as the agent has them
	Roots     *x509.CertPool    // nil for the system's
	Window    int
	Ephemeral bool

	settings *os.File // which the agent may read for as long as it runs
}

// Close lets go of what the plan needed.
func (p Plan) Close() {
	if p.settings != nil {
		p.settings.Close()
	}
}

// Agents gives a plan for each agent's arguments. An error says why the agent cannot run behind the proxy.
var Agents = map[string]func(args []string, directory string, proxy Proxy) (Plan, error){"claude": planClaude, "codex": planCodex}

// ParseUpstream checks a base URL. Its errors do not quote it, since it may hold a key.
func ParseUpstream(text string) (*url.URL, error) {
	switch address, err := url.Parse(text); {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return nil, errors.New("the base URL is not an http or https URL")
	case address.User != nil:
		return nil, errors.New("the base URL has a user or password, and the proxy holds no credential")
	default:
		return address, nil
	}
}

// option gives the values of one of an agent's options, and the arguments without it.
func option(args []string, names ...string) (values, rest []string) {
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		switch short := args[i][:min(2, len(args[i]))]; {
		case args[i] == "--":
			return values, append(rest, args[i:]...)
		case slices.Contains(names, name) && joined:
			values = append(values, value)
		case slices.Contains(names, name) && i+1 < len(args):
			values, i = append(values, args[i+1]), i+1
		case slices.Contains(names, short) && len(args[i]) > 2:
			values = append(values, args[i][2:])
		default:
			rest = append(rest, args[i])
		}
	}
	return values, rest
}

// lastOption gives the value that counts, or "".
func lastOption(args []string, names ...string) string {
	values, _ := option(args, names...)
	return append([]string{""}, values...)[len(values)]
}

// given gives the first of the flags that the arguments have, or "".
func given(args []string, flags ...string) string {
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); name == "--" {
			break
		} else if slices.Contains(flags, name) {
			return name
		}
	}
	return ""
}

// network has the proxy reach the upstream as the agent would have, and the agent reach the proxy directly.
func (p *Plan) network(getenv func(string) string, certificateVariables ...string) error {
	p.Network = map[string]string{}
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"} {
		if value := cmp.Or(getenv(strings.ToLower(name)), getenv(name)); value != "" {
			p.Network[name] = value
		}
	}
	if len(p.Network) > 0 {
		for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY"} {
			p.Network[name] = cmp.Or(p.Network[name], p.Network["ALL_PROXY"])
		}
		p.Network["NO_PROXY"] = cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))
		if exempt := p.Network["NO_PROXY"]; exempt != "*" {
			p.Env["NO_PROXY"] = strings.TrimPrefix(exempt+",127.0.0.1", ",")
			p.Env["no_proxy"] = p.Env["NO_PROXY"]
		}
	}
	for _, name := range certificateVariables {
		if getenv(name) == "" {
			continue
		}
		certificates, err := os.ReadFile(getenv(name))
		if err == nil && p.Roots == nil {
			p.Roots, err = x509.SystemCertPool()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		p.Roots.AppendCertsFromPEM(certificates)
	}
	return nil
}

// readSettings gives nothing for a file that the agent could not read either. A link in a cloned project can lead to a device.
func readSettings(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

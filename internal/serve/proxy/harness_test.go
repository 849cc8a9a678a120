package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/textutil"
)

const token = "tools-token"

func quote(text string) string { return string(textutil.JSON(text)) }

// dialect writes one protocol's requests and responses.
type dialect struct {
	name, path, list string
	head             string // with TOOL for a tool's name, and LIST for the messages
	step             func(id, tool, input, output string) []string
	usage            string                        // an event that reports 900 cached tokens
	says             func(text string) string      // an event
	calls            func(id, input string) string // events that call recall
}

var dialects = []dialect{{
	name: "anthropic", path: "/v1/messages", list: "messages",
	head: `{"model":"claude-opus-5-5","messages":[LIST],"system":"Be brief.","tools":[{"name":"TOOL"}], "future" : 1.0}`,
	step: func(id, tool, input, output string) []string {
		return []string{
			fmt.Sprintf(`{"role":"assistant","content":[{"type":"thinking","thinking":"On %s.","signature":"x"},{"type":"tool_use","id":%[1]q,"name":%q,"input":%s}]}`, id, tool, input),
			fmt.Sprintf(`{"role":"user","content":[{"type":"tool_result","tool_use_id":%q,"content":%s}]}`, id, quote(output)),
		}
	},
	usage: `{"type":"message_start","message":{"usage":{"input_tokens":100,"cache_read_input_tokens":900}}}`,
	says:  func(text string) string { return `{"delta":{"type":"text_delta","text":` + quote(text) + `}}` },
	calls: func(id, input string) string {
		return events(`{"content_block":{"type":"tool_use","id":"`+id+`","name":"recall","input":{}}}`,
			`{"delta":{"partial_json":`+quote(input[:9])+`}}`, `{"delta":{"partial_json":`+quote(input[9:])+`}}`)
	},
}, {
	name: "chat", path: "/chat/completions", list: "messages",
	head: `{"model":"gpt-6.2-sol","tools":[{"type":"function","function":{"name":"TOOL"}}],"messages":[LIST], "future" : 1.0}`,
	step: func(id, tool, input, output string) []string {
		return []string{
			fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":%q,"arguments":%s}}]}`, id, tool, quote(input)),
			fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%s}`, id, quote(output)),
		}
	},
	usage: `{"usage":{"prompt_tokens":1000,"prompt_tokens_details":{"cached_tokens":900}}}`,
	says:  func(text string) string { return `{"choices":[{"delta":{"content":` + quote(text) + `}}]}` },
	calls: func(id, input string) string {
		return events(`{"choices":[{"delta":{"tool_calls":[{"id":"`+id+`","function":{"name":"recall","arguments":`+quote(input[:9])+`}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":`+quote(input[9:])+`}}]}}]}`)
	},
}, {
	name: "responses", path: "/responses", list: "input",
	head: `{"model":"gpt-6.2-sol","instructions":"Be brief.","input":[LIST],"tools":[{"type":"function","name":"TOOL"}], "future" : 1.0}`,
	step: func(id, tool, input, output string) []string {
		return []string{
			fmt.Sprintf(`{"type":"reasoning","summary":[{"text":"On %s."}]}`, id),
			fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, id, tool, quote(input)),
			fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":%s}`, id, quote(output)),
		}
	},
	usage: `{"type":"response.completed","response":{"usage":{"input_tokens":1000,"input_tokens_details":{"cached_tokens":900}}}}`,
	says: func(text string) string {
		return `{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text","text":` + quote(text) + `}]}}`
	},
	calls: func(id, input string) string {
		return events(`{"type":"response.output_item.done","item":{"type":"function_call","id":"` + id + `","name":"recall","arguments":` + quote(input) + `}}`)
	},
}}

func events(data ...string) string { return "data: " + strings.Join(data, "\r\n\r\ndata: ") + "\n\n" }

// output has a password, which any other conversation would get masked.
func output(name string, n int) string {
	return fmt.Sprintf("DB_PASSWORD=%s%dx9Kq2mZ7\n", name, n) + strings.Repeat(fmt.Sprintf("%s has a line in part %d, with \"quotes\" and é\n", name, n), 150)
}

// client is one conversation.
type client struct {
	dialect
	who, tool string
	header    http.Header
	messages  []string
	steps     int
}

func newClient(d dialect, who string, header ...string) *client {
	c := &client{dialect: d, who: who, tool: "recall", header: http.Header{}, messages: []string{prompt("Read the parts.")}}
	for i := 0; i < len(header); i += 2 {
		c.header.Set(header[i], header[i+1])
	}
	return c
}

func prompt(text string) string { return `{"role":"user","content":` + quote(text) + `}` }

func (c *client) read(steps int) *client {
	for range steps {
		c.steps++
		c.messages = append(c.messages, c.step(fmt.Sprint("call", c.steps), "read", fmt.Sprintf(`{"path":"part%d"}`, c.steps), output(c.who, c.steps))...)
	}
	return c
}

// turn ends the model's work with a new prompt, which is when a prune costs least.
func (c *client) turn() *client {
	c.messages = append(c.messages, `{"role":"assistant","content":"Read."}`, prompt("Go on."))
	return c
}

func (c *client) body() string {
	return strings.NewReplacer("TOOL", c.tool, "LIST", strings.Join(c.messages, ",")).Replace(c.head)
}

// rig is a proxy with a scripted upstream.
type rig struct {
	testing.TB
	*Proxy
	dir, url string
	options  config.Options
	upstream *httptest.Server
	stop     func()

	mu      sync.Mutex
	answer  http.HandlerFunc
	got     *http.Request
	sent    string
	notices []string
}

func newRig(t testing.TB, change ...func(*config.Options)) *rig {
	r := &rig{TB: t, dir: t.TempDir(), options: config.Default(), answer: func(http.ResponseWriter, *http.Request) {}}
	for _, f := range change {
		f(&r.options)
	}
	r.upstream = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		body, _ := io.ReadAll(got.Body)
		r.mu.Lock()
		answer := r.answer
		r.got, r.sent = got, string(body)
		r.mu.Unlock()
		answer(w, got)
	}))
	t.Cleanup(r.upstream.Close)
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) start() {
	k := keeper.New(keeper.Config{Options: r.options, Host: Host, Directory: r.dir, StateDir: r.dir, Notify: func(n keeper.Notice) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !n.Quiet && !strings.Contains(n.Message, "archive is slow") { // as on a busy machine
			r.notices = append(r.notices, n.Message)
		}
	}})
	r.Proxy = New(Config{Token: token, Upstream: func(*http.Request) *url.URL {
		address, _ := url.Parse(r.upstream.URL + "/base")
		return address
	}}, k)
	r.patience.Store(int64(time.Minute)) // for a busy machine
	listener, err := Listen(0)
	require.NoError(r, err)
	ctx, cancel := context.WithCancel(context.Background())
	served, p := make(chan error), r.Proxy
	go func() { served <- p.Serve(ctx, listener) }()
	r.url, r.stop = "http://"+listener.Addr().String(), sync.OnceFunc(func() {
		cancel()
		require.NoError(r, <-served)
		k.Close()
	})
}

func (r *rig) restart() { r.stop(); r.start() }

func (r *rig) script(answer http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

func (r *rig) reply(body string) {
	r.script(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, body) })
}

func (r *rig) last() (*http.Request, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.got, r.sent
}

func (r *rig) told() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.notices, "\n")
}

// plain follows no redirect and asks for no compression.
var plain = &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64}

func (r *rig) open(path string, header http.Header, body string) *http.Response {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.url+path, strings.NewReader(body))
	require.NoError(r, err)
	if header != nil {
		request.Header, request.Host = header, header.Get("Host")
	}
	response, err := plain.RoundTrip(request)
	require.NoError(r, err)
	return response
}

func (r *rig) post(path string, header http.Header, body string) (*http.Response, string) {
	response := r.open(path, header, body)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r, err)
	return response, string(text)
}

// send gives the body that the upstream got.
func (r *rig) send(c *client) string {
	response, text := r.post(c.path, c.header, c.body())
	require.Equal(r, http.StatusOK, response.StatusCode, text)
	_, sent := r.last()
	require.True(r, gjson.Valid(sent))
	return sent
}

// pruned gives the first request of a conversation that has been pruned.
func (r *rig) pruned(c *client) string {
	r.send(c)
	r.send(c.read(20))
	sent := r.send(c.read(20).turn())
	require.Less(r, len(sent), len(c.body())/2)
	return sent
}

func (r *rig) requireExtends(c *client, before, after string) {
	was, now := gjson.Get(before, c.list), gjson.Get(after, c.list)
	require.True(r, strings.HasPrefix(now.Raw, strings.TrimSuffix(was.Raw, "]")), "the messages have changed")
	require.Equal(r, strings.Replace(before, was.Raw, "", 1), strings.Replace(after, now.Raw, "", 1))
}

func (r *rig) call(tool, input string, meta sdk.Meta) string {
	bearer := roundTripper(func(request *http.Request) (*http.Response, error) {
		request.Header.Set("Authorization", "Bearer "+token)
		return plain.RoundTrip(request)
	})
	transport := &sdk.StreamableClientTransport{Endpoint: r.url + ToolsPath, HTTPClient: &http.Client{Transport: bearer}}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(r.Context(), transport, nil)
	require.NoError(r, err)
	defer session.Close()
	result, err := session.CallTool(r.Context(), &sdk.CallToolParams{Meta: meta, Name: tool, Arguments: gjson.Parse(input).Value()})
	require.NoError(r, err)
	return result.Content[0].(*sdk.TextContent).Text
}

// stored stops the proxy and opens its archive.
func (r *rig) stored() (*archive.Archive, []archive.Overview) {
	r.stop()
	a, err := archive.Open(r.dir)
	require.NoError(r, err)
	r.Cleanup(func() { a.Close() })
	list, err := a.Overviews(archive.Scope{})
	require.NoError(r, err)
	return a, list
}

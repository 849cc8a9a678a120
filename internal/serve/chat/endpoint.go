package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

const (
	maxReplyBytes = 1 << 20  // of a step's text and arguments, so that a model in a loop fills no disk
	maxBodyBytes  = 64 << 20 // a stream wraps each token in a few hundred bytes
	errorBytes    = 600
)

// Refusals that another request may avoid. Servers agree on no code for them.
var (
	errTooLong = errors.New("the request does not fit the model's context; shorten the message, or give the model a longer context")
	errNoTools = errors.New("the server refused the tools")

	tooLong = regexp.MustCompile(`(?i)context[ _-]?(length|size|window|limit)|too (long|many tokens)|maximum (prompt|number of tokens)`)
	noTools = regexp.MustCompile(`(?i)\btool(s\b|[ _-](use|call|choice))|function[ _-]call`)
	lacking = regexp.MustCompile(`(?i)support|require|enable|allow|permit|unknown|unrecogni`)
)

// Endpoint is a model behind an OpenAI-compatible server.
type Endpoint struct {
	url        *url.URL
	model, key string
}

// NewEndpoint checks a base URL. The key may be empty.
func NewEndpoint(baseURL, model, key string) (*Endpoint, error) {
	base, err := url.Parse(strings.TrimSpace(baseURL))
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the base URL must start with http:// or https://, as in http://127.0.0.1:11434/v1")
	case base.User != nil:
		return nil, errors.New("the base URL may hold no password; name the key's variable instead")
	case strings.TrimSpace(model) == "":
		return nil, errors.New("the model's id is empty")
	}
	const path = "/chat/completions"
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), path)+path, ""
	return &Endpoint{base, model, strings.TrimSpace(key)}, nil
}

// likelyWindow takes a server without TLS for a local one. Ollama cuts a request that is too long, and does not say so.
func (e *Endpoint) likelyWindow() int {
	if e.url.Scheme == "http" {
		return smallWindow
	}
	return largeWindow
}

// A redirect could take the conversation, and the key, to a place that the user did not name.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// complete is a model.
func (e *Endpoint) complete(ctx context.Context, body string, write func(string)) (message, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), strings.NewReader(body))
	if err != nil {
		return message{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	response, err := client.Do(request)
	if err != nil { // which quotes the URL, whose query may hold a key
		return message{}, fmt.Errorf("cannot reach %s: %s", e.url.Host, e.quote(cmp.Or(errors.Unwrap(err), err).Error()))
	}
	defer response.Body.Close()

	step := assembly{write: write, places: map[int64]int{}}
	limited := io.LimitReader(response.Body, maxBodyBytes)
	if response.StatusCode != http.StatusOK || !strings.Contains(response.Header.Get("Content-Type"), "event-stream") {
		data, _ := io.ReadAll(limited) // what was read is judged as it is
		if response.StatusCode != http.StatusOK || !gjson.GetBytes(data, "choices.0.message").Exists() {
			return message{}, e.refusal(response.StatusCode, string(data))
		}
		step.add(gjson.GetBytes(data, "choices.0"))
		return step.result()
	}
	ended := io.MultiReader(limited, strings.NewReader("\n\n")) // some servers leave their last event open
	for event, err := range sse.Read(ended, &sse.ReadConfig{MaxEventSize: maxBodyBytes}) {
		switch {
		case err != nil:
			return message{}, fmt.Errorf("the connection to %s broke: %s", e.url.Host, e.quote(err.Error()))
		case strings.TrimSpace(event.Data) == "[DONE]":
			return step.result()
		case wire.Refusal(event.Data) != "" || event.Type == "error":
			if err = e.refusal(response.StatusCode, event.Data); step.text.Len() > 0 {
				err = errors.New(err.Error()) // asking again would replace what the user has read
			}
			return message{}, err
		}
		if step.add(gjson.Get(event.Data, "choices.0")); step.size > maxReplyBytes {
			return message{}, fmt.Errorf("the reply passed %d MB", maxReplyBytes>>20)
		}
	}
	if step.finish == "" {
		return message{}, fmt.Errorf("%s closed the connection before the reply was complete", e.url.Host)
	}
	return step.result()
}

func (e *Endpoint) refusal(status int, body string) error {
	cause := wire.Refusal(body)
	said := cmp.Or(gjson.Get(cause, "metadata.raw").Str, gjson.Get(cause, "message").Str, cause, gjson.Get(body, "message").Str, body)
	what := fmt.Sprintf("%s answered %d %s", e.url.Host, status, http.StatusText(status))
	switch {
	case status == http.StatusOK && cause != "":
		what = e.url.Host + " failed"
	case status == http.StatusOK:
		what = e.url.Host + " sent no chat completion; check --base-url"
	case status/100 == 3:
		return fmt.Errorf("%s; redirects are not followed, so give the final address as --base-url", what)
	case status == http.StatusUnauthorized && e.key == "":
		what += " (no key was sent; name its variable with --api-key-env)"
	}
	if said = e.quote(said); said != "" {
		what += ": " + said
	}
	switch {
	case status == http.StatusTooManyRequests:
	case status == http.StatusRequestEntityTooLarge || tooLong.MatchString(body):
		return fmt.Errorf("%w (%s)", errTooLong, what)
	case noTools.MatchString(said) && lacking.MatchString(said):
		return fmt.Errorf("%w (%s)", errNoTools, what)
	}
	return errors.New(what)
}

// quote makes a server's words fit to be stored and shown. They often repeat the key.
func (e *Endpoint) quote(text string) string {
	if e.key != "" {
		text = strings.NewReplacer(e.key, "[key]", url.QueryEscape(e.key), "[key]", strings.ReplaceAll(e.key, "/", `\/`), "[key]").Replace(text)
	}
	return textutil.Line(textutil.Printable(redact.Text(textutil.Head(text, 16*errorBytes))), errorBytes)
}

// assembly puts a step together from the pieces of a stream.
type assembly struct {
	write           func(string)
	text, reasoning strings.Builder
	details         []json.RawMessage
	calls           []call
	places          map[int64]int // in calls, by the stream's index
	size            int
	finish          string
}

func (a *assembly) add(choice gjson.Result) {
	delta := choice.Get("delta")
	if !delta.Exists() {
		delta = choice.Get("message")
	}
	a.finish = cmp.Or(choice.Get("finish_reason").Str, a.finish)
	text := cmp.Or(delta.Get("content").Str, delta.Get(`content.#(type=="text").text`).Str, delta.Get("refusal").Str)
	a.size += len(text)
	a.text.WriteString(text)
	a.write(text)
	a.reasoning.WriteString(delta.Get("reasoning_content").Str)
	for _, detail := range delta.Get("reasoning_details").Array() {
		if json.Valid([]byte(detail.Raw)) {
			a.details = append(a.details, json.RawMessage(detail.Raw))
		}
	}
	for _, piece := range delta.Get("tool_calls").Array() {
		index, id := piece.Get("index").Int(), piece.Get("id").Str
		at, started := a.places[index]
		if !started || id != "" && id != a.calls[at].ID { // some servers give every call the same index
			at, a.calls = len(a.calls), append(a.calls, call{ID: cmp.Or(id, rand.Text()[:9]), Type: "function"})
			a.places[index] = at
		}
		asked, arguments := &a.calls[at], piece.Get("function.arguments").String()
		asked.Function.Name = cmp.Or(asked.Function.Name, piece.Get("function.name").Str)
		asked.Function.Arguments += arguments
		a.size += len(piece.Raw)
		if extra := []byte(piece.Get("extra_content").Raw); json.Valid(extra) {
			asked.Extra = extra
		}
	}
}

func (a *assembly) result() (message, error) {
	switch {
	case a.finish == "length":
		return message{}, errors.New("the model reached its limit of length")
	case slices.Contains([]string{"content_filter", "error"}, a.finish):
		return message{}, fmt.Errorf("the server ended the reply early (%s)", a.finish)
	}
	return message{Role: "assistant", Content: a.text.String(), Calls: a.calls, Reasoning: a.reasoning.String(), Details: a.details}, nil
}

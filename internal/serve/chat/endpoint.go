package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

const (
	completions = "/chat/completions"

	maxReplyBytes = 1 << 20  // of a step's text and arguments, so that a model in a loop fills no disk
	maxBodyBytes  = 64 << 20 // a stream wraps each token in a few hundred bytes
	errorBytes    = 600
	maxSilence    = 10 * time.Minute // a model may think, or a CPU read the request, for minutes
)

// Refusals that another request may avoid. Servers agree on no code for them.
var (
	errTooLong = errors.New("the request does not fit the model's context; shorten the message, or give the model a longer context")
	errNoTools = errors.New("the server refused the tools")

	tooLong = regexp.MustCompile(`(?i)context[ _-]?(length|size|window|limit)|(prompt|input|messages?|request|string)( is| was| are)? too long|too many tokens|maximum (prompt|number of tokens)`)
	noTools = regexp.MustCompile(`(?i)\btool(s\b|[ _-](use|call|choice))|function[ _-]call`)
	lacking = regexp.MustCompile(`(?i)support|require|enable|allow|permit|unknown|unrecogni`)

	pageTitle = regexp.MustCompile(`(?is)^\s*<.*?<(?:title|h1)[^>]*>([^<]*)`)
)

// Endpoint is a model behind an OpenAI-compatible server.
type Endpoint struct {
	base       *url.URL
	model, key string
	patience   time.Duration // with a server that sends nothing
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
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), completions), ""
	return &Endpoint{base, model, strings.TrimSpace(key), maxSilence}, nil
}

// A redirect could take the conversation, and the key, to a place that the user did not name.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// send makes a request for a path below the base URL.
func (e *Endpoint) send(ctx context.Context, method, path, body string) (*http.Response, error) {
	address := *e.base
	address.Path += path
	request, err := http.NewRequestWithContext(ctx, method, address.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	return client.Do(request)
}

// watched puts off a timer with each read.
type watched struct {
	io.Reader
	timer    *time.Timer
	patience time.Duration
}

func (w watched) Read(data []byte) (int, error) {
	w.timer.Reset(w.patience)
	return w.Reader.Read(data)
}

// complete is a model.
func (e *Endpoint) complete(ctx context.Context, body string, write func(string)) (message, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(e.patience, func() { cancel(fmt.Errorf("it sent nothing for %v", e.patience)) })
	defer silence.Stop()
	response, err := e.send(ctx, http.MethodPost, completions, body)
	if err != nil { // which quotes the URL, whose query may hold a key
		return message{}, fmt.Errorf("cannot reach %s: %s", e.base.Host, e.quote(cmp.Or(context.Cause(ctx), errors.Unwrap(err), err).Error()))
	}
	defer response.Body.Close()

	step := assembly{write: write, places: map[int64]int{}}
	limited := io.LimitReader(watched{response.Body, silence, e.patience}, maxBodyBytes)
	if response.StatusCode != http.StatusOK || !strings.Contains(response.Header.Get("Content-Type"), "event-stream") {
		data, err := io.ReadAll(limited)
		if err != nil && response.StatusCode == http.StatusOK {
			return message{}, e.broken(ctx, err)
		}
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
			return message{}, e.broken(ctx, err)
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
		return message{}, fmt.Errorf("%s closed the connection before the reply was complete", e.base.Host)
	}
	return step.result()
}

func (e *Endpoint) broken(ctx context.Context, err error) error {
	return fmt.Errorf("the connection to %s broke: %s", e.base.Host, e.quote(cmp.Or(context.Cause(ctx), err).Error()))
}

func (e *Endpoint) refusal(status int, body string) error {
	if title := pageTitle.FindStringSubmatch(body); title != nil { // a gateway's page
		body = html.UnescapeString(title[1])
	} else if list := gjson.Parse(body); list.IsArray() { // Gemini's
		body = list.Get("0").Raw
	}
	cause := wire.Refusal(body)
	said := cmp.Or(gjson.Get(cause, "metadata.raw").Str, gjson.Get(cause, "message").Str, cause, gjson.Get(body, "message").Str, body)
	what := fmt.Sprintf("%s answered %d %s", e.base.Host, status, http.StatusText(status))
	switch {
	case status == http.StatusOK && cause != "":
		what = e.base.Host + " failed"
	case status == http.StatusOK:
		what = e.base.Host + " sent no chat completion; check --base-url"
	case status/100 == 3:
		return fmt.Errorf("%s; redirects are not followed, so give the final address as --base-url", what)
	case status == http.StatusUnauthorized && e.key == "":
		what += " (no key was sent; name its variable with --api-key-env)"
	}
	if quoted := e.quote(said); quoted != "" {
		what += ": " + quoted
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
	if e.base.RawQuery != "" {
		text = strings.ReplaceAll(text, "?"+e.base.RawQuery, "")
	}
	return textutil.Line(textutil.Printable(redact.Text(textutil.Head(text, 16*errorBytes))), errorBytes)
}

package chat

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const (
	smallWindow = 4096 // Ollama's default
	largeWindow = 128_000
	askFor      = 20 * time.Second
)

// sized is an endpoint with what its server has said of the model's context. It is not safe for concurrent use.
type sized struct {
	*Endpoint
	given, reported int  // tokens, or 0
	cuts            bool // it is Ollama, which drops the start of a long request and does not say so
	settled         bool // asking again would give the same
}

// window gives the context in tokens. A server that names none is taken for a small local one unless it has TLS.
func (s *sized) window(ctx context.Context) int {
	if !s.settled {
		s.ask(ctx)
	}
	if s.cuts || s.base.Scheme == "http" {
		return cmp.Or(s.given, s.reported, smallWindow)
	}
	return cmp.Or(s.given, s.reported, largeWindow)
}

func (s *sized) ask(ctx context.Context) {
	listing, status := s.fetch(ctx, askFor, http.MethodGet, "/models", "")
	models := listing.Get("data").Array()
	if at := slices.IndexFunc(models, s.isModel); at >= 0 {
		models = models[at : at+1]
	}
	if len(models) == 1 { // llama.cpp serves its one model under any name
		// As llama.cpp, vLLM, OpenRouter, Groq and Mistral name it.
		s.reported = tokens(models[0].Get("[meta.n_ctx,max_model_len,context_length,context_window,max_context_length].#(>0)"))
	}
	s.cuts = listing.Get(`data.#(owned_by=="library")`).Exists()
	s.settled = status != 0 && status < http.StatusInternalServerError
	if root, ok := strings.CutSuffix(s.base.Path, "/v1"); ok && s.settled && s.reported == 0 {
		s.askOllama(ctx, &Endpoint{base: &url.URL{Scheme: s.base.Scheme, Host: s.base.Host, Path: root}})
	}
}

// askOllama asks outside the base URL, and so with no key. Ollama knows a model's context only once it has loaded it.
func (s *sized) askOllama(ctx context.Context, root *Endpoint) {
	if running, _ := root.fetch(ctx, askFor, http.MethodGet, "/api/ps", ""); !running.Get("models").IsArray() {
		s.settled = ctx.Err() == nil
		return
	}
	_, status := root.fetch(ctx, s.patience, http.MethodPost, "/api/generate", string(textutil.JSON(map[string]string{"model": s.model})))
	running, _ := root.fetch(ctx, askFor, http.MethodGet, "/api/ps", "")
	models := running.Get("models").Array()
	at := slices.IndexFunc(models, s.isModel)
	s.settled = status == http.StatusOK && running.Exists()
	if s.cuts = at >= 0; s.cuts { // or else it runs in Ollama's cloud, or not at all
		s.reported = tokens(models[at].Get("context_length"))
	}
}

func tokens(count gjson.Result) int { return int(min(max(0, count.Int()), math.MaxInt32)) }

func (s *sized) isModel(listed gjson.Result) bool {
	name := cmp.Or(listed.Get("id").Str, listed.Get("name").Str)
	return strings.EqualFold(name, s.model) || strings.EqualFold(name, s.model+":latest")
}

// fetch gives a reply's JSON and its status, which is 0 if there was none.
func (e *Endpoint) fetch(ctx context.Context, limit time.Duration, method, path, body string) (_ gjson.Result, status int) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	response, err := e.send(ctx, method, path, body)
	if err != nil {
		return gjson.Result{}, 0
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	if err != nil {
		return gjson.Result{}, 0
	}
	return gjson.ParseBytes(data), response.StatusCode
}

// complete is a model. It refuses what the server would cut.
func (s *sized) complete(ctx context.Context, body string, write func(string)) (message, error) {
	if limit := cmp.Or(s.reported, s.given, smallWindow); s.cuts && conversation.Tokens(len(body)) > limit {
		return message{}, fmt.Errorf("%w (Ollama would cut it to %d tokens; see OLLAMA_CONTEXT_LENGTH)", errTooLong, limit)
	}
	return s.Endpoint.complete(ctx, body, write)
}

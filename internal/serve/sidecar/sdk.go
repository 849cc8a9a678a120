package sidecar

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/aisdk"
	"fast-opencode-compaction/internal/format/anthropic"
	"fast-opencode-compaction/internal/format/openaichat"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/search"
)

// sdkHost is an application. It has no format of its own, and names one with each request.
const sdkHost = "sdk"

const defaultHits = 10

var apis = map[string]wire.API{"anthropic": anthropic.Format{}, "openai-chat": openaichat.Format{}, "ai-sdk": aisdk.Format{}}

func apiOf(call incoming) (wire.API, error) {
	name := call.params.Get("format").Str
	if api := apis[name]; api != nil {
		return api, nil
	}
	return nil, fmt.Errorf("unknown format %q", name)
}

// formatOf gives the format of a call's messages.
func (s *server) formatOf(call incoming) (conversation.Format, error) {
	if s.host != nil {
		return s.host, nil
	}
	return apiOf(call)
}

// dispatchSDK answers the calls that only an application makes.
func (s *server) dispatchSDK(call incoming) (any, error) {
	text := func(key string) string { return call.params.Get(key).Str }
	switch call.method {
	case "response":
		return s.response(call)
	case "search":
		return s.search(call)
	case "note":
		return s.keeper.AddNote(notes.Note{Name: text("name"), Text: text("text"), Pinned: call.params.Get("pinned").Bool()})
	case "removeNote":
		return s.keeper.RemoveNote(text("id"))
	case "notes":
		list, err := s.keeper.Notes()
		return append([]notes.Note{}, list...), err
	case "enqueue":
		job, err := s.queue.Add(call.ctx, s.session(text("session")), text("id"), call.params.Get("input").Raw)
		return s.describe(job), err
	case "cancel":
		job, err := s.queue.Cancel(call.ctx, s.session(text("session")), text("id"))
		return s.describe(job), err
	case "jobs":
		return s.jobs(s.session(text("session")))
	case "work":
		return s.work(call)
	}
	return nil, fmt.Errorf("unknown method %q", call.method)
}

// session gives the archive's name for a conversation. An agent's ids are unique as they are.
func (s *server) session(name string) string {
	if s.host != nil {
		return name
	}
	return s.keeper.Session(name)
}

func (s *server) response(call incoming) (any, error) {
	api, err := apiOf(call)
	if err != nil {
		return nil, err
	}
	event := conversation.Event{Session: s.session(call.params.Get("session").Str), Refusal: call.params.Get("error").Str}
	var usage conversation.Usage
	for _, data := range call.params.Get("response").Array() { // one response, or a stream's events
		if api.ReadUsage(data.Raw, &usage) {
			event.Usage = &usage
		}
	}
	return eventResult{s.keeper.Event(event)}, nil
}

func (s *server) search(call incoming) (any, error) {
	params := searchParams{Limit: defaultHits}
	switch err := call.decode(&params); {
	case err != nil:
		return nil, err
	case params.Query == "" || search.TooLong(params.Query):
		return nil, fmt.Errorf("a query has from 1 to %d bytes", search.MaxQueryBytes)
	case params.Limit < 1:
		return nil, errors.New("the limit must be at least 1")
	}
	q := search.Query{Text: params.Query, Literal: params.Literal, Limit: params.Limit}
	q.Session = s.session(params.Session)
	found, err := s.keeper.Search(q)
	for i := range found {
		found[i].Session = s.keeper.SessionName(found[i].Session)
	}
	return found, err
}

// orNil gives JSON as it is, and nothing for other text.
func orNil(text string) json.RawMessage {
	if !gjson.Valid(text) {
		return nil
	}
	return json.RawMessage(text)
}

package proxy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/anthropic"
	"fast-opencode-compaction/internal/format/openaichat"
	"fast-opencode-compaction/internal/format/responses"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
)

type message = conversation.Message

// protocol is one API of the providers.
type protocol struct {
	wire.API
	provider string
	list     string            // the key of the messages
	hooks    map[string]string // by the end of the path; "" where the request says
	held     []string          // the fields with which a request continues a history that the provider holds

	// The paths of what the model said, in a whole response and in an event of a stream.
	said, saying string
}

var protocols = []*protocol{{
	API: anthropic.Format{}, provider: "anthropic", list: "messages", held: []string{"thread"},
	hooks: map[string]string{"/v1/messages": "", "/v1/messages/count_tokens": engine.GenerateHook},
	said:  "content.#.text", saying: "delta.text",
}, {
	API: openaichat.Format{}, provider: "openai", list: "messages",
	hooks: map[string]string{"/chat/completions": ""},
	said:  "choices.0.message.content", saying: "choices.0.delta.content",
}, {
	API: responses.Format{}, provider: "openai", list: "input", held: []string{"previous_response_id", "conversation"},
	hooks: map[string]string{"/responses": "", "/responses/input_tokens": engine.GenerateHook, "/responses/compact": engine.CompactionHook},
	said:  `output.#(type=="message")#.content.#.text|@flatten`, saying: `[@this].#(type=="response.output_item.done").item.content.#(type=="output_text")#.text`,
}}

// protocolOf gives nil for a request that holds no conversation.
func protocolOf(r *http.Request) (_ *protocol, hook string) {
	for _, api := range protocols {
		for end, hook := range api.hooks {
			if r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, end) || "/v1"+r.URL.Path == end) {
				return api, hook
			}
		}
	}
	return nil, ""
}

// parse is [wire.ParseAfter]. Responses takes a string for a list of one prompt, and our text may have to go into that list.
func (api *protocol) parse(last wire.Request, data []byte) (_ wire.Request, kept int, _ error) {
	request, kept, err := wire.ParseAfter(last, data, api.list, maxDepth)
	if err != nil && api.list == "input" {
		if prompt := gjson.GetBytes(data, api.list); prompt.Type == gjson.String {
			listed := slices.Concat(data[:prompt.Index], []byte(`[{"role":"user","content":`+prompt.Raw+`}]`), data[prompt.Index+len(prompt.Raw):])
			return wire.ParseAfter(last, listed, api.list, maxDepth)
		}
	}
	return request, kept, err
}

// providerHolds reports whether the request has only a part of its history.
func (api *protocol) providerHolds(request wire.Request, kept int, sameHead bool) bool {
	return !sameHead && slices.ContainsFunc(api.held, func(field string) bool {
		return strings.Contains(request.Head, `"`+field+`"`) && gjson.Get(request.Head, field).Type != gjson.Null
	}) || api.list == "input" && slices.ContainsFunc(request.Messages[kept:], func(item string) bool {
		if len(item) > 200 {
			return false
		}
		kind := gjson.Get(item, "type").Str // which a reference may leave out
		return kind == "item_reference" || kind == "" && gjson.Get(item, "id").Exists() && !gjson.Get(item, "role").Exists()
	})
}

// instructs reports whether text is in the request's tools or instructions, and not merely in what somebody read or said.
func (api *protocol) instructs(request wire.Request, text string) bool {
	inField := func(field string) bool { return strings.Contains(gjson.Get(request.Head, field).Raw, text) }
	return strings.Contains(request.Head, text) && slices.ContainsFunc([]string{"tools", "system", "instructions"}, inField) || slices.ContainsFunc(request.Messages, func(raw string) bool {
		return strings.Contains(raw, text) && api.Decode(raw).Role == conversation.System
	})
}

// Plain words of ours, which no JSON writer escapes.
var (
	recallWords, _, _      = strings.Cut(recall.ToolDescription, ",")
	_, explanationWords, _ = strings.Cut(prune.Explanation[:strings.IndexByte(prune.Explanation, ',')], "] ")
)

// isPruned reports whether our system text is where [wire.API.Offer] puts it.
func (api *protocol) isPruned(request wire.Request) bool {
	if request.Messages = request.Messages[:min(2, len(request.Messages))]; api.provider == "anthropic" {
		request.Messages = nil
	}
	return api.instructs(request, explanationWords)
}

// offersRecall reports whether the model can call our tool or, unless own is set, an application's that stands for it.
func (api *protocol) offersRecall(request wire.Request, own bool) bool {
	return api.instructs(request, recallWords) ||
		!own && (namesRecall(gjson.Get(request.Head, "tools")) || namesRecall(gjson.Parse(request.ListedTools())))
}

// namesRecall looks for the name, except on a tool that takes no id: memory servers often have one.
func namesRecall(tools gjson.Result) bool {
	return slices.ContainsFunc(tools.Array(), func(tool gjson.Result) bool {
		if function := tool.Get("function"); function.IsObject() {
			tool = function
		}
		name, input := tool.Get("name").Str, tool.Get("[input_schema.properties,parameters.properties].0")
		return (name == recall.ToolName || strings.HasSuffix(name, "_"+recall.ToolName)) && (len(input.Map()) == 0 || input.Get("id").Exists()) ||
			namesRecall(tool.Get("tools"))
	})
}

func hasTools(request wire.Request) bool {
	return gjson.Get(request.Head, "tools.0").Exists() || request.ListedTools() != ""
}

// hasStep reports whether the model has spoken. Titles and the like are one message, whatever they are about.
func (api *protocol) hasStep(request wire.Request) bool {
	return api.speaksIn(request.Messages[:len(request.Messages)-1])
}

// speaksIn reports whether any of the messages is the model's.
func (api *protocol) speaksIn(messages []string) bool {
	return slices.ContainsFunc(messages, func(raw string) bool { return api.Decode(raw).Role == conversation.Assistant })
}

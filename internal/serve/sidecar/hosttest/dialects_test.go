// Package hosttest runs one table of behaviours for every host adapter, through the sidecar's protocol.
package hosttest

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

type (
	object = map[string]any
	list   = []any
)

// read is a call of the read tool, with its result.
type read struct {
	id, path, output string
	failed           bool
	image            string // PNG, in base 64
}

// dialect is how one host writes a conversation. Its n is a number that no other message has.
type dialect struct {
	name      string
	opening   []string
	user      func(n int, text string) string
	reply     func(n int, text string) string
	step      func(n int, reads []read) []string
	compact   func(n int, summary string, history []string) []string
	fork      func(message string) string
	usage     func(session string, input int) object
	calls     func(message gjson.Result) []gjson.Result // their ids
	results   func(message gjson.Result) []gjson.Result // the ids of their calls
	isFailure func(message gjson.Result) bool
}

func encode(value any) string {
	data, _ := json.Marshal(value) // maps, lists and scalars cannot fail
	return string(data)
}

func text(content string) object { return object{"type": "text", "text": content} }

func openCodeMessage(n int, role string, content ...any) string {
	return encode(object{"id": fmt.Sprintf("msg_%d", n), "role": role, "content": content})
}

var openCode = dialect{
	name:  "opencode",
	user:  func(n int, said string) string { return openCodeMessage(n, "user", text(said)) },
	reply: func(n int, said string) string { return openCodeMessage(n, "assistant", text(said)) },
	step: func(n int, reads []read) (messages []string) {
		var calls list
		for _, r := range reads {
			result := object{"type": "text", "value": r.output}
			if r.failed {
				result = object{"type": "error", "value": object{"error": object{"type": "tool.execution", "message": r.output}, "content": list{}}}
			} else if r.image != "" {
				result = object{"type": "content", "value": list{text(r.output), object{"type": "file", "mime": "image/png", "uri": "data:image/png;base64," + r.image}}}
			}
			calls = append(calls, object{"type": "tool-call", "id": r.id, "name": "read", "input": object{"path": r.path}})
			messages = append(messages, encode(object{"role": "tool", "content": list{object{"type": "tool-result", "id": r.id, "name": "read", "result": result}}}))
		}
		return append([]string{openCodeMessage(n, "assistant", calls...)}, messages...)
	},
	compact: func(n int, summary string, _ []string) []string {
		return []string{openCodeMessage(n, "user", text("<conversation-checkpoint>\n"+summary+"\n</conversation-checkpoint>"))}
	},
	fork: func(message string) string { return strings.Replace(message, `"id":"msg_`, `"id":"msg_fork_`, 1) },
	usage: func(session string, input int) object {
		return object{"type": "session.step.ended", "data": object{"sessionID": session, "tokens": object{"input": input}}}
	},
	calls:     func(m gjson.Result) []gjson.Result { return m.Get(`content.#(type=="tool-call")#.id`).Array() },
	results:   func(m gjson.Result) []gjson.Result { return m.Get(`content.#(type=="tool-result")#.id`).Array() },
	isFailure: func(m gjson.Result) bool { return m.Get("content.0.result.type").Str == "error" },
}

func piMessage(n int, role string, fields object) string {
	fields["role"], fields["timestamp"] = role, start+int64(n)
	return encode(fields)
}

var piSystem = piMessage(0, "system", object{"content": "", "sections": object{"preamble": "You are a coding assistant."}})

var pi = dialect{
	name:    "pi",
	opening: []string{piSystem},
	user:    func(n int, said string) string { return piMessage(n, "user", object{"content": list{text(said)}}) },
	reply:   func(n int, said string) string { return piMessage(n, "assistant", object{"content": list{text(said)}}) },
	step: func(n int, reads []read) (messages []string) {
		var calls list
		for _, r := range reads {
			content := list{text(r.output)}
			if r.image != "" {
				content = append(content, object{"type": "image", "mimeType": "image/png", "data": r.image})
			}
			calls = append(calls, object{"type": "toolCall", "id": r.id, "name": "read", "arguments": object{"path": r.path}})
			messages = append(messages, piMessage(n, "toolResult", object{"toolCallId": r.id, "toolName": "read", "content": content, "isError": r.failed}))
		}
		return append([]string{piMessage(n, "assistant", object{"content": calls})}, messages...)
	},
	compact: func(n int, summary string, history []string) []string { // Pi keeps the newest messages after its summary
		return []string{piSystem, piMessage(n, "compactionSummary", object{"summary": summary}), history[len(history)-1]}
	},
	fork: func(message string) string { return message },
	usage: func(session string, input int) object {
		return object{"type": "message_end", "data": object{"session": session, "usage": object{"input": input}}}
	},
	calls:     func(m gjson.Result) []gjson.Result { return m.Get(`content.#(type=="toolCall")#.id`).Array() },
	results:   func(m gjson.Result) []gjson.Result { return m.Get("toolCallId").Array() },
	isFailure: func(m gjson.Result) bool { return m.Get("isError").Bool() },
}

// Package opencodetest writes OpenCode's messages, as JSON, for tests.
package opencodetest

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

// Object is a part, or any other JSON object.
type Object = map[string]any

// JSON encodes a value as JavaScript would, with no escapes for HTML.
func JSON(value any) string {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// Message gives a message with no id.
func Message(role string, parts ...Object) string {
	return JSON(Object{"role": role, "content": parts})
}

// User gives what the user wrote.
func User(text string) string { return Message("user", Text(text)) }

// Reply gives the text that ends a turn.
func Reply(text string) string { return Message("assistant", Text(text)) }

// Text gives a text part.
func Text(text string) Object { return Object{"type": "text", "text": text} }

// Call gives a tool-call part.
func Call(id, tool string, input Object) Object {
	return Object{"type": "tool-call", "id": id, "name": tool, "input": input}
}

// Result gives a tool message with one result, of the variant that kind names.
func Result(id, tool, kind string, value any) string {
	return Message("tool", Object{"type": "tool-result", "id": id, "name": tool, "result": Object{"type": kind, "value": value}})
}

// Step gives a call, after any other parts, and its result.
func Step(id, tool string, input Object, output string, before ...Object) []string {
	return []string{Message("assistant", append(before, Call(id, tool, input))...), Result(id, tool, "text", output)}
}

// Read gives a step that reads the nth of many different files of 9 KB.
func Read(n int, before ...Object) []string {
	return Step(fmt.Sprint("call_", n), "read", Object{"path": fmt.Sprintf("notes/%d.txt", n)}, File(n), before...)
}

// File gives the content that Read finds.
func File(n int) string {
	var text strings.Builder
	for line := 0; text.Len() < 9000; line++ {
		fmt.Fprintf(&text, "file %d line %d holds nothing that anybody will need\n", n, line)
	}
	return text.String()
}

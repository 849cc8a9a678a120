// Package format_test checks every format against the same rules.
package format_test

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/aisdk"
	"fast-opencode-compaction/internal/format/anthropic"
	"fast-opencode-compaction/internal/format/openaichat"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/format/responses"
)

type (
	object  = map[string]any
	message = conversation.Message
	part    = conversation.Part
)

// shape writes messages as a format's callers do. A tool message holds one result.
type shape struct {
	name   string
	format conversation.Format
	block  func(part) object
	whole  func(m message, blocks []object) object // nil for {role, content}
	mark   func(message object)                    // nil where the host adds its marks after our edits
	items  bool                                    // each block but the user's is a message of its own
	joins  bool                                    // a step's results share one message
}

var roles = [...]string{conversation.User: "user", conversation.Assistant: "assistant", conversation.Tool: "tool", conversation.System: "system"}

func (s shape) write(messages []message) (written []object) {
	for i, m := range messages {
		blocks := []object{}
		for _, p := range m.Parts {
			switch p.Kind {
			case conversation.Text:
				blocks = append(blocks, text(p.Text))
			case conversation.Opaque:
				blocks = append(blocks, object{"type": "future"})
			default:
				blocks = append(blocks, s.block(p))
			}
		}
		switch {
		case s.items && m.Role != conversation.User && m.Role != conversation.System:
			for _, block := range blocks {
				written = append(written, asItem(block))
			}
		case s.joins && m.Role == conversation.Tool && messages[i-1].Role == conversation.Tool:
			last := written[len(written)-1]
			last["content"] = append(last["content"].([]object), blocks...)
		case s.whole != nil:
			written = append(written, s.whole(m, blocks))
		default:
			written = append(written, object{"role": roles[m.Role], "content": blocks})
		}
	}
	return written
}

func asItem(block object) object {
	switch block["type"] {
	case "text":
		return object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": block["text"]}}}
	case "future":
		return object{"type": "future_call"}
	}
	return block
}

func encode(messages []object) (raw []string) {
	for _, m := range messages {
		raw = append(raw, opencodetest.JSON(m))
	}
	return raw
}

func text(content string) object { return object{"type": "text", "text": content} }

// content gives a result's text, as a string unless it has files.
func content(p part, file func(mime, data string) object) any {
	if len(p.Files) == 0 {
		return p.Text
	}
	blocks := []object{text(p.Text)}
	for _, f := range p.Files {
		_, data, _ := strings.Cut(f.URI, ",")
		blocks = append(blocks, file(f.Mime, data))
	}
	return blocks
}

// lastBlock turns a message's string into a block, as callers must in order to mark it.
func lastBlock(m object) object {
	if given, ok := m["content"].(string); ok {
		m["content"] = []object{text(given)}
	}
	blocks := m["content"].([]object)
	return blocks[len(blocks)-1]
}

func markBlock(m object) { lastBlock(m)["cache_control"] = object{"type": "ephemeral"} }

// plain gives a lone text as a string.
func plain(blocks []object) any {
	if len(blocks) == 1 && blocks[0]["type"] == "text" {
		return blocks[0]["text"]
	}
	return blocks
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

var shapes = []shape{{
	name: "opencode", format: opencode.Host{},
	block: func(p part) object {
		switch p.Kind {
		case conversation.Reasoning:
			return object{"type": "reasoning", "text": p.Text, "providerMetadata": object{"anthropic": object{"signature": "x"}}}
		case conversation.ToolCall:
			return object{"type": "tool-call", "id": p.CallID, "name": p.Tool, "input": json.RawMessage(p.Text)}
		}
		value := content(p, func(mime, data string) object {
			return object{"type": "file", "mime": mime, "uri": "data:" + mime + ";base64," + data}
		})
		result := object{"type": choose(len(p.Files) > 0, "content", "text"), "value": value}
		if p.Failed {
			result = object{"type": "error", "value": object{"error": object{"message": p.Text}}}
		}
		return object{"type": "tool-result", "id": p.CallID, "result": result}
	},
}, {
	name: "pi", format: pi.Host{},
	block: func(p part) object {
		switch p.Kind {
		case conversation.Reasoning:
			return object{"type": "thinking", "thinking": p.Text, "thinkingSignature": "x"}
		case conversation.ToolCall:
			return object{"type": "toolCall", "id": p.CallID, "name": p.Tool, "arguments": json.RawMessage(p.Text)}
		}
		return object{"role": "toolResult", "toolCallId": p.CallID, "isError": p.Failed,
			"content": content(p, func(mime, data string) object { return object{"type": "image", "mimeType": mime, "data": data} })}
	},
	whole: func(m message, blocks []object) object {
		if m.Role == conversation.Tool {
			return blocks[0]
		}
		return object{"role": roles[m.Role], "content": blocks, "api": "anthropic-messages"}
	},
}, {
	name: "anthropic", format: anthropic.Format{}, mark: markBlock, joins: true,
	block: func(p part) object {
		switch p.Kind {
		case conversation.Reasoning:
			return object{"type": "thinking", "thinking": p.Text, "signature": "x"}
		case conversation.ToolCall:
			return object{"type": "tool_use", "id": p.CallID, "name": p.Tool, "input": json.RawMessage(p.Text)}
		}
		return object{"type": "tool_result", "tool_use_id": p.CallID, "is_error": p.Failed, "content": content(p, func(mime, data string) object {
			return object{"type": "image", "source": object{"type": "base64", "media_type": mime, "data": data}}
		})}
	},
	whole: func(m message, blocks []object) object {
		return object{"role": choose(m.Role == conversation.Tool, "user", roles[m.Role]), "content": plain(blocks)}
	},
}, {
	name: "openai-chat", format: openaichat.Format{}, mark: markBlock,
	block: func(p part) object {
		switch p.Kind {
		case conversation.Reasoning:
			return object{"type": "reasoning.text", "text": p.Text, "signature": "x"}
		case conversation.ToolCall:
			return object{"type": "function", "id": p.CallID, "function": object{"name": p.Tool, "arguments": p.Text}}
		}
		return object{"role": "tool", "tool_call_id": p.CallID, "content": content(p, func(mime, data string) object {
			return object{"type": "image_url", "image_url": object{"url": "data:" + mime + ";base64," + data}}
		})}
	},
	whole: func(m message, blocks []object) object {
		if m.Role == conversation.Tool {
			return blocks[0]
		}
		written := object{"role": roles[m.Role]}
		for field, kind := range map[string]string{"reasoning_details": "reasoning.text", "tool_calls": "function"} {
			if own := slices.DeleteFunc(slices.Clone(blocks), func(b object) bool { return b["type"] != kind }); len(own) > 0 {
				written[field], blocks = own, slices.DeleteFunc(blocks, func(b object) bool { return b["type"] == kind })
			}
		}
		written["content"] = choose(len(blocks) > 0, plain(blocks), nil)
		return written
	},
}, {
	name: "responses", format: responses.Format{}, items: true,
	mark: func(m object) {
		key := choose(m["role"] == nil, "output", "content")
		if given, ok := m[key].(string); ok {
			m[key] = []object{{"type": "input_text", "text": given}}
		}
		blocks := m[key].([]object)
		blocks[len(blocks)-1]["prompt_cache_breakpoint"] = object{"mode": "ephemeral"}
	},
	block: func(p part) object {
		switch {
		case p.Kind == conversation.Reasoning:
			return object{"type": "reasoning", "summary": []object{{"type": "summary_text", "text": p.Text}}, "encrypted_content": "x"}
		case p.Kind == conversation.ToolCall:
			return object{"type": "function_call", "call_id": p.CallID, "name": p.Tool, "arguments": p.Text}
		}
		output := content(p, func(mime, data string) object {
			return object{"type": "input_image", "image_url": "data:" + mime + ";base64," + data}
		})
		if blocks, ok := output.([]object); ok {
			blocks[0]["type"] = "input_text"
		}
		return object{"type": "function_call_output", "call_id": p.CallID, "output": output}
	},
	whole: func(m message, blocks []object) object {
		return object{"role": roles[m.Role], "content": plain(blocks)}
	},
}, {
	name: "ai-sdk", format: aisdk.Format{}, joins: true,
	mark: func(m object) {
		m["providerOptions"] = object{"anthropic": object{"cacheControl": object{"type": "ephemeral"}}}
	},
	block: func(p part) object {
		switch p.Kind {
		case conversation.Reasoning:
			return object{"type": "reasoning", "text": p.Text, "providerOptions": object{"anthropic": object{"signature": "x"}}}
		case conversation.ToolCall:
			return object{"type": "tool-call", "toolCallId": p.CallID, "toolName": p.Tool, "input": json.RawMessage(p.Text)}
		}
		output := object{"type": choose(p.Failed, "error-text", choose(len(p.Files) > 0, "content", "text")), "value": content(p, func(mime, data string) object {
			return object{"type": "file", "mediaType": mime, "data": object{"type": "data", "data": data}}
		})}
		if !p.Failed && strings.HasPrefix(p.Text, `{"lines":`) && len(p.Files) == 0 && gjson.Valid(p.Text) {
			output = object{"type": "json", "value": json.RawMessage(p.Text)}
		}
		return object{"type": "tool-result", "toolCallId": p.CallID, "output": output}
	},
}}

// asCached gives a message as a provider's cache sees it: without marks, and with a lone text block as a string.
func asCached(raw string) string {
	var normal func(any) any
	normal = func(value any) any {
		switch v := value.(type) {
		case object:
			if options, ok := v["providerOptions"]; ok && strings.Contains(opencodetest.JSON(options), "cacheControl") {
				delete(v, "providerOptions")
			}
			delete(v, "cache_control")
			delete(v, "prompt_cache_breakpoint")
			for key := range v {
				v[key] = normal(v[key])
			}
		case []any:
			for i := range v {
				v[i] = normal(v[i])
			}
			if len(v) == 1 && (v[0].(object)["type"] == "text" || v[0].(object)["type"] == "input_text") {
				return v[0].(object)["text"]
			}
		}
		return value
	}
	return opencodetest.JSON(normal(gjson.Parse(raw).Value()))
}

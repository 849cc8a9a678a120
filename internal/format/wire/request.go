package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// Request is a whole request in JSON, cut around its list of messages.
type Request struct {
	Messages []string
	Head     string // the request with that list empty

	list   string   // its key
	at     int      // where in Head its items go
	spaced []string // the messages with the white space around them
}

// What JavaScript writes and reads is accepted, lone surrogates included.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Compact gives JSON without its white space.
func Compact(data []byte) ([]byte, error) {
	value := jsontext.Value(data)
	if err := value.Compact(lenient...); err != nil {
		return nil, notJSON(err)
	}
	return value, nil
}

// ParseRequest checks a request and cuts it around the array under the key list, in one pass. The request keeps data, which
// must not change afterwards.
func ParseRequest(data []byte, list string, maxDepth int) (Request, error) {
	r := Request{list: list}
	var key string
	var start, end int
	text, decoder := unsafe.String(unsafe.SliceData(data), len(data)), jsontext.NewDecoder(bytes.NewBuffer(data), lenient...)
	for decoder.InputOffset() == 0 || decoder.StackDepth() > 0 {
		above := decoder.StackDepth()
		token, err := decoder.ReadToken()
		if err != nil {
			return Request{}, notJSON(err)
		}
		depth, to := decoder.StackDepth(), int(decoder.InputOffset())
		inList := r.at > 0 && end == 0
		switch kind, items := decoder.StackIndex(min(depth, 1)); {
		case depth > maxDepth:
			return Request{}, fmt.Errorf("the request is nested more than %d levels deep", maxDepth)
		case above == 1 && depth == 1 && kind == '{' && items%2 == 1:
			if key = token.String(); key == list && r.at > 0 {
				return Request{}, fmt.Errorf("the request has %q twice", list)
			}
		case above == 1 && key == list && token.Kind() == '[':
			r.at, start = to, to
		case inList && depth == 1:
			end = start - min(1, len(r.Messages))
		case inList && above == 2 && token.Kind() != '{':
			return Request{}, fmt.Errorf("message %d is not an object", len(r.Messages))
		case inList && depth == 2:
			to = len(text) - len(strings.TrimLeft(text[to:], space))
			r.spaced, r.Messages = append(r.spaced, text[start:to]), append(r.Messages, strings.Trim(text[start:to], space))
			start = to + len(",")
		}
	}
	switch {
	case strings.Trim(text[decoder.InputOffset():], space) != "":
		return Request{}, errors.New("there is more after the request's end")
	case r.at == 0:
		return Request{}, fmt.Errorf("the request has no %q array", list)
	}
	r.Head = text[:r.at] + text[end:]
	return r, nil
}

const space = " \t\r\n"

func notJSON(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("the request is empty")
	}
	return fmt.Errorf("the request is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
}

// Model gives the id of the model that the request names.
func (r Request) Model() string { return gjson.Get(r.Head, "model").Str }

// Overhead counts the bytes of what the model reads besides the messages.
func (r Request) Overhead() (size int) {
	for _, field := range gjson.GetMany(r.Head, "system", "instructions", "tools") {
		size += len(field.Raw)
	}
	return size + len(r.ListedTools())
}

// ListedTools gives the tools that a request of Responses has in its first item, or "".
func (r Request) ListedTools() string {
	if len(r.Messages) == 0 || gjson.Get(r.Messages[0], "type").Str != "additional_tools" {
		return ""
	}
	return gjson.Get(r.Messages[0], "tools").Raw
}

// CacheSeconds gives the lifetime that the last cache mark outside the messages asks for, or 0. A mark on a message counts for
// more: see [conversation.Conversation.CacheSeconds].
func (r Request) CacheSeconds() int {
	var last conversation.CacheMark
	head := gjson.Parse(r.Head)
	for _, holder := range append(append(head.Get("tools").Array(), head.Get("system").Array()...), head) {
		last = Read(holder).markOr(last)
	}
	return last.Seconds()
}

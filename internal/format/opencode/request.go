package opencode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"fast-opencode-compaction/internal/conversation"
)

// Request is a whole request in JSON, cut around its messages.
type Request struct {
	Session  string
	Messages []string

	before, after string
}

// What JavaScript writes and reads is accepted, lone surrogates included.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// ParseRequest checks and cuts a request in one pass. The request keeps data, which must not change afterwards.
func ParseRequest(data []byte, maxDepth int) (Request, error) {
	value := jsontext.Value(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	if bytes.IndexByte(value, '\n') >= 0 { // indentation must not change the ids of calls
		if err := value.Compact(lenient...); err != nil {
			return Request{}, notJSON(err)
		}
	}
	var r Request
	var key string
	var start int64
	text, decoder := unsafe.String(unsafe.SliceData(value), len(value)), jsontext.NewDecoder(bytes.NewBuffer(value), lenient...)
	for decoder.InputOffset() == 0 || decoder.StackDepth() > 0 {
		from, above := decoder.InputOffset(), decoder.StackDepth()
		token, err := decoder.ReadToken()
		if err != nil {
			return Request{}, notJSON(err)
		}
		depth, to := decoder.StackDepth(), decoder.InputOffset()
		inList := r.before != "" && r.after == ""
		switch kind, items := decoder.StackIndex(min(depth, 1)); {
		case depth > maxDepth:
			return Request{}, fmt.Errorf("the request is nested more than %d levels deep", maxDepth)
		case above == 1 && depth == 1 && kind == '{' && items%2 == 1:
			key = token.String()
		case above == 1 && key == "sessionID" && token.Kind() == '"':
			r.Session = token.String()
		case above == 1 && key == "messages" && token.Kind() == '[' && r.before == "":
			r.before = text[:to]
		case inList && depth == 1:
			r.after = text[to-1:]
		case inList && above == 2 && token.Kind() != '{':
			return Request{}, fmt.Errorf("message %d is not an object", len(r.Messages))
		case inList && above == 2:
			start = from
		case inList && depth == 2:
			r.Messages = append(r.Messages, strings.TrimLeft(text[start:to], ", \t\r"))
		}
	}
	switch {
	case int(decoder.InputOffset()) < len(text):
		return Request{}, errors.New("there is more after the request's end")
	case r.before == "":
		return Request{}, errors.New(`the request has no "messages" array`)
	}
	return r, nil
}

func notJSON(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("the request is empty")
	}
	return fmt.Errorf("the request is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
}

// Patched gives the request with the patches applied, on one line.
func (r Request) Patched(patches []conversation.Patch) (string, error) {
	messages, err := conversation.Apply(r.Messages, patches)
	return r.before + strings.Join(messages, ",") + r.after + "\n", err
}

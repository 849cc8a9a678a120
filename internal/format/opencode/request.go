package opencode

import (
	"bytes"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
)

// Request is a whole request, as a file holds it.
type Request struct {
	wire.Request
	Session string
}

// ParseRequest checks and cuts a request. The request keeps data, which must not change afterwards.
func ParseRequest(data []byte, maxDepth int) (_ Request, err error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if bytes.IndexByte(data, '\n') >= 0 { // indentation must not change the ids of calls
		if data, err = wire.Compact(data); err != nil {
			return Request{}, err
		}
	}
	request, err := wire.ParseRequest(data, "messages", maxDepth)
	return Request{request, gjson.Get(request.Head, "sessionID").Str}, err
}

// Patched gives the request with the patches applied, on one line.
func (r Request) Patched(patches []conversation.Patch) (string, error) {
	text, err := r.Request.Patched(patches)
	return text + "\n", err
}

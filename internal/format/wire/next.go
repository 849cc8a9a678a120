package wire

import (
	"slices"
	"strings"
	"unsafe"

	"fast-opencode-compaction/internal/conversation"
)

// Shared counts the messages with which data begins as r does, and gives the offset that follows them. It is a comparison of
// bytes, so it counts none if the fields before the messages differ, and never the last message of data.
func (r Request) Shared(data []byte) (count, end int) {
	rest, ok := strings.CutPrefix(unsafe.String(unsafe.SliceData(data), len(data)), r.Head[:r.at])
	for ; ok && count < len(r.spaced); count++ {
		size := len(r.spaced[count])
		if len(rest) <= size || rest[size] != ',' || rest[:size] != r.spaced[count] || strings.HasPrefix(strings.TrimLeft(rest[size+1:], space), "]") {
			break
		}
		rest = rest[size+1:]
	}
	return count, len(data) - len(rest)
}

// ParseAfter is ParseRequest for a request that probably extends last, which may be zero. It reads only what is new, and counts
// the first messages that are as they were. The request keeps nothing of data, and each message has memory of its own, so
// that a long conversation does not hold on to every body that it has had.
func ParseAfter(last Request, data []byte, list string, maxDepth int) (r Request, kept int, err error) {
	kept, end := last.Shared(data)
	if last.list != list || kept == 0 {
		kept = 0
		r, err = ParseRequest(data, list, maxDepth)
	} else {
		r, err = last.parseRest(data, end, maxDepth)
	}
	if err != nil {
		return Request{}, 0, err
	}
	r.spaced, r.Messages = slices.Concat(last.spaced[:kept], r.spaced), slices.Concat(last.Messages[:kept], r.Messages)
	for i := kept; i < len(r.spaced); i++ {
		if i >= len(last.spaced) || r.spaced[i] != last.spaced[i] {
			r.spaced[i] = strings.Clone(r.spaced[i])
		} else if r.spaced[i] = last.spaced[i]; i == kept {
			kept++
		}
		r.Messages[i] = strings.Trim(r.spaced[i], space)
	}
	return r, kept, nil
}

// parseRest reads data, which begins as r does, without the messages before end. It skips the fields around them if it can.
func (r Request) parseRest(data []byte, end, maxDepth int) (Request, error) {
	if items, same := strings.CutSuffix(unsafe.String(&data[0], len(data))[end:], r.Head[r.at:]); same {
		bare := `{"` + r.list + `":[`
		if rest, err := ParseRequest([]byte(bare+items+"]}"), r.list, maxDepth); err == nil && rest.Head == bare+"]}" {
			rest.Head, rest.at = r.Head, r.at
			return rest, nil
		}
	}
	return ParseRequest(slices.Concat(data[:r.at], data[end:]), r.list, maxDepth)
}

// Restored gives the request with last's bytes for each message that a patch of last's rewrites. They differ only in cache
// marks, but a client changes a message's shape in order to mark it.
func (r Request) Restored(last Request, patches []conversation.Patch) Request {
	r.spaced = slices.Clone(r.spaced)
	for _, patch := range patches {
		if patch.Path != nil {
			r.spaced[patch.Message] = last.spaced[patch.Message]
		}
	}
	return r
}

package wire

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// Patched gives the request with the patches applied. Every other byte stays.
func (r Request) Patched(patches []conversation.Patch) (string, error) {
	outgoing, err := r.Patch(patches, Outgoing{}, 0)
	return strings.Join(outgoing.Pieces(), ""), err
}

// Outgoing is a request with patches applied. It shares the request's memory.
type Outgoing struct {
	request      Request
	outer, inner []conversation.Patch // those outside the messages, and the others

	head     string
	at       int      // where in head the messages go
	messages []string // in place of the request's first
	end      int      // how many those stand for
}

// Patch applies patches, and takes from last what is the same there. The request has the first kept messages of last's.
func (r Request) Patch(patches []conversation.Patch, last Outgoing, kept int) (o Outgoing, err error) {
	split := 0
	for split < len(patches) && patches[split].Message == Outside {
		split++
	}
	o = last
	o.request, o.outer, o.inner = r, patches[:split], patches[split:]
	if r.Head != last.request.Head || !reflect.DeepEqual(o.outer, last.outer) {
		o.head, o.at = r.Head, r.at
		for _, patch := range o.outer {
			if o.head, err = patch.Rewrite(o.head); err != nil {
				return Outgoing{}, err
			}
			o.at = gjson.Get(o.head, r.list).Index + len("[")
		}
	}
	if kept <= last.end || !reflect.DeepEqual(o.inner, last.inner) {
		o.end = 0
		for _, patch := range o.inner {
			o.end = min(max(o.end, patch.Message+1), len(r.spaced))
		}
		o.messages, err = conversation.Apply(r.spaced[:o.end], o.inner)
	}
	return o, err
}

// Pieces gives the texts that make up the body, one after another.
func (o Outgoing) Pieces() []string {
	messages := slices.Concat(o.messages, o.request.spaced[o.end:])
	pieces := append(make([]string, 0, 2*len(messages)+2), o.head[:o.at])
	for i, message := range messages {
		if i > 0 {
			pieces = append(pieces, ",")
		}
		pieces = append(pieces, message)
	}
	return append(pieces, o.head[o.at:])
}

package keeper

import (
	"cmp"
	"reflect"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/prune"
)

// Exchange is a request in a provider's own shape, to which no host adds our text and tools, and the keeper's answer.
// It is kept for the next request, which then needs only what has changed.
type Exchange struct {
	api      wire.API
	head     wire.Request
	system   string
	tools    []wire.Tool
	model    prune.Model // as far as the head says
	overhead int
	own      string // the conversation's system text

	Revision string
	Offer    []conversation.Patch // add our text and tools
	Patches  []conversation.Patch // prune
}

// WithHead gives the exchange for a request whose fields around the messages are new. System and tools are what we add.
func (x Exchange) WithHead(api wire.API, provider string, head wire.Request, system string, tools []wire.Tool) Exchange {
	x.api, x.head, x.system, x.tools, x.Offer = api, head, system, tools, nil
	x.model, x.overhead = prune.Model{Provider: provider, ID: head.Model(), CacheSeconds: head.CacheSeconds()}, head.Overhead()+len(system)
	for _, t := range tools {
		x.overhead += len(t.Description) + len(t.Input)
	}
	return x
}

// Offered gives the exchange with its Offer, which it works out only after a change.
func (x Exchange) Offered() Exchange {
	if x.Offer == nil {
		x.Offer = append([]conversation.Patch{}, x.api.Offer(x.head, strings.TrimSpace(x.system+"\n\n"+x.own), x.tools)...)
	}
	return x
}

// describe completes a request with what its head says.
func (x Exchange) describe(r Request) Request {
	model := &r.Model
	model.Provider, model.ID = cmp.Or(model.Provider, x.model.Provider), cmp.Or(model.ID, x.model.ID)
	model.CacheSeconds = cmp.Or(x.model.CacheSeconds, model.CacheSeconds)
	r.Format, r.Overhead = x.api, x.overhead
	return r
}

// Prepare is Request for an exchange. The one that it gives has no Offer if that has to be worked out again.
func (k *Keeper) Prepare(x Exchange, r Request, messages []conversation.Message) (Exchange, Reply) {
	reply := k.Request(x.describe(r), messages)
	if reply.Resend {
		return x, reply
	}
	if x.Revision != "" && reflect.DeepEqual(reply.Patches, x.Patches) { // as when a cache mark has moved
		reply.Patches = nil
	} else if reply.Patches != nil {
		x.Patches = reply.Patches
	}
	if x.Revision = reply.Revision; reply.OwnSystem != x.own {
		x.own, x.Offer = reply.OwnSystem, nil
	}
	return x, reply
}

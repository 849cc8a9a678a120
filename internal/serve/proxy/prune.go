package proxy

import (
	"slices"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
)

// maxDepth is as deep as the JSON library reads.
const maxDepth = 10_000

// Why a conversation goes on unpruned.
const (
	noRecall      = "A conversation is passed on unpruned, since its model is not offered the recall tool and could not get back what left."
	providerHolds = "A conversation is passed on unpruned, since the provider holds its history and the requests have only what is new."
	unreadable    = "A request is passed on unpruned, since its Content-Encoding is damaged, or is neither gzip nor zstd."
)

// turn is a request on its way.
type turn struct {
	sender
	request  wire.Request
	outgoing wire.Outgoing
	history  *history // with this request, if the keeper has answered it; nil if not
}

// plan decides how to send a request. It gives nil for one that goes as it came.
func (p *Proxy) plan(s sender, b body) *turn {
	if b.plain == nil {
		p.tell(unreadable)
		return nil
	}
	last := p.histories.get(s.protocol, s.session)
	if s.unnamed {
		last = p.histories.closest(s.protocol, b.plain.Bytes())
	}
	request, kept, err := wire.ParseAfter(last.request, b.plain.Bytes(), s.list, maxDepth)
	if err != nil || len(request.Messages) == 0 { // the provider will say what is wrong
		return nil
	}
	if s.host == transcript.ClaudeCode && s.hook == engine.StepHook && claudecode.AsksForSummary(request.Messages[len(request.Messages)-1]) {
		s.hook = engine.CompactionHook
	}
	same := kept > 1 && request.Head == last.request.Head
	switch {
	case !p.keeper.Options.Enabled:
		return nil
	case s.providerHolds(request, kept, same):
		p.tell(providerHolds)
		return nil
	case kept <= 1 && s.isPruned(request): // the plugin, the SDK or another proxy has pruned it
		return nil
	}
	s.recalls = same && last.recalls || s.offersRecall(request, p.OwnRecall)

	served := last.session != ""
	if s.unnamed && (!served || !last.extendedBy(request, kept)) {
		if !s.recalls && !s.hasStep(request) {
			return nil
		}
		var session string
		if ok, _ := p.patiently(func() { session, served = p.keeper.Recognize(conversation.DecodeAll(s.format, request.Messages)) }); !ok {
			return p.repeat(s, last, request)
		}
		if s.session = session; served || s.hook == engine.StepHook && s.recalls {
			last, kept = p.histories.get(s.protocol, session), 0
		} else {
			served = kept > 0 && s.hook != engine.StepHook
		}
	} else if s.unnamed {
		s.session = last.session
	}

	switch {
	case s.hook == engine.StepHook && s.recalls:
	case !s.hasStep(request) && !(s.recalls && last.session != ""): // a title, or a classifier
		return nil
	case !served && (s.unnamed || !p.keeper.Served(s.session)):
		if s.hook == engine.StepHook {
			p.tell(noRecall)
		}
		return nil
	case last.session == "":
		if s.hook == engine.StepHook && !hasTools(request) {
			s.hook = engine.GenerateHook
		}
	case s.hook == engine.GenerateHook || !last.extendedBy(request, kept): // the keeper would take it for an undo
		return p.repeat(s, last, request)
	}
	return p.prune(s, last, request, kept)
}

// prune has the keeper answer a request, which has the first kept messages of last's.
func (p *Proxy) prune(s sender, last *history, request wire.Request, kept int) *turn {
	if last.busy() {
		return p.repeat(s, last, request)
	}
	next := &history{sender: s, request: request, exchange: last.exchange, model: last.model}
	ok, ended := p.patiently(func() { p.answer(next, last, kept) })
	if !ok {
		failed := *last
		failed.sender, failed.missed, failed.stuck = s, true, ended
		p.histories.put(&failed)
		p.tell("A request could not be planned in time, so it went with the conversation's last edits.")
		return p.repeat(s, last, request)
	}
	p.histories.put(next)
	return &turn{s, request, next.outgoing, next}
}

// answer completes h.
func (p *Proxy) answer(h, last *history, kept int) {
	request := h.request
	if kept == 0 || request.Head != last.request.Head || h.subscription != last.subscription {
		h.exchange, h.model = p.withHead(h.exchange, h.sender, request), h.modelOf(request.Model(), p.Window)
	}
	ask := keeper.Request{
		Session: h.session, Host: h.host, Parent: h.parent, Unnamed: h.unnamed, Hook: h.hook, Now: time.Now().UnixMilli(), Model: h.model,
		Revision: last.exchange.Revision, Missed: last.missed, Ephemeral: p.Ephemeral,
	}
	if !h.recalls && h.hook == engine.StepHook {
		ask.Withheld = []string{recall.ToolName}
	}
	for _, ask.Keep = range []int{kept, 0} {
		messages := conversation.DecodeAll(h.format, request.Messages[ask.Keep:])
		if end := len(messages) - 1; h.hook == engine.CompactionHook && end >= 0 && messages[end].IsPrompt() { // it asks for the summary
			messages[end].Synthetic = true
		}
		var reply keeper.Reply
		if h.exchange, reply = p.prepare(h.exchange, ask, messages); !reply.Resend {
			break
		}
	}
	h.exchange = h.exchange.Offered()
	var err error
	if h.outgoing, err = request.Patch(slices.Concat(h.exchange.Offer, h.exchange.Patches), last.outgoing, kept); err != nil {
		panic(err) // the patches are for this very request
	}
	for _, raw := range request.Messages {
		h.size += len(raw)
	}
	h.size += 2 * len(request.Head)
}

func (p *Proxy) withHead(x keeper.Exchange, s sender, request wire.Request) keeper.Exchange {
	system := prune.Explanation
	if p.keeper.Options.DryRun {
		system = ""
	}
	return x.WithHead(s.format, s.provider, request, system, nil)
}

// repeat applies those of last's edits whose messages the request still has, without the keeper.
func (p *Proxy) repeat(s sender, last *history, request wire.Request) *turn {
	lacking := make([]int, len(last.request.Messages)+1) // how many of the messages before each index
	for i := range last.request.Messages {
		if lacking[i+1] = lacking[i]; !last.shares(request, i) {
			lacking[i+1]++
		}
	}
	edits := slices.DeleteFunc(slices.Clone(last.exchange.Patches), func(patch conversation.Patch) bool {
		return lacking[patch.Needs[1]+1] != lacking[patch.Needs[0]]
	})
	request = request.Restored(last.request, edits)
	outgoing, err := request.Patch(slices.Concat(p.withHead(last.exchange, s, request).Offered().Offer, edits), wire.Outgoing{}, 0)
	if err != nil {
		outgoing, _ = request.Patch(nil, wire.Outgoing{}, 0)
	}
	return &turn{sender: s, request: request, outgoing: outgoing}
}

package proxy

import (
	"cmp"
	"slices"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
)

// maxDepth is as deep as the JSON library reads.
const maxDepth = 10_000

// Why a conversation goes on unpruned.
const (
	noRecall      = "A conversation is passed on unpruned from here on, since its model is not offered the recall tool and could not get back what left."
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

	step := s.hook == engine.StepHook
	switch {
	case s.recalls:
	case s.hasStep(request):
		if step { // it gets the edits that it has had, and no others
			s.hook = engine.GenerateHook
		}
	// Claude Code can begin before it has connected to our tools. Nothing is pruned yet, and our text must be there from the start.
	case !(step && s.main && p.OwnRecall):
		return nil // a title, a classifier, or a conversation that is yet to be worth a notice
	}

	session, served := last.session, last.session != ""
	if !served && (s.unnamed || s.hook != engine.StepHook) || s.unnamed && !last.extendedBy(request, kept) {
		found, ok := p.lookUp(s, request)
		switch {
		case !ok || !found.served && s.hook != engine.StepHook && kept > 0:
			return p.repeat(s, last, request)
		case found.session != session:
			last, kept = p.histories.get(s.protocol, found.session), 0
		}
		session, served = found.session, found.served
	}
	s.session = cmp.Or(session, s.session)

	if step && s.hook != engine.StepHook && (!served || hasTools(request)) {
		p.tell(noRecall)
	}
	switch {
	case s.hook == engine.StepHook:
	case !served:
		return nil
	case last.session == "" && !s.hasStep(request): // a count of some other text
		return nil
	case last.session != "" && (s.hook == engine.GenerateHook || !last.extendedBy(request, kept)): // the keeper would take it for an undo
		return p.repeat(s, last, request)
	}
	return p.prune(s, last, request, kept)
}

type lookedUp struct {
	session string
	served  bool // it has had a request through the keeper
}

// lookUp asks the keeper about a conversation whose last request is not at hand, and reports whether it answered.
func (p *Proxy) lookUp(s sender, request wire.Request) (lookedUp, bool) {
	found := lookedUp{session: s.session}
	ok, _ := p.patiently(func() {
		if s.unnamed {
			found.session, found.served = p.keeper.Recognize(conversation.DecodeAll(s.format, request.Messages))
		} else {
			found.served = p.keeper.Served(s.session)
		}
	})
	if !ok {
		return lookedUp{}, false
	}
	return found, true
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
	if last.session != "" && h.recalls && !last.recalls { // the reasoning so far was written without our tools
		ask.Missed = true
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

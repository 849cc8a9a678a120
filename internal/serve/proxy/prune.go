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
)

// maxDepth is as deep as the JSON library reads.
const maxDepth = 10_000

// Why a conversation goes on unpruned.
const (
	noRecall      = "A conversation is passed on unpruned from here on, since its model is not offered the recall tool and could not get back what left."
	providerHolds = "A conversation is passed on unpruned, since the provider holds its history and the requests have only what is new."
	unplanned     = "A request could not be planned in time, so it went with the conversation's last edits."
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
func (p *Proxy) plan(from sender, data []byte) *turn {
	s, last := from, p.histories.get(from.protocol, from.session)
	if s.unnamed {
		last = p.histories.closest(s.protocol, data)
	}
	request, kept, err := s.parse(last.request, data)
	if err != nil || len(request.Messages) == 0 { // the provider will say what is wrong
		return nil
	}
	stranded, concerns := p.classify(&s, last, request, kept)
	if !concerns {
		return nil
	}

	served := last.session != ""
	if s.unnamed && !(served && last.extendedBy(request, kept)) || !served && s.hook != engine.StepHook {
		found, ok := p.lookUp(s, request)
		switch aside := s.hook != engine.StepHook && !(stranded && hasTools(request)); {
		case !ok || !found.served && aside && kept > 0: // such as a summary of all but the newest step
			return p.repeat(s, last, request)
		case s.unnamed && !found.served && last.amendedBy(request, kept):
			found = lookedUp{last.session, true}
		case found.session != last.session:
			last, kept = p.histories.get(s.protocol, found.session), 0
		}
		s.session, served = found.session, found.served
	} else if served {
		s.session = last.session
	}

	if stranded && (!served || hasTools(request)) {
		p.tell(noRecall)
	}
	switch {
	case s.hook == engine.StepHook:
	case !served && !s.recalls:
		return nil
	case s.hook == engine.GenerateHook, !served, !s.hasStep(request), !last.extendedBy(request, kept): // the keeper would take it for an undo
		last = p.orStored(s, last, request)
		t := p.repeat(s, last, request)
		if t != nil && stranded && hasTools(request) {
			p.histories.put(last.missedBy(s, last.stuck))
		}
		return t
	}
	if s.unnamed { // two that were one until now may both be here, and only the first goes on with it
		release, current := p.histories.claim(s, last)
		if !current {
			return p.plan(from, data)
		}
		defer release()
	}
	return p.prune(s, last, request, kept)
}

// classify completes the sender by its body, and reports whether the request concerns us. A stranded one is a step whose model
// could not get back what left. It gets the edits that it has had, and no others.
func (p *Proxy) classify(s *sender, last *history, request wire.Request, kept int) (stranded, concerns bool) {
	if s.host == transcript.ClaudeCode && s.hook == engine.StepHook && claudecode.AsksForSummary(request.Messages[len(request.Messages)-1]) {
		s.hook = engine.CompactionHook
	}
	same := kept > 1 && request.Head == last.request.Head
	switch {
	case s.providerHolds(request, kept, same):
		p.tell(providerHolds)
		return false, false
	case kept <= 1 && s.isPruned(request): // the plugin, the SDK or another proxy has pruned it
		return false, false
	}
	s.recalls = same && last.recalls || s.offersRecall(request, p.OwnRecall)
	if !s.recalls && !s.hasStep(request) { // a title, a classifier, or a conversation that is yet to be worth a notice
		return false, p.awaitsTools(*s)
	}
	if s.hook == engine.StepHook && (!s.recalls || !s.unnamed && !s.labelled && last.interruptedBy(request)) {
		s.hook, stranded = engine.GenerateHook, !s.recalls
	}
	return stranded, true
}

// awaitsTools reports a step of Claude Code's, which can begin before it has connected to our tools. Our text must be there from
// the start all the same.
func (p *Proxy) awaitsTools(s sender) bool { return s.main && p.OwnRecall }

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
		p.tell(unplanned)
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
		failed := p.orStored(s, last, request).missedBy(s, ended)
		p.histories.put(failed)
		p.tell(unplanned)
		return p.repeat(s, failed, request)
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
	ask := p.ask(h.sender, h.model)
	ask.Revision = last.exchange.Revision
	ask.Missed = last.missed || last.session != "" && h.recalls && !last.recalls // the reasoning so far was written without our tools
	for _, ask.Keep = range []int{kept, 0} {
		var reply keeper.Reply
		if h.exchange, reply = p.prepare(h.exchange, ask, h.decode(request.Messages[ask.Keep:])); !reply.Resend {
			break
		}
	}
	h.exchange = h.exchange.Offered()
	var err error
	if h.outgoing, err = request.Patch(slices.Concat(h.exchange.Offer, h.exchange.Patches), last.outgoing, kept); err != nil {
		panic(err) // the patches are for this very request
	}
	h.size = sizeOf(request)
}

func (p *Proxy) ask(s sender, model prune.Model) keeper.Request {
	return keeper.Request{
		Session: s.session, Host: s.host, Parent: s.parent, Unnamed: s.unnamed, Hook: s.hook, Now: time.Now().UnixMilli(), Model: model, Ephemeral: p.Ephemeral,
	}
}

func (p *Proxy) withHead(x keeper.Exchange, s sender, request wire.Request) keeper.Exchange {
	system := prune.Explanation
	if p.keeper.Options.DryRun {
		system = ""
	}
	return x.WithHead(s.format, s.provider, request, system, nil)
}

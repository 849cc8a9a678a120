package web

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// entry is a record of a history, with what pruning made of it.
type entry struct {
	archive.Hit
	action   prune.Action // of a call, or of the text that left with one
	decision *prune.Decision
	by       *prune.Prune   // which made that decision
	prunes   []*prune.Prune // that changed the request right after it
	stub     string         // which replaces its result
	fold     string         // which follows its result or, if it is dropped, stands for it
}

// stretch is the part of a history between two compactions, which is what a request holds. The archive stores records and
// decisions, and no requests, so the page makes messages of the records again and has the planner apply the decisions.
type stretch struct {
	conv    *conversation.Conversation
	records [][]*entry // by message
	calls   []*entry   // by Call.Index
	byKey   map[conversation.Ref]*conversation.Call
	request prune.Request
}

// history is a conversation as its prunes leave it.
type history struct {
	entries   []*entry
	stretches []*stretch
	byName    map[string]place // of the host's messages
}

type place struct{ stretch, message int }

// histories keeps the last history, since the page asks for one record of it with each key press.
type histories struct {
	mu     sync.Mutex
	of     archive.Overview
	prunes int
	last   *history
}

func (h *histories) get(a *archive.Archive, of archive.Overview) (*history, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	prunes, err := a.Prunes(of.Session)
	if err != nil || h.last != nil && h.of == of && h.prunes == len(prunes) {
		return h.last, err
	}
	var entries []*entry
	if err := a.History(of.Session, 0, func(hit archive.Hit) bool { entries = append(entries, &entry{Hit: hit}); return true }); err != nil {
		return nil, err
	}
	h.of, h.prunes, h.last = of, len(prunes), newHistory(entries, prunes, of.Created)
	return h.last, nil
}

func newHistory(entries []*entry, prunes []prune.Prune, created int64) *history {
	h := &history{entries: entries, byName: map[string]place{}}
	for rest := entries; len(rest) > 0; {
		name, _, _ := strings.Cut(rest[0].Source, "#")
		n := 1
		for n < len(rest) && strings.HasPrefix(rest[n].Source, name+"#") {
			n++
		}
		if len(h.stretches) == 0 || rest[0].Kind == conversation.CheckpointRecord {
			h.stretches = append(h.stretches, &stretch{conv: conversation.New(), byKey: map[conversation.Ref]*conversation.Call{}})
		}
		s := h.stretches[len(h.stretches)-1]
		h.byName[name] = place{len(h.stretches) - 1, len(s.conv.Messages)}
		s.add(rest[:n])
		rest = rest[n:]
	}
	for i := range prunes {
		if at, holds := h.locate(prunes[i].Anchor); holds {
			h.apply(&prunes[i], at.stretch)
			h.stretches[at.stretch].mark(&prunes[i], at.message)
		} else if prunes[i].Time < created { // a fork has renamed the messages of the prunes that it inherited
			h.apply(&prunes[i], len(h.stretches)-1)
		}
	}
	for _, s := range h.stretches {
		s.render()
	}
	return h
}

// add appends the message that the records came from, and then the results of its calls.
func (s *stretch) add(records []*entry) {
	message := conversation.Message{Role: conversation.User, Synthetic: true, Fragment: true}
	var results []conversation.Message
	var calls []*entry
	for _, e := range records {
		part := conversation.Part{Kind: conversation.Text, Text: e.Text, Tool: e.Tool, Failed: e.Failed, Files: e.Files}
		switch e.Kind {
		case conversation.ToolRecord:
			_, part.CallID, _ = strings.Cut(e.Source, "#")
			part.Kind, message.Role = conversation.ToolResult, conversation.Assistant
			results, calls = append(results, conversation.Message{Role: conversation.Tool, Parts: []conversation.Part{part}}), append(calls, e)
			part = conversation.Part{Kind: conversation.ToolCall, Text: e.Input, Tool: e.Tool, CallID: part.CallID}
		case conversation.ReasoningRecord:
			part.Kind, message.Role = conversation.Reasoning, conversation.Assistant
		case conversation.AssistantRecord:
			message.Role = conversation.Assistant
		case conversation.UserRecord:
			message.Synthetic = false
		case conversation.CheckpointRecord:
			message.Checkpoint = true
		default:
			part.Kind = conversation.Opaque
		}
		message.Parts = append(message.Parts, part)
	}
	message.Synthetic = message.Synthetic && message.Role == conversation.User
	s.conv.Append(message)
	s.conv.Append(results...)
	for _, call := range s.conv.Calls[len(s.calls):] {
		s.byKey[call.Key] = call
	}
	s.calls, s.records = append(s.calls, calls...), append(s.records, records)
	s.records = append(s.records, make([][]*entry, len(results))...)
}

// locate finds the point at which a prune happened, unless an undo has removed it.
func (h *history) locate(anchor prune.Anchor) (place, bool) {
	at, found := h.find(anchor.Step)
	if !found || anchor.Prompt == nil {
		return at, found
	}
	if prompt, found := h.find(*anchor.Prompt); found {
		return prompt, true
	}
	// If the model spoke next, the prompt was a passing one from another plugin.
	c := h.stretches[at.stretch].conv
	step := c.Messages[at.message].Step
	return at, step >= 0 && step+1 < len(c.Steps) && c.Steps[step+1].Turn == c.Steps[step].Turn
}

func (h *history) find(mark conversation.Mark) (place, bool) {
	if at, found := h.byName[cmp.Or(mark.ID, mark.Key.String())]; found {
		return at, true
	}
	for i, s := range slices.Backward(h.stretches) {
		if message, found := s.conv.Find(mark); found {
			return place{i, message}, true
		}
	}
	return place{}, false
}

// apply gives each decision to the one occurrence of a call that it is about. A compaction can keep calls of earlier stretches.
func (h *history) apply(p *prune.Prune, last int) {
	for i := range p.Decisions {
		for _, s := range slices.Backward(h.stretches[:last+1]) {
			if call := s.byKey[p.Decisions[i].Key]; call != nil {
				s.calls[call.Index].decision, s.calls[call.Index].by = &p.Decisions[i], p
				break
			}
		}
	}
}

// mark notes a prune that changed the request, after the message that it followed.
func (s *stretch) mark(p *prune.Prune, message int) {
	// The user asks for one after the turn's reply, which no request has held by then.
	steps, next := s.conv.Steps, s.conv.Messages[message].Step+1
	if p.Trigger == prune.Manual && next < len(steps) && len(steps[next].Calls) == 0 && p.Time >= s.records[steps[next].Message][0].Time {
		message = steps[next].Message
	}
	if records := s.records[message]; p.Edited && p.Trigger != "" && len(records) > 0 {
		last := records[len(records)-1]
		last.prunes = append(last.prunes, p)
	}
}

// render has the planner write the stubs and folds.
func (s *stretch) render() {
	// The planner edits only what a later step has read.
	s.conv.Append(conversation.Message{Role: conversation.Assistant})
	all := prune.Prune{Anchor: prune.Anchor{Step: s.conv.Mark(len(s.conv.Messages) - 1)}}
	for _, e := range s.calls {
		if e.decision != nil {
			all.Decisions = append(all.Decisions, *e.decision)
		}
	}
	planner := prune.NewPlanner(config.Options{}, nil, []prune.Prune{all})
	planner.Update(s.conv, nil, prune.Unbound, false)
	for _, e := range s.calls {
		e.action = prune.Keep
	}
	var fold string
	s.request = planner.Request()
	for _, edit := range s.request.Edits {
		if edit.Remove {
			for _, e := range s.records[edit.Message] {
				e.action, e.fold = prune.Drop, fold
			}
			continue
		}
		e := s.calls[s.conv.CallsBefore(edit.Message)] // each result has a message of its own
		if e.stub, e.fold, fold = edit.Stub, edit.Note, edit.Note; e.stub != "" {
			e.action = prune.Truncate
		}
	}
}

// occurrence gives the record at seq or, if that is not the one that ref names, the first that is. It may be nil.
func (h *history) occurrence(ref conversation.Ref, seq int64) (found *entry) {
	for _, e := range h.entries {
		if e.Ref == ref && (found == nil || e.Seq == seq) {
			found = e
		}
	}
	return found
}

package prune

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

// Binding says which reasoning must go after an edit. Claude 5.1 and later refuse a request with reasoning that was written
// under another history. Other models refuse one that lacks the reasoning of their calls.
type Binding string

// The values are stored.
const (
	Unbound     Binding = "none"
	SignedBound Binding = "signed" // what has Anthropic's kind of signature
	AllBound    Binding = "all"
)

var (
	// Either order of family and version, with any separator. A date is no minor version, and a window such as 1m is none at all.
	claudeVersion = regexp.MustCompile(`(?:claude|opus|sonnet|haiku|fable|mythos)[-_. ]?(\d{1,2})(?:[-_.](\d{1,2}))?(?:[^\dkm]|$)`)
	otherFamily   = regexp.MustCompile(`gpt|codex|gemini|deepseek|kimi|glm|minimax|qwen|grok|mimo|nova|stral|llama`)

	staleRefusal   = regexp.MustCompile(`(?i)invalid\W+signature\W+in\W+(redacted_)?thinking|bound to a different conversation`)
	missingRefusal = regexp.MustCompile(`(?i)expected\W+(redacted_)?thinking|(thinking|reasoning_content).{0,80}(is missing|must be passed back)`)
)

// Binding goes by the model's id. An alias could stand for any model, and then a signature is the best evidence.
func (m Model) Binding() Binding {
	id := strings.ToLower(cmp.Or(m.Upstream, m.ID))
	if version := claudeVersion.FindStringSubmatch(id); version != nil {
		major, _ := strconv.Atoi(version[1])
		minor, _ := strconv.Atoi(version[2]) // 0 when there is none
		if major > 5 || major == 5 && minor >= 1 {
			return AllBound
		}
		return Unbound
	}
	if otherFamily.MatchString(id) {
		return Unbound
	}
	return SignedBound
}

// BindingOf gives the binding that a provider's error shows, or "" for an error about something else.
func BindingOf(refusal string) Binding {
	switch {
	case staleRefusal.MatchString(refusal):
		return AllBound
	case missingRefusal.MatchString(refusal):
		return Unbound
	}
	return ""
}

func (b Binding) binds(part *conversation.Part) bool {
	return part.Kind == conversation.Reasoning && (b == AllBound || b == SignedBound && part.Signed)
}

// withoutStaleReasoning removes the bound reasoning up to the newest edit. It all goes, even from before the edited message,
// since what stays must be one unbroken run with the reasoning that is yet to come.
func (p *Planner) withoutStaleReasoning(r Request) Request {
	edits := make([]conversation.Edit, 0, len(r.Edits))
	rest := r.Edits
	for index, end := p.view.Start, p.staleBefore(); index < end && p.binding != Unbound; index++ {
		removed := false
		for ; len(rest) > 0 && rest[0].Message <= index; rest = rest[1:] {
			edits, removed = append(edits, rest[0]), rest[0].Message == index && rest[0].Remove
		}
		parts := p.conv.Messages[index].Parts
		for i := len(parts) - 1; i >= 0 && !removed; i-- { // backwards, so that each removal leaves the other indexes as they are
			if p.binding.binds(&parts[i]) {
				edits = append(edits, conversation.Edit{Place: conversation.Place{Message: index, Part: i}, Omit: true, Needs: [2]int{index, index}})
				r.Saved, r.Stale = r.Saved.Plus(parts[i].Size()), r.Stale+1
			}
		}
	}
	if r.Stale > 0 {
		r.Edits = append(edits, rest...)
	}
	return r
}

// staleBefore gives the message that follows the step of the newest edit.
func (p *Planner) staleBefore() (index int) {
	for _, a := range p.applied {
		if p.prunes[a.prune].Edited {
			index = max(index, p.conv.Steps[a.step].End)
		}
	}
	return index
}

// Rebind changes the binding between requests.
func (p *Planner) Rebind(binding Binding) { p.Update(p.conv, p.view, binding, false) }

// Invalidate records that the history has changed for another reason than a prune, so that all reasoning so far is stale.
// It reports whether there was any that was not yet known to be.
func (p *Planner) Invalidate(now int64) bool {
	fresh := p.conv.Messages[max(p.view.Start, p.staleBefore()):]
	if !slices.ContainsFunc(fresh, func(m conversation.Entry) bool {
		return m.Role == conversation.Assistant && m.Holds(conversation.Reasoning)
	}) {
		return false
	}
	anchor := anchorAt(p.conv)
	anchor.Prompt = nil // an undo of the prompt does not undo the change
	p.Add(Prune{Time: now, Anchor: anchor, Edited: true})
	return true
}

// Invalidations counts those that Invalidate has recorded in the conversation as it now is.
func (p *Planner) Invalidations() (count int) {
	for _, a := range p.applied {
		if p.prunes[a.prune].invalidatesOnly() {
			count++
		}
	}
	return count
}

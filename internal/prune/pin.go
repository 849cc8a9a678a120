package prune

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"fast-opencode-compaction/internal/conversation"
)

// Pin keeps whole the calls that have one of its ids, or its text in their path or command. The text can also be a glob.
type Pin struct {
	Text string             `json:"text"`
	Refs []conversation.Ref `json:"ids,omitempty"`
	Time int64              `json:"time"` // of its command, so no other pin of the conversation has the same
}

// Plain gives a text without the differences that a pin overlooks: case, spacing, and how an accent is encoded.
func Plain(text string) string {
	return norm.NFC.String(strings.ToLower(strings.Join(strings.Fields(filepath.ToSlash(text)), " ")))
}

// matcher is a pin that is ready to be tried on many calls.
type matcher struct {
	Pin
	plain     string
	absolute  bool // it names the project's directory
	namesPath func(string) bool
}

// pinSet is some pins, the oldest first.
type pinSet struct {
	matchers  []matcher
	directory string // plain
}

func (p *Planner) newPinSet(pins []Pin) pinSet {
	set := pinSet{directory: strings.TrimSuffix(Plain(p.options.Directory()), "/")}
	for _, pin := range pins {
		plain := Plain(pin.Text)
		set.matchers = append(set.matchers, matcher{pin, plain, strings.Contains(plain, set.directory), p.options.PathMatcher(pin.Text)})
	}
	return set
}

// matching yields the index of each pin that is about a call. The project's directory is left out of the call's text, or
// "app" would match every absolute path in a project of that name.
func (set pinSet) matching(call *conversation.Call) iter.Seq[int] {
	return func(yield func(int) bool) {
		if len(set.matchers) == 0 {
			return
		}
		texts := slices.Compact(append([]string{call.Script, call.Subject}, call.Paths...))
		for i := range texts {
			texts[i] = Plain(texts[i])
		}
		whole := strings.Join(texts, "\n")
		relative := strings.ReplaceAll(whole, set.directory, "")
		for i, m := range set.matchers {
			text := relative
			if m.absolute {
				text = whole
			}
			if (slices.Contains(m.Refs, call.Ref) || call.ID == m.Text || strings.Contains(text, m.plain) || slices.ContainsFunc(call.Paths, m.namesPath)) && !yield(i) {
				return
			}
		}
	}
}

// newest gives the Time of the newest pin that is about a call, or 0.
func (set pinSet) newest(call *conversation.Call) (time int64) {
	for i := range set.matching(call) {
		time = set.matchers[i].Time
	}
	return time
}

// Matches gives the calls that each pin is about, but for those that a view stands for.
func (p *Planner) Matches(pins ...Pin) [][]*conversation.Call {
	set, calls := p.newPinSet(pins), make([][]*conversation.Call, len(pins))
	for _, call := range p.conv.Calls[p.conv.CallsBefore(p.view.Start):] {
		for i := range set.matching(call) {
			calls[i] = append(calls[i], call)
		}
	}
	return calls
}

package keeper

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

// A row fits a terminal of 80 columns.
const labelBytes, largestItems, removedItems = 50, 10, 3

var kindNames = map[string]string{
	prune.OtherKind: "System, tools, summaries", prune.UserKind: "Your messages", prune.RepliesKind: "Replies", prune.ReasoningKind: "Reasoning",
	prune.InputsKind: "Tool inputs", prune.ResultsKind: "Tool results", prune.StubsKind: "Stubs and folds",
}

var causes = map[prune.Trigger]string{
	prune.Cold: "the cache was cold", prune.Saving: "it paid", prune.Window: "the window was nearly full",
	prune.Manual: "you asked", prune.Answers: "the endpoint answered",
}

// context says what the next request holds.
func (s *steering) context() string {
	o := s.before
	lines := []string{noRequest}
	switch {
	case o.State.Compacting:
		return "The host has compacted, so what the request holds will be known after the next one.\n" + s.pinList()
	case s.knows():
		lines = s.contents()
	case o.State.Time != 0:
		lines = []string{"What the request holds will be known after the next one."}
	}
	lines = append(lines, "", s.pinList())
	if rest := restOf(s.wishes, s.held()); rest != "" {
		lines = append(lines, "Pruning is "+rest)
	}
	last := o.Last()
	if last == nil {
		return strings.Join(append(lines, "Last prune: none"), "\n")
	}
	lines = append(lines, fmt.Sprintf("Last prune: %s, as %s", humanize.RelTime(time.UnixMilli(last.Time), time.UnixMilli(max(last.Time, s.Now)), "ago", ""), causes[last.Trigger]))
	if calls, tokens := o.Removed(last); len(calls) > 0 {
		lines = append(lines, fmt.Sprintf("It removed %s and about %s tokens. The largest:", english.Plural(len(calls), "call", ""), thousands(tokens)))
		size := func(call *conversation.Call) int {
			return call.ResultSize.Tokens + conversation.TextSize(len(call.Input)).Tokens
		}
		slices.SortStableFunc(calls, func(a, b *conversation.Call) int { return size(b) - size(a) })
		for _, call := range calls[:min(len(calls), removedItems)] {
			lines = append(lines, row(size(call), call.Ref, s.label(call)))
		}
	}
	return strings.Join(lines, "\n")
}

func (s *steering) contents() []string {
	o := s.before
	request, size := o.Request(), o.Tokens()
	items := request.Items(o.Conversation)
	heading := "Next request: about " + thousands(size) + " tokens"
	if counted(o) != thousands(size) {
		heading += ", or " + counted(o) + " as the provider counts"
	}
	if window := o.Moment.Model.Window; window > 0 {
		heading += ", of " + thousands(window)
	}
	lines := []string{heading}
	for _, share := range prune.Shares(items, o.Moment.Overhead+o.Conversation.Tokens, size) {
		line := fmt.Sprintf("%8s %3d%%  %s", commas(share.After), (100*share.After+size/2)/max(1, size), kindNames[share.Kind])
		if share.Before > share.After {
			line += " (" + commas(share.Before) + " unpruned)"
		}
		lines = append(lines, line)
	}

	// A call is one item, with its input and its result or stub.
	var largest []prune.Item
	places := map[*conversation.Call]int{}
	for _, item := range items {
		if at, listed := places[item.Call]; listed && item.Call != nil {
			largest[at].After += item.After
		} else if item.After > 0 {
			places[item.Call], largest = len(largest), append(largest, item)
		}
	}
	slices.SortStableFunc(largest, func(a, b prune.Item) int { return b.After - a.After })
	lines = append(lines, "", "Largest items")
	for _, item := range largest[:min(len(largest), largestItems)] {
		switch {
		case item.Call != nil && request.Action(item.Call) == prune.Truncate:
			lines = append(lines, row(item.After, item.Call.Ref, "stub: "+s.label(item.Call)))
		case item.Call != nil:
			lines = append(lines, row(item.After, item.Call.Ref, s.label(item.Call)))
		case item.Kind == prune.StubsKind:
			first, _, _ := strings.Cut(item.Text, "; ")
			lines = append(lines, row(item.After, search.IDs(item.Text)[0], "fold: "+first[strings.IndexByte(first, ' ')+1:]))
		default:
			speaker := map[string]string{prune.UserKind: "you", prune.RepliesKind: "reply", prune.OtherKind: "host"}[item.Kind]
			lines = append(lines, row(item.After, item.Ref, cmp.Or(speaker, item.Kind)+": "+item.Text))
		}
	}
	return lines
}

func row(tokens int, id conversation.Ref, label string) string {
	return fmt.Sprintf("%8s  %s  %s", commas(tokens), id, textutil.Line(label, labelBytes))
}

func commas(n int) string { return humanize.Comma(int64(n)) }

// label keeps the end of a long path, which tells it from others.
func (s *steering) label(call *conversation.Call) string {
	label, room := strings.ReplaceAll(prune.LabelOf(call), filepath.ToSlash(s.Directory)+"/", ""), labelBytes-len("stub: "+call.Tool+" …")
	if len(label) > room && room > 0 && len(call.Paths) > 0 && strings.HasSuffix(call.Paths[len(call.Paths)-1], textutil.Tail(label, room)) {
		label = "…" + textutil.Tail(label, room)
	}
	return call.Tool + " " + label
}

// held gives the steps for which an undo still holds prunes back.
func (s *steering) held() int {
	if s.knows() {
		return s.before.Held()
	}
	return s.before.State.Held
}

// restOf says why no prune will happen for now, or gives "".
func restOf(wishes prune.Steering, held int) string {
	switch {
	case wishes.Paused:
		return "paused"
	case held > 0:
		return "resting for " + english.Plural(held, "step", "")
	}
	return ""
}

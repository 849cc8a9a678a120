package prune

import (
	"fmt"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// listSteps keeps a list to about one page of recall. It also bounds what a prune stores, since a longer fold names the
// list of its earlier steps, which no longer changes.
const listSteps = 200

// appendLists adds the records that list a fold's steps. The last is the fold's own.
func (p *Planner) appendLists(lists []conversation.Record, steps []*conversation.Step) []conversation.Record {
	for from := 0; from < len(steps); from += listSteps {
		part := steps[from:min(len(steps), from+listSteps)]
		key := [2]conversation.Ref{steps[0].Calls[0].Key, part[len(part)-1].Calls[0].Key}
		list, written := p.lists[key]
		if !written {
			var text strings.Builder
			if from > 0 {
				fmt.Fprintf(&text, "Steps 1 to %d: recall id=%s lists them\n", from, lists[len(lists)-1].Ref)
			}
			for i, step := range part {
				p.listStep(&text, from+i+1, step)
			}
			list = conversation.Record{Kind: conversation.FoldRecord, Text: text.String()}
			list.Ref = list.Hash()
			list.Source = list.Ref.String()
			p.lists[key] = list
		}
		lists = append(lists, list)
	}
	return lists
}

func (p *Planner) listStep(text *strings.Builder, number int, step *conversation.Step) {
	lead := strconv.Itoa(number) + ". "
	line := func(what string, ref conversation.Ref) {
		text.WriteString(lead + what + "; recall id=" + ref.String() + "\n")
		lead = "   "
	}
	for at := range p.conv.Parts(step, conversation.Reasoning) {
		if !p.conv.Messages[at.Message].Holds(conversation.ToolCall) { // or recall names it with the call
			line("reasoned", p.conv.RefAt(at))
		}
	}
	for at, part := range p.conv.Parts(step, conversation.Text) {
		line("said: "+textutil.Line(part.Text, labelBytes), p.conv.RefAt(at))
	}
	for _, call := range step.Calls {
		what := textutil.Line(call.Tool, labelBytes) + " " + p.label(call)
		if conversation.Unsuccessful(call.Failed, call.Output) {
			what += " (failed)"
		}
		line(what, call.Ref)
	}
}

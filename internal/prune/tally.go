package prune

import (
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/telemetry"
)

// refetches works out the Tally a call at a time, so that a step which adds one call counts only that.
type refetches struct {
	telemetry.Counts
	counted  int
	rerun    map[conversation.Ref][]*conversation.Call // pruned calls that have not been run again
	recalled map[conversation.Ref]*conversation.Call   // or recalled
}

// Tally counts what the request lacks, and how much of that the model has fetched again since it left. A run whose output
// differs has another Ref, so it is no re-run.
func (p *Planner) Tally() telemetry.Counts {
	r := &p.refetches
	if len(p.request.Edits) == 0 {
		return r.Counts
	}
	if r.counted == 0 {
		r.rerun, r.recalled = make(map[conversation.Ref][]*conversation.Call, len(p.calls)), make(map[conversation.Ref]*conversation.Call, len(p.calls))
	}
	add := func(gone *conversation.Call, afterDrop, afterTruncate *int) {
		if p.request.Action(gone) == Drop {
			*afterDrop++
		} else {
			*afterTruncate++
		}
	}
	for _, call := range p.conv.Calls[r.counted:] {
		if earlier := r.rerun[call.Ref]; len(earlier) > 0 && p.calls[earlier[0].Index].since < call.Step {
			add(earlier[0], &r.RerunAfterDrop, &r.RerunAfterTruncate)
			r.rerun[call.Ref] = earlier[1:]
		}
		if call.Kind == conversation.RecallTool {
			ref, _ := conversation.ParseRef(gjson.Get(call.Input, "id").Str)
			if gone := r.recalled[ref]; gone != nil {
				add(gone, &r.RecallAfterDrop, &r.RecallAfterTruncate)
				delete(r.recalled, ref)
			}
		}
		if p.request.Action(call) != Keep {
			add(call, &r.Dropped, &r.Truncated)
			r.rerun[call.Ref], r.recalled[call.Ref] = append(r.rerun[call.Ref], call), call
		}
	}
	r.counted = len(p.conv.Calls)
	return r.Counts
}

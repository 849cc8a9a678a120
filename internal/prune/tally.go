package prune

import (
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// Tally counts what a request lacks, and how much of that the model has fetched again since it left.
type Tally struct {
	Dropped             int `json:"dropped"`
	Truncated           int `json:"truncated"`
	RerunAfterDrop      int `json:"rerunAfterDrop"`
	RerunAfterTruncate  int `json:"rerunAfterTruncate"`
	RecallAfterDrop     int `json:"recallAfterDrop"`
	RecallAfterTruncate int `json:"recallAfterTruncate"`
}

// Tally counts for the current request. A run whose output differs has another Ref, so it is no re-run.
func (p *Planner) Tally() Tally {
	var tally Tally
	if len(p.request.Actions) == 0 {
		return tally
	}
	rerun, recalled := make(map[conversation.Ref][]*conversation.Call, len(p.request.Actions)), map[conversation.Ref]*conversation.Call{}
	add := func(gone *conversation.Call, afterDrop, afterTruncate *int) {
		if p.request.Actions[gone.Index] == Drop {
			*afterDrop++
		} else {
			*afterTruncate++
		}
	}
	for _, call := range p.conv.Calls {
		if earlier := rerun[call.Ref]; len(earlier) > 0 && p.states[earlier[0].Key].since < call.Step {
			add(earlier[0], &tally.RerunAfterDrop, &tally.RerunAfterTruncate)
			rerun[call.Ref] = earlier[1:]
		}
		if call.Kind == conversation.RecallTool {
			ref, _ := conversation.ParseRef(gjson.Get(call.Input, "id").Str)
			if gone := recalled[ref]; gone != nil {
				add(gone, &tally.RecallAfterDrop, &tally.RecallAfterTruncate)
				delete(recalled, ref)
			}
		}
		if _, lacking := p.request.Actions[call.Index]; lacking {
			add(call, &tally.Dropped, &tally.Truncated)
			rerun[call.Ref], recalled[call.Ref] = append(rerun[call.Ref], call), call
		}
	}
	return tally
}

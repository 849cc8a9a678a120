package engine

import (
	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
)

// Reasoning is what the engine remembers so as never to send reasoning that an edit has made stale. A prune marks that by
// itself; this is for every other change.
type Reasoning struct {
	Basis         uint64 `json:"basis,string"`            // digest of what shapes a request besides its messages and prunes
	Invalid       bool   `json:"invalid,omitempty"`       // the reasoning in the next request will be stale
	Invalidations int    `json:"invalidations,omitempty"` // that the last request had
	Stale         int    `json:"stale,omitempty"`         // parts that it lacked

	// A refusal can show that a model's name misleads.
	Binding      prune.Binding `json:"binding,omitempty"`
	BindingModel string        `json:"bindingModel,omitempty"`
}

// ownText is what we add to every request. It changes when the plugin is installed or updated.
var ownText = prune.Explanation + recall.ToolDescription + string(recall.ToolInput) + notes.ToolDescription + string(notes.ToolInput)

func (e *Engine) binding(model prune.Model) prune.Binding {
	if e.state.BindingModel == model.Name() {
		return e.state.Binding
	}
	return model.Binding()
}

// checkReasoning invalidates the reasoning so far if anything but a prune has changed the history under it.
func (e *Engine) checkReasoning(m Moment) {
	var basis uint64
	if !e.Options.DryRun {
		basis = xxhash.Sum64String(ownText+e.current.Protection()+e.state.System) ^ e.views.digest
		if !e.Options.Archive { // there is no note tool then
			basis++
		}
	}
	r := &e.state.Reasoning
	// An undo can go back past an invalidation, but not past its cause.
	invalid := r.Invalid || m.Missed || r.Basis != basis || e.planner.Invalidations() < r.Invalidations
	invalid = invalid && e.planner.Invalidate(m.Now)
	r.Basis, r.Invalid, r.Invalidations = basis, false, e.planner.Invalidations()
	e.unsaved = invalid && m.Hook != GenerateHook
}

// refused learns from a provider's error about reasoning, and reports whether that changes the next request.
func (e *Engine) refused(refusal string) bool {
	binding := prune.BindingOf(refusal)
	if binding == "" || e.Options.DryRun {
		return false
	}
	stale := e.planner.Request().Stale
	e.state.Binding, e.state.BindingModel = binding, e.state.Model
	e.planner.Rebind(binding)
	if binding == prune.AllBound {
		e.planner.Invalidate(e.state.Time)
	}
	e.Store.Save(e.Snapshot(e.state.Time))
	return e.planner.Request().Stale != stale
}

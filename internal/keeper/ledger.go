package keeper

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/telemetry"
)

const noRecall = "The recall tool is off, so nothing is pruned until the window is nearly full, and the model cannot get back what goes then. " +
	"Allow it: OpenCode grants it with read, and Pi with --tools. An application must leave its name free, and room for one more tool."

// observe writes a request to the ledger, and tells the user of a prune that they did not ask for.
func (k *Keeper) observe(l *live, r engine.Report) {
	state, took, dollars := r.State, time.Since(l.arrived), r.Model.Prices.Input/1e6
	options := k.Options.For(r.Model.Name())
	switch {
	case k.Options.DryRun:
	case r.Unpinned > 0:
		k.Notify(Notice{Message: fmt.Sprintf("The window is nearly full, so %s had to go. %s.", english.Plural(r.Unpinned, "pinned call", ""), prunedMessage(state, r.Unpruned, state.After))})
	case r.Rested:
		k.Notify(Notice{Message: "The window is nearly full, which overrules your pause or undo. " + prunedMessage(state, r.Unpruned, state.After) + "."})
	case options.PruneToast && r.Trigger != prune.Manual && r.Unpruned > state.After:
		k.Notify(Notice{Message: prunedMessage(state, r.Unpruned, state.After), Quiet: true})
	}
	if !l.engine.CanRecall() && (state.Before >= options.Threshold(state.Window) || r.Trigger != "") {
		k.warn("no recall", noRecall)
	}
	k.log.Debug().Str("session", l.store.id).Str("hook", r.Hook).Int("before", state.Before).Int("after", state.After).
		Str("trigger", string(r.Trigger)).Dur("took", took).Msg("request")
	if l.store.ephemeral {
		return
	}
	run := telemetry.Run{Fresh: r.New, Failed: r.Endpoint.Error != "", Entry: telemetry.Entry{
		At: time.UnixMilli(state.Time), Session: l.store.id, Provider: options.Provider, Model: options.Model,
		Reason: r.Hook, Stage: r.Endpoint.Stage, TokensBefore: state.Before, TokensAfter: state.After, Calls: r.Calls,
		Dropped: state.Tally.Dropped, Truncated: state.Tally.Truncated, Requests: r.Endpoint.Requests, Ms: took.Milliseconds(),
		RerunAfterDrop: state.Tally.RerunAfterDrop, RerunAfterTruncate: state.Tally.RerunAfterTruncate,
		RecallAfterDrop: state.Tally.RecallAfterDrop, RecallAfterTruncate: state.Tally.RecallAfterTruncate,
		Judge: r.Judge, Trigger: string(r.Trigger), SessionRequests: state.Requests, LastError: r.LastError,
		CacheBroken: r.CacheBroken, ChatModel: state.Model,
		CostBefore: r.CostBefore * dollars, CostAfter: r.CostAfter * dollars, EndpointCost: r.Endpoint.Cost, DryRun: k.Options.DryRun,
	}}
	if state.Compacted > 0 {
		run.Baseline = state.Baseline()
	}
	if u := r.Usage; u != nil {
		run.Usage = &telemetry.Usage{InputTokens: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}
	}
	l.store.queue.attach(func() { k.recorder.Record(run) })
}

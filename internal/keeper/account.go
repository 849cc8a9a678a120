package keeper

import (
	"cmp"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/telemetry"
)

// outcome is what became of a request.
type outcome struct {
	Request
	moment          prune.Moment
	trigger         prune.Trigger
	rewound, edited bool
	took            time.Duration
}

// account writes a request to the ledger and the archive, after its reply.
func (s *Service) account(live *session, o outcome) {
	after := o.moment.Overhead + live.conv.Tokens - live.planner.Request().Saved
	o.moment.Overhead -= live.frame.tokens // a view is ours, and is lost from the cache with the messages
	before := o.moment.Overhead + live.whole().Tokens
	unpruned, pruned := live.state.Charge(o.moment, before, after, o.rewound, o.edited)
	dollars, tally := o.Model.Prices.Input/1e6, live.state.Tally
	live.state.Saved += (unpruned-pruned)*dollars - live.spent.Cost
	run := telemetry.Run{Fresh: live.fresh, Failed: live.spent.Error != "", Entry: telemetry.Entry{
		At: time.UnixMilli(o.Now), Session: live.id, Provider: s.Options.Provider, Model: s.Options.Model,
		Reason: o.Hook, Stage: live.spent.Stage, TokensBefore: before, TokensAfter: after, Calls: len(live.whole().Calls),
		Dropped: tally.Dropped, Truncated: tally.Truncated, Requests: live.spent.Requests, Ms: o.took.Milliseconds(),
		RerunAfterDrop: tally.RerunAfterDrop, RerunAfterTruncate: tally.RerunAfterTruncate,
		RecallAfterDrop: tally.RecallAfterDrop, RecallAfterTruncate: tally.RecallAfterTruncate,
		Judge: cmp.Or(live.planner.Judge(), "local"), Trigger: string(o.trigger), SessionRequests: live.state.Requests, LastError: live.lastError,
		CacheBroken: o.edited && !o.rewound && !o.moment.Cold, Usage: live.usage, ChatModel: o.Model.Name(),
		CostBefore: unpruned * dollars, CostAfter: pruned * dollars, EndpointCost: live.spent.Cost, DryRun: s.Options.DryRun,
	}}
	live.fresh, live.spent, live.usage = telemetry.Counts{}, endpoint.Outcome{}, nil
	s.log.Debug().Str("session", live.id).Str("hook", o.Hook).Int("before", before).Int("after", after).
		Str("trigger", string(o.trigger)).Bool("cold", o.moment.Cold).Dur("took", o.took).Msg("request")

	if !live.ephemeral {
		s.enqueue(live, func() { s.recorder.Record(run) })
	}
	if o.Hook == GenerateHook {
		return // the host makes these unasked, which must not bring back a conversation that the user has had forgotten
	}
	live.writer.agent = o.Agent
	s.save(live, o.Now, &archive.Request{Time: o.Now, TokensBefore: before, TokensAfter: after, Trigger: o.trigger, CacheBroken: run.CacheBroken})
}

// noteRefetches counts the re-runs and recalls that are new since the last request.
func (live *session) noteRefetches() {
	was, now := live.state.Tally, live.planner.Tally()
	live.fresh.RerunAfterDrop += max(0, now.RerunAfterDrop-was.RerunAfterDrop)
	live.fresh.RerunAfterTruncate += max(0, now.RerunAfterTruncate-was.RerunAfterTruncate)
	live.fresh.RecallAfterDrop += max(0, now.RecallAfterDrop-was.RecallAfterDrop)
	live.fresh.RecallAfterTruncate += max(0, now.RecallAfterTruncate-was.RecallAfterTruncate)
	live.state.Tally = now
}

// noteRemovals counts the calls that a prune has just dropped or truncated for the first time.
func (live *session) noteRemovals() {
	dropped, truncated := live.planner.Firsts()
	live.fresh.Dropped, live.fresh.Truncated = live.fresh.Dropped+dropped, live.fresh.Truncated+truncated
	live.state.Tally = live.planner.Tally()
}

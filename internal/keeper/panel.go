package keeper

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/textutil"
)

// Panel gives the short lines that a host keeps on the screen. A narrow one cuts off the last.
func (k *Keeper) Panel(c Command) []string {
	_, state, release := k.upToDate(c.Session)
	release()
	before, size, held := state.Before, state.After, state.Held
	if state.Steering.Time > state.Heeded && !state.Compacting { // no request has acted on the last command
		k.lookAhead(c, func(s *steering) {
			if o := s.before; s.knows() {
				before, size, held = o.Moment.Overhead+o.Conversation.Tokens, o.Tokens(), o.Held()
			}
		})
	}
	lines := []string{restOf(state.Steering, held)}
	if state.Time != 0 {
		if k.Options.DryRun {
			lines = append(lines, "dry run, not applied")
		}
		lines = append(lines, k.figures(state, state.Counted(before), state.Counted(size))...)
	}
	if n := len(state.Steering.Pins); n > 0 {
		lines = append(lines, english.Plural(n, "pin", ""))
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func (k *Keeper) figures(state engine.State, before, after int) []string {
	size, removed, money := thousands(after)+" tokens", "nothing removed", ""
	if state.Window > 0 {
		size = fmt.Sprintf("%s of %s tokens (%d%%)", thousands(after), thousands(state.Window), (100*after+state.Window/2)/state.Window)
	}
	if before > after {
		removed = thousands(before-after) + " removed"
	}
	if state.Compacting { // the size will be known after the next request
		size, removed, before = "compacted by the host", "", after
	}
	switch saved := k.saved(state); {
	case saved < 0 && state.PerStep > 0 && before > after:
		money = textutil.Dollars(saved) + ", pays in " + english.Plural(int(math.Ceil(-saved/state.PerStep)), "step", "")
	case saved != 0: // a subscription or a local model lists no prices
		money = textutil.Dollars(saved) + " saved"
	}
	return []string{size, removed, money}
}

// saved gives a conversation's dollars. What dry runs have forgone counts only during one.
func (k *Keeper) saved(state engine.State) float64 {
	if k.Options.DryRun {
		return state.Saved
	}
	return state.Saved - state.Dry.Dollars
}

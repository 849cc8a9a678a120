package report

import (
	"errors"
	"path/filepath"

	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/telemetry"
)

// DryRun is what the ledger has of a conversation's dry runs.
type DryRun struct {
	Tokens  int     // that they would have saved
	Dollars float64 // likewise, before the endpoint's cost
	Pruned  int     // the conversation's other requests, which did go out pruned
}

// DryRuns gives them by session.
func DryRuns(dir string) (map[string]DryRun, error) {
	runs := map[string]DryRun{}
	if stats, err := telemetry.ReadStats(dir); err == nil && stats.DryRuns == 0 {
		return runs, nil
	}
	add := func(l *line) {
		run := runs[l.Session]
		if l.DryRun {
			run.Dollars += l.CostBefore - l.CostAfter
		}
		switch _, tokens := telemetry.Saving(l.TokensBefore, *l.TokensSaved, l.Baseline); {
		case l.Reason == engine.GenerateHook: // which the archive does not list
		case l.DryRun:
			run.Tokens += tokens
		case tokens != 0:
			run.Pruned++
		}
		runs[l.Session] = run
	}
	_, ledgerErr := readLog(filepath.Join(dir, telemetry.LedgerFile), add)
	_, overheadErr := readLog(filepath.Join(dir, telemetry.OverheadFile), add)
	return runs, errors.Join(ledgerErr, overheadErr)
}

// Package report adds up the ledger, and prints the sums as a table that says how far they can be trusted.
package report

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fast-opencode-compaction/internal/telemetry"
)

// Grouping says what a row stands for.
type Grouping string

// The groupings.
const (
	ByDay          Grouping = "day"      // in local time
	ByProvider     Grouping = "provider" // the decision provider and its model, as in stats.json
	ByConversation Grouping = "conversation"
)

// Report is the ledger of one state folder, added up.
type Report struct {
	By    Grouping `json:"by"`
	Rows  []Row    `json:"rows"` // the one used last comes last
	Total Totals   `json:"total"`
	// DryRun is what dry runs would have done. Rows and Total hold only their endpoint requests and cost.
	DryRun Totals `json:"dryRun"`

	ReferenceLines int `json:"referenceLines"` // written by the TypeScript plugin; their counts are inferred
	BadLines       int `json:"badLines"`

	AllTime      *telemetry.Stats `json:"allTime"` // nil when stats.json cannot be read
	AllTimeError string           `json:"allTimeError,omitempty"`
	Partial      bool             `json:"partial"` // AllTime has requests that have left the ledger
}

// Row is one day, provider or conversation.
type Row struct {
	Key string `json:"key"`
	Totals
}

// Build reads the ledger, with its rotated part. A folder that does not exist gives an empty report.
func Build(dir string, by Grouping) (_ *Report, err error) {
	key, known := rowKeys[by]
	if !known {
		return nil, fmt.Errorf("cannot group by %q: use %s, %s or %s", by, ByDay, ByProvider, ByConversation)
	}
	r := &Report{By: by, Rows: []Row{}}
	// The totals are read first: they trail the ledger, so a run in between cannot look like a lost line.
	if stats, err := telemetry.ReadStats(dir); err != nil {
		r.AllTimeError = err.Error()
	} else {
		r.AllTime = &stats
	}

	rows := map[string]*Totals{}
	add := func(l *line, changed bool) {
		name := key(l)
		row := cmp.Or(rows[name], &Totals{})
		rows[name] = row
		row.addSpending(l)
		r.Total.addSpending(l)
		if l.DryRun {
			r.DryRun.addSpending(l)
			r.DryRun.addEffects(l, changed)
		} else {
			row.addEffects(l, changed)
			r.Total.addEffects(l, changed)
		}
	}

	peaks := map[string]*peak{}
	r.BadLines, err = readLog(filepath.Join(dir, telemetry.LedgerFile), func(l *line) {
		if l.New == nil {
			peaks[l.Session] = cmp.Or(peaks[l.Session], &peak{})
			l.New = peaks[l.Session].advance(l)
			r.ReferenceLines++
		}
		add(l, true)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	r.Partial = r.AllTime != nil && r.AllTime.Changed > r.Total.Requests+r.BadLines

	start := r.Total.First
	bad, err := readLog(filepath.Join(dir, telemetry.OverheadFile), func(l *line) {
		// A cost from a time whose savings have rotated away would read as a loss. AllTime has both.
		if !r.Partial || !l.At.Before(start) {
			add(l, false)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading the overhead log: %w", err)
	}
	r.BadLines += bad

	r.Total.finish()
	r.DryRun.finish()
	for name, totals := range rows {
		totals.finish()
		r.Rows = append(r.Rows, Row{name, *totals})
	}
	slices.SortFunc(r.Rows, func(a, b Row) int { return cmp.Or(a.Last.Compare(b.Last), cmp.Compare(a.Key, b.Key)) })
	return r, nil
}

// rowKeys give the name of a line's row.
var rowKeys = map[Grouping]func(*line) string{
	ByDay:          func(l *line) string { return l.At.Local().Format(time.DateOnly) },
	ByProvider:     func(l *line) string { return strings.TrimSuffix(l.Provider+":"+l.Model, ":") },
	ByConversation: func(l *line) string { return l.Session },
}

// Follow shows a report now, and a new one whenever the ledger has changed, until ctx ends or show fails. Each is
// built afresh: the ledger is small, and so rotation, truncation and deletion need no care.
func Follow(ctx context.Context, dir string, by Grouping, interval time.Duration, show func(*Report) error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		shown := stampsOf(dir)
		r, err := Build(dir, by)
		if err != nil {
			return err
		}
		if err := show(r); err != nil {
			return err
		}
		for changed := false; !changed; changed = stampsOf(dir) != shown {
			select {
			case <-ctx.Done():
				return nil
			case <-ticker.C:
			}
		}
	}
}

type stamp struct{ size, modified int64 }

func stampsOf(dir string) (stamps [2]stamp) {
	for i, name := range []string{telemetry.LedgerFile, telemetry.OverheadFile} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			stamps[i] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return stamps
}

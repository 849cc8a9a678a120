package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"fast-opencode-compaction/internal/textutil"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Row is the score of one conversation.
type Row struct {
	Session string `json:"session"`
	Title   string `json:"title,omitempty"`
	Model   string `json:"model,omitempty"`
	Score
}

func (s Score) change() float64 { return s.Pruned.Bill/s.Unpruned.Bill - 1 }

// Summary is the outcome of replaying several conversations.
type Summary struct {
	Score
	Median float64 `json:"medianChange"` // of a conversation's bill, as a share of it
	Rows   []Row   `json:"rows"`         // the dearest first
}

// Sum adds up conversations, less those without a step.
func Sum(rows []Row) Summary {
	s := Summary{Rows: slices.DeleteFunc(append([]Row{}, rows...), func(row Row) bool { return row.Steps == 0 })}
	slices.SortFunc(s.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Unpruned.Bill, a.Unpruned.Bill), cmp.Compare(a.Session, b.Session))
	})
	var changes []float64
	for _, row := range s.Rows {
		s.Add(row.Score)
		changes = append(changes, row.change())
	}
	if slices.Sort(changes); len(changes) > 0 {
		s.Median = (changes[(len(changes)-1)/2] + changes[len(changes)/2]) / 2
	}
	return s
}

// Report gives the tables with what a reader needs to know about them.
func (s Summary) Report() string {
	var rows strings.Builder
	table, unpriced := tabwriter.NewWriter(&rows, 0, 0, 3, ' ', 0), 0
	fmt.Fprintln(table, "conversation\tmodel\tsteps\tbill\tpruned\tchange\tmoney\tsaved\tblind steps")
	for _, row := range s.Rows {
		money, saved := textutil.Dollars(row.Unpruned.Dollars), textutil.Dollars(row.Unpruned.Dollars-row.Pruned.Dollars)
		if row.Unpruned.Dollars == 0 {
			money, saved, unpriced = "-", "-", unpriced+1
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%+.0f%%\t%s\t%s\t%d\n", textutil.Printable(textutil.Line(cmp.Or(row.Title, row.Session), 36)),
			textutil.Printable(textutil.Line(cmp.Or(row.Model, "-"), 30)), row.Steps, tokens(row.Unpruned.Bill), tokens(row.Pruned.Bill), 100*row.change(), money, saved, row.Pruned.BlindSteps)
	}
	_ = table.Flush() // into a string

	verdict := fmt.Sprintf("Pruning would have changed the input bill by %+.0f%%, and the median conversation's by %+.0f%%.", 100*s.change(), 100*s.Median)
	if s.Pruned == s.Unpruned {
		verdict = "Nothing would have been pruned: that starts at thresholdTokens, once it repays the cache."
	} else if s.Unpruned.Dollars > 0 {
		verdict += fmt.Sprintf("\nThat is %s saved of %s.", textutil.Dollars(s.Unpruned.Dollars-s.Pruned.Dollars), textutil.Dollars(s.Unpruned.Dollars))
	}
	if unpriced > 0 {
		verdict += "\nThe money leaves out " + english.Plural(unpriced, "conversation", "") + " whose model has no known price; --prices gives one."
	}
	return fmt.Sprintf(`%s
%s, %s

%s
%s

These are estimates:
- The bill is in uncached input tokens, by each model's cache and list prices. For an unknown model, reads cost 0.1, writes 1.25, and the cache lasts five minutes.
- The host compacts wherever it did, and whenever the window is full. What the model loses by that is not counted.
- A blind step used a name or a line that only pruned text held. It stands for a recall or a re-run, which the bill leaves out.
`, rows.String(), english.Plural(s.Conversations, "conversation", ""), english.Plural(s.Steps, "model step", ""), s.Table(), verdict)
}

// Table sets the pruned requests beside the unpruned ones.
func (s Score) Table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tbill\tmean size\tpeak size\tcache breaks\tblind steps\tblind edits\tblind replies\tmid-task edits")
	for _, row := range []struct {
		name string
		Side
	}{{"no pruning", s.Unpruned}, {"pruned", s.Pruned}} {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d of %d\t%d of %d\t%d\t%d\n", row.name, tokens(row.Bill), tokens(float64(row.Tokens/max(1, s.Steps))),
			tokens(float64(row.Peak)), row.CacheBreaks, row.BlindSteps, s.Steps, row.BlindEdits, s.Edits, row.BlindReplies, row.MidTaskEdits)
	}
	_ = table.Flush() // into a string
	return text.String()
}

func tokens(n float64) string { return strings.ReplaceAll(humanize.SIWithDigits(n, 1, ""), " ", "") }

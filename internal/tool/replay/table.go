package replay

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Report gives the table with what a reader needs to know about it.
func (s Score) Report() string {
	verdict := fmt.Sprintf("Pruning would have changed the input bill by %+.0f%%.", 100*(s.Pruned.Bill/s.Unpruned.Bill-1))
	if s.Pruned == s.Unpruned {
		verdict = "Nothing would have been pruned: that starts at thresholdTokens, once it repays the cache."
	}
	return fmt.Sprintf(`%s, %s

%s
%s These are estimates:
- The bill is in uncached input tokens, with cache reads at 0.1, writes at 1.25, and a cache that lasts five minutes.
- A blind step used a name or a line that only pruned text held. It stands for a recall or a re-run, which the bill leaves out.
`, english.Plural(s.Conversations, "conversation", ""), english.Plural(s.Steps, "model step", ""), s.Table(), verdict)
}

// Table sets the pruned requests beside the unpruned ones.
func (s Score) Table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tbill\tmean size\tpeak size\tcache breaks\tblind steps\tblind edits")
	for _, row := range []struct {
		name string
		Side
	}{{"no pruning", s.Unpruned}, {"pruned", s.Pruned}} {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d of %d\t%d of %d\n", row.name, tokens(row.Bill), tokens(float64(row.Tokens/max(1, s.Steps))),
			tokens(float64(row.Peak)), row.CacheBreaks, row.BlindSteps, s.Steps, row.BlindEdits, s.Edits)
	}
	_ = table.Flush() // into a string
	return text.String()
}

func tokens(n float64) string { return strings.ReplaceAll(humanize.SIWithDigits(n, 1, ""), " ", "") }

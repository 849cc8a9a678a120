package replay

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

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

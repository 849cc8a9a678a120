package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/textutil"
)

// The advice to prune less is a rule of thumb, and needs enough removed calls for their share to mean something.
const (
	highReturnRatio  = 0.10
	minRemovedToWarn = 20
)

const unknown = "-"

const legend = `Counted: requests changed, calls pruned, re-runs and recalls (each once). Cache hits are as the provider reported them.
Estimated: tokens, by length; money, from the model's prices, net of cache rewrites and of the endpoint's cost.
The extra steps that re-runs and recalls take are not subtracted.`

// Text is the report for a person: a table, and notes on what it covers.
func (r *Report) Text() string {
	var sections []string
	if len(r.Rows) > 0 {
		sections = []string{r.table(), legend}
	} else if r.BadLines == 0 && !r.Partial {
		sections = []string{"The ledger has no changed request yet. Pruning starts when a request passes thresholdTokens."}
	}
	if notes := r.notes(); len(notes) > 0 {
		sections = append(sections, strings.Join(notes, "\n"))
	}
	if back, removed := r.Total.Reruns()+r.Total.Recalls(), r.Total.Removed(); removed >= minRemovedToWarn &&
		float64(back) > highReturnRatio*float64(removed) {
		sections = append(sections, fmt.Sprintf("The model re-ran or recalled %s of the pruned calls, which is high. To keep more, "+
			"lower keepThreshold,\nraise preserveRecent or thresholdTokens, or add the tools that it repeats to protectTools.",
			percent(ratio(back, removed))))
	}
	return strings.Join(sections, "\n\n") + "\n"
}

func (r *Report) table() string {
	rows := append(slices.Clip(r.Rows), Row{"total", r.Total})
	// The writer aligns every column to the right; padding the keys to one width puts them on the left.
	width := len(r.By)
	for _, row := range rows {
		width = max(width, len(label(row.Key)))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 0, ' ', tabwriter.AlignRight)
	write := func(key string, cells ...string) {
		fmt.Fprintf(table, "%-*s\t  %s\t\n", width, key, strings.Join(cells, "\t  "))
	}
	write(strings.ToUpper(string(r.By)), "REQUESTS", "TOKENS SAVED", "NET SAVED", "ENDPOINT", "CACHE HITS", "PRUNED", "RE-RUNS", "RECALLS")
	for _, row := range rows {
		write(label(row.Key), count(row.Requests), share(tokens(row.TokensSaved), ratio(row.TokensSaved, row.TokensBefore)),
			row.Money(), textutil.Dollars(row.EndpointCost), percent(row.CacheHitRate), count(row.Removed()),
			share(count(row.Reruns()), row.RerunRatio), share(count(row.Recalls()), row.RecallRatio))
	}
	_ = table.Flush() // a strings.Builder does not fail
	return strings.TrimSuffix(text.String(), "\n")
}

func (r *Report) notes() (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if r.Total.Unpriced > 0 {
		note("* Money leaves out %s without prices.", english.Plural(r.Total.Unpriced, "request", ""))
	}
	if r.ReferenceLines > 0 {
		note("The TypeScript plugin wrote %s, with no costs or cache counts; pruned calls and re-runs there are estimates.",
			english.Plural(r.ReferenceLines, "line", ""))
	}
	if dry := &r.DryRun; dry.Requests > 0 {
		note("Dry runs saved nothing. Without dryRun, %s would have saved %s tokens (net money: %s).",
			english.Plural(dry.Requests, "request", ""), tokens(dry.TokensSaved), dry.Money())
	}
	if all := r.AllTime; r.Partial {
		since := ""
		if !r.Total.First.IsZero() {
			since = ", from " + r.Total.First.Local().Format(time.DateOnly)
		}
		note("Older lines have rotated out of the ledger or been deleted: this covers %s of %s changed requests%s.",
			count(r.Total.Requests), count(all.Changed), since)
		money := ""
		if all.CostBefore > 0 {
			money = ", " + textutil.Dollars(all.CostBefore-all.CostAfter-all.EndpointCost) + " net where prices were known"
		}
		note("All time: %s tokens saved%s; %s spent on the endpoint.", tokens(int64(all.TokensSaved)), money, textutil.Dollars(all.EndpointCost))
	}
	if r.AllTimeError != "" {
		note("The all-time totals could not be read: %s", r.AllTimeError)
	}
	if r.BadLines > 0 {
		note("Skipped %s that could not be read: a ledger has one JSON object a line, as the plugin writes it.", english.Plural(r.BadLines, "line", ""))
	}
	return notes
}

// Money is MoneySaved as text: a dash when it is unknown, and starred when some requests had no prices.
func (t *Totals) Money() string {
	text := unknown
	if t.MoneySaved != nil {
		text = textutil.Dollars(*t.MoneySaved)
	}
	if t.Unpriced > 0 {
		text += "*"
	}
	return text
}

// label escapes what a terminal would act on, and what would shift the columns.
func label(key string) string {
	if key == "" {
		return unknown
	}
	quoted := strconv.QuoteToASCII(key)
	return quoted[1 : len(quoted)-1]
}

func tokens(n int64) string {
	if -1000 < n && n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	value, prefix := humanize.ComputeSI(float64(n))
	return fmt.Sprintf("%.1f%s", value, prefix)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func percent(ratio *float64) string {
	if ratio == nil {
		return unknown
	}
	return fmt.Sprintf("%.0f%%", *ratio*100)
}

func share(amount string, ratio *float64) string {
	if ratio == nil || *ratio == 0 {
		return amount
	}
	return amount + " (" + percent(ratio) + ")"
}

// Package telemetry writes what the plugin did to the state folder: a ledger line for each changed request, all-time
// totals, the last error and a debug log. The ledger and the totals hold counts and lengths, never a conversation's
// text. Several processes may share the folder, and no failure here reaches a request.
package telemetry

import (
	"encoding/json"
	"math"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

// The files in the state folder.
const (
	LedgerFile    = "ledger.jsonl"
	OverheadFile  = "overhead.jsonl" // runs that changed nothing and still cost something, as ledger lines
	StatsFile     = "stats.json"
	DebugFile     = "debug.log"
	LastErrorFile = "last-error.json"

	// RotatedSuffix is added to the name of a log that has reached its size limit.
	RotatedSuffix = ".1"
)

// Entry is a line of the ledger. The fields up to RerunAfterTruncate are the TypeScript plugin's, in its order.
//
// Dropped, Truncated, RerunAfter* and RecallAfter* are cumulative: what this request lacks, and how much of that the
// model has asked for since.
type Entry struct {
	At                 time.Time `json:"at"` // Record sets it to now if it is zero
	Session            string    `json:"session"`
	Provider           string    `json:"provider"`
	Model              string    `json:"model"`
	Reason             string    `json:"reason"`
	Stage              string    `json:"stage"`
	TokensBefore       int       `json:"tokensBefore"`
	TokensAfter        int       `json:"tokensAfter"`
	TokensSaved        int       `json:"tokensSaved"` // set by Record
	Calls              int       `json:"calls"`
	Dropped            int       `json:"dropped"`
	Truncated          int       `json:"truncated"`
	Requests           int       `json:"requests"` // endpoint requests since the conversation's previous run
	Ms                 int64     `json:"ms"`
	RerunAfterDrop     int       `json:"rerunAfterDrop"`
	RerunAfterTruncate int       `json:"rerunAfterTruncate"`

	RecallAfterDrop     int     `json:"recallAfterDrop"`
	RecallAfterTruncate int     `json:"recallAfterTruncate"`
	Judge               string  `json:"judge"`           // who made the newest decisions: local, endpoint or blend
	Trigger             string  `json:"trigger"`         // why this request pruned anew; empty when it only re-applied
	SessionRequests     int     `json:"sessionRequests"` // the conversation's endpoint requests so far
	LastError           string  `json:"lastError"`       // the kind of the last endpoint error
	CacheBroken         bool    `json:"cacheBroken"`
	*Usage                      // nil when the provider has reported nothing new
	Baseline            int     `json:"baseline,omitempty"`   // what the host would have sent, once it would have compacted
	ChatModel           string  `json:"chatModel,omitempty"`  // the language model, as provider/model
	CostBefore          float64 `json:"costBefore,omitempty"` // estimated USD for the input, had nothing been pruned
	CostAfter           float64 `json:"costAfter,omitempty"`  // and as sent; both zero for a model without prices
	EndpointCost        float64 `json:"endpointCost"`         // USD for Requests
	DryRun              bool    `json:"dryRun"`
}

// Usage is the provider's own count for the conversation's latest finished step. The three do not overlap.
type Usage struct {
	CacheRead   int `json:"cacheRead"`
	CacheWrite  int `json:"cacheWrite"`
	InputTokens int `json:"inputTokens"` // neither read from the cache nor written to it
}

// Counts are what was done to calls, and how often the model then ran them again or recalled them.
type Counts struct {
	Dropped             int `json:"dropped"`
	Truncated           int `json:"truncated"`
	RerunAfterDrop      int `json:"rerunAfterDrop"`
	RerunAfterTruncate  int `json:"rerunAfterTruncate"`
	RecallAfterDrop     int `json:"recallAfterDrop"`
	RecallAfterTruncate int `json:"recallAfterTruncate"`
}

// Add adds more to c.
func (c *Counts) Add(more Counts) {
	c.Dropped += more.Dropped
	c.Truncated += more.Truncated
	c.RerunAfterDrop += more.RerunAfterDrop
	c.RerunAfterTruncate += more.RerunAfterTruncate
	c.RecallAfterDrop += more.RecallAfterDrop
	c.RecallAfterTruncate += more.RecallAfterTruncate
}

// Run is one call of a hook.
type Run struct {
	Entry
	Fresh  Counts // what is new in this run
	Failed bool
}

func (r *Run) complete() {
	if r.At.IsZero() {
		r.At = time.Now()
	}
	if r.Failed && r.TokensAfter == 0 {
		r.TokensAfter = r.TokensBefore // it stopped before measuring, and the request went out whole
	}
	r.TokensSaved = max(0, r.TokensBefore-r.TokensAfter)
	r.CostBefore, r.CostAfter, r.EndpointCost = roundCost(r.CostBefore), roundCost(r.CostAfter), roundCost(r.EndpointCost)
}

// Saving gives the tokens that the host would have sent, and how many fewer were. Just after the host would have compacted,
// that can be below zero.
func Saving(before, saved, baseline int) (int, int) {
	if baseline == 0 {
		return before, saved
	}
	return baseline, saved - (before - baseline)
}

func (r *Run) changed() bool {
	return r.Dropped+r.Truncated > 0 || r.TokensAfter != r.TokensBefore
}

// file names the log that the run belongs in, if any.
func (r *Run) file() string {
	switch {
	case r.changed():
		return LedgerFile
	case r.Requests > 0 || r.EndpointCost != 0 || r.CostAfter != r.CostBefore || r.Fresh != Counts{}:
		return OverheadFile
	}
	return ""
}

func (r *Run) line() []byte {
	// Only a number that is not finite could fail, and complete has removed those.
	fresh, _ := jsonv2.Marshal(r.Fresh, jsonv2.OmitZeroStructFields(true))
	line, _ := json.Marshal(struct {
		At string `json:"at"` // hides Entry.At, which would be written with nanoseconds
		*Entry
		Fresh json.RawMessage `json:"new"`
	}{timestamp(r.At), &r.Entry, fresh})
	return append(line, '\n')
}

func timestamp(t time.Time) string {
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// roundCost rounds away the noise of binary fractions, and gives zero for what JSON cannot hold.
func roundCost(amount float64) float64 {
	rounded := math.Round(amount*1e9) / 1e9
	if math.IsNaN(rounded) || math.IsInf(rounded, 0) {
		return 0
	}
	return rounded
}

package telemetry

// Stats are the all-time totals in stats.json. The fields up to UpdatedAt are the reference plugin's, in its order.
// A dry run adds to what was spent and not to what was changed or saved.
type Stats struct {
	Runs               int64                    `json:"runs"`
	Changed            int64                    `json:"changed"`
	Calls              int64                    `json:"calls"`
	Dropped            int64                    `json:"dropped"`
	Truncated          int64                    `json:"truncated"`
	Requests           int64                    `json:"requests"`
	Failures           int64                    `json:"failures"`
	RerunAfterDrop     int64                    `json:"rerunAfterDrop"`
	RerunAfterTruncate int64                    `json:"rerunAfterTruncate"`
	TokensBefore       int64                    `json:"tokensBefore"`
	TokensAfter        int64                    `json:"tokensAfter"`
	TokensSaved        int64                    `json:"tokensSaved"`
	Ms                 int64                    `json:"ms"`
	ByProvider         map[string]ProviderStats `json:"byProvider"` // by provider:model
	UpdatedAt          string                   `json:"updatedAt"`

	RecallAfterDrop     int64   `json:"recallAfterDrop"`
	RecallAfterTruncate int64   `json:"recallAfterTruncate"`
	DryRuns             int64   `json:"dryRuns"`
	CostBefore          float64 `json:"costBefore"`
	CostAfter           float64 `json:"costAfter"`
	EndpointCost        float64 `json:"endpointCost"`
}

// ProviderStats are the totals of one decision provider and model.
type ProviderStats struct {
	Runs               int64 `json:"runs"`
	Changed            int64 `json:"changed"`
	Dropped            int64 `json:"dropped"`
	Truncated          int64 `json:"truncated"`
	Requests           int64 `json:"requests"`
	TokensSaved        int64 `json:"tokensSaved"`
	RerunAfterDrop     int64 `json:"rerunAfterDrop"`
	RerunAfterTruncate int64 `json:"rerunAfterTruncate"`

	RecallAfterDrop     int64 `json:"recallAfterDrop"`
	RecallAfterTruncate int64 `json:"recallAfterTruncate"`
}

func statsOf(run *Run) Stats {
	s := Stats{
		Runs: 1, Calls: int64(run.Calls), Requests: int64(run.Requests), Ms: run.Ms, EndpointCost: run.EndpointCost,
		TokensBefore: int64(run.TokensBefore), TokensAfter: int64(run.TokensBefore),
	}
	if run.Failed {
		s.Failures = 1
	}
	if run.DryRun {
		s.DryRuns = 1
	} else {
		if run.changed() {
			s.Changed = 1
		}
		s.TokensAfter, s.TokensSaved = int64(run.TokensAfter), int64(run.TokensSaved)
		s.CostBefore, s.CostAfter = run.CostBefore, run.CostAfter
		s.Dropped, s.Truncated = int64(run.Fresh.Dropped), int64(run.Fresh.Truncated)
		s.RerunAfterDrop, s.RerunAfterTruncate = int64(run.Fresh.RerunAfterDrop), int64(run.Fresh.RerunAfterTruncate)
		s.RecallAfterDrop, s.RecallAfterTruncate = int64(run.Fresh.RecallAfterDrop), int64(run.Fresh.RecallAfterTruncate)
	}
	s.ByProvider = map[string]ProviderStats{run.Provider + ":" + run.Model: {
		Runs: 1, Changed: s.Changed, Dropped: s.Dropped, Truncated: s.Truncated, Requests: s.Requests,
		TokensSaved: s.TokensSaved, RerunAfterDrop: s.RerunAfterDrop, RerunAfterTruncate: s.RerunAfterTruncate,
		RecallAfterDrop: s.RecallAfterDrop, RecallAfterTruncate: s.RecallAfterTruncate,
	}}
	return s
}

func (s *Stats) add(more Stats) {
	s.Runs += more.Runs
	s.Changed += more.Changed
	s.Calls += more.Calls
	s.Dropped += more.Dropped
	s.Truncated += more.Truncated
	s.Requests += more.Requests
	s.Failures += more.Failures
	s.RerunAfterDrop += more.RerunAfterDrop
	s.RerunAfterTruncate += more.RerunAfterTruncate
	s.TokensBefore += more.TokensBefore
	s.TokensAfter += more.TokensAfter
	s.TokensSaved += more.TokensSaved
	s.Ms += more.Ms
	s.RecallAfterDrop += more.RecallAfterDrop
	s.RecallAfterTruncate += more.RecallAfterTruncate
	s.DryRuns += more.DryRuns
	s.CostBefore += more.CostBefore
	s.CostAfter += more.CostAfter
	s.EndpointCost += more.EndpointCost
	if s.ByProvider == nil {
		s.ByProvider = map[string]ProviderStats{}
	}
	for key, totals := range more.ByProvider {
		s.ByProvider[key] = s.ByProvider[key].plus(totals)
	}
}

func (p ProviderStats) plus(more ProviderStats) ProviderStats {
	p.Runs += more.Runs
	p.Changed += more.Changed
	p.Dropped += more.Dropped
	p.Truncated += more.Truncated
	p.Requests += more.Requests
	p.TokensSaved += more.TokensSaved
	p.RerunAfterDrop += more.RerunAfterDrop
	p.RerunAfterTruncate += more.RerunAfterTruncate
	p.RecallAfterDrop += more.RecallAfterDrop
	p.RecallAfterTruncate += more.RecallAfterTruncate
	return p
}

package telemetry

// Stats are the all-time totals in stats.json. A dry run adds to what was spent and not to what was changed or saved.
type Stats struct {
	ProviderStats                          // of all providers together
	Calls         int                      `json:"calls"`
	Failures      int                      `json:"failures"`
	DryRuns       int                      `json:"dryRuns"`
	TokensBefore  int                      `json:"tokensBefore"`
	TokensAfter   int                      `json:"tokensAfter"`
	Ms            int                      `json:"ms"`
	CostBefore    float64                  `json:"costBefore"`
	CostAfter     float64                  `json:"costAfter"`
	EndpointCost  float64                  `json:"endpointCost"`
	UpdatedAt     string                   `json:"updatedAt"`
	ByProvider    map[string]ProviderStats `json:"byProvider"` // by provider:model
}

// ProviderStats are the totals of one decision provider and model.
type ProviderStats struct {
	Runs        int `json:"runs"`
	Changed     int `json:"changed"`
	Requests    int `json:"requests"`
	TokensSaved int `json:"tokensSaved"`
	Counts
}

func statsOf(run *Run) Stats {
	s := Stats{
		ProviderStats: ProviderStats{Runs: 1, Requests: run.Requests},
		Calls:         run.Calls, Ms: int(run.Ms), EndpointCost: run.EndpointCost, TokensBefore: run.TokensBefore, TokensAfter: run.TokensBefore,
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
		s.TokensBefore, s.TokensSaved = Saving(run.TokensBefore, run.TokensSaved, run.Baseline)
		s.TokensAfter, s.Counts = run.TokensAfter, run.Fresh
		s.CostBefore, s.CostAfter = run.CostBefore, run.CostAfter
	}
	s.ByProvider = map[string]ProviderStats{run.Provider + ":" + run.Model: s.ProviderStats}
	return s
}

func (s *Stats) add(more Stats) {
	s.ProviderStats = s.plus(more.ProviderStats)
	s.Calls += more.Calls
	s.Failures += more.Failures
	s.DryRuns += more.DryRuns
	s.TokensBefore += more.TokensBefore
	s.TokensAfter += more.TokensAfter
	s.Ms += more.Ms
	s.CostBefore = roundCost(s.CostBefore + more.CostBefore)
	s.CostAfter = roundCost(s.CostAfter + more.CostAfter)
	s.EndpointCost = roundCost(s.EndpointCost + more.EndpointCost)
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
	p.Requests += more.Requests
	p.TokensSaved += more.TokensSaved
	p.Counts.Add(more.Counts)
	return p
}

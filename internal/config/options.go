// Package config reads the plugin's options and finds its state folder.
package config

// Options are the plugin's settings, validated and with every default filled in.
type Options struct {
	Enabled bool
	DryRun  bool

	Provider         string // "local" when there is no endpoint
	BaseURL          string
	Model            string
	APIKey           string
	APIKeyEnv        string
	APIKeyCommand    []string
	Headers          map[string]string
	TimeoutMs        int
	WaitMs           int
	DailyRequestCap  int
	MaxStateTokens   int
	MaxRequestTokens int

	KeepThreshold   *float64 // nil for "auto"
	PreserveRecent  int
	ThresholdTokens int
	ProtectTools    []string
	CacheTTLMs      int // 0 follows the model
	PruneToast      bool

	Archive      bool
	ArchiveMaxMB int
	KeepDeleted  bool

	Memory          string // "auto", "always" or "off"
	SummaryModel    string // "provider/model"; empty for extractive summaries
	SummaryDailyCap int
}

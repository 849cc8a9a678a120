// Package config reads the plugin's options and finds its state folder.
package config

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// Options are the plugin's settings, validated and with every default filled in.
type Options struct {
	Enabled bool
	DryRun  bool

	Provider         string // "local" when there is no endpoint
	BaseURL          string
	MovedURL         string // where to go when BaseURL answers 404 or 410; usually empty
	Model            string
	APIKey           string // from the option, or else from the variable that APIKeyEnv names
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
	ThresholdShare  float64 // of the window; see Threshold
	ProtectTools    []string
	ProtectPaths    []string
	CacheTTLMs      int // 0 follows the model
	PruneToast      bool

	Archive      bool
	ArchiveMaxMB int
	KeepDeleted  bool

	Memory          string // "auto", "always" or "off"
	SummaryModel    string // "provider/model"; empty for extractive summaries
	SummaryDailyCap int

	overrides  []override
	directory  string
	keyFromEnv bool
	detected   bool // Provider comes from a key in the environment
}

// Default gives the settings of a user who has set nothing and has no key.
func Default() Options {
	return Options{
		Enabled:          true,
		Provider:         Local,
		TimeoutMs:        20_000,
		WaitMs:           2000,
		DailyRequestCap:  200,
		MaxStateTokens:   25_000,
		MaxRequestTokens: 30_000,
		PreserveRecent:   6,
		ThresholdTokens:  60_000,
		ProtectTools:     []string{"skill", "question"},
		PruneToast:       true,
		Archive:          true,
		ArchiveMaxMB:     2048,
		Memory:           "auto",
		SummaryDailyCap:  200,
	}
}

// Threshold gives the size of request, in tokens, at which pruning starts. A window of 0 is unknown.
func (o Options) Threshold(window int) int {
	if o.ThresholdShare > 0 && window > 0 {
		return int(math.Round(o.ThresholdShare * float64(window)))
	}
	return o.ThresholdTokens
}

// Protects reports whether the tool's results must never be pruned.
func (o Options) Protects(tool string) bool {
	return slices.ContainsFunc(o.ProtectTools, func(glob string) bool { return matchesName(glob, tool) })
}

// KeySource says where the endpoint's key comes from, without showing it.
func (o Options) KeySource() string {
	switch {
	case o.Provider == Local:
		return "none needed"
	case o.keyFromEnv:
		return "the variable " + o.APIKeyEnv
	case o.APIKey != "":
		return "the apiKey option"
	case len(o.APIKeyCommand) > 0:
		return "the output of apiKeyCommand"
	case o.APIKeyEnv != "" && o.APIKeyEnv == providers[o.Provider].keyVariable:
		return "none: " + o.APIKeyEnv + " is not set"
	case o.APIKeyEnv != "":
		// Not named, since people put the key itself there by mistake.
		return "none: the variable that apiKeyEnv names is not set"
	}
	return "none"
}

const (
	stateDirVariable = "FAST_OPENCODE_COMPACTION_STATE_DIR"
	cacheDirVariable = "FAST_OPENCODE_COMPACTION_CACHE_DIR"
	debugVariable    = "FAST_OPENCODE_COMPACTION_DEBUG"
)

// StateDir gives the path of the state folder. It does not create it.
func StateDir() (string, error) {
	if dir := os.Getenv(stateDirVariable); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no state folder: %w; set %s", err, stateDirVariable)
	}
	return filepath.Join(home, ".local", "share", "opencode", "fast-opencode-compaction"), nil
}

// CacheDir gives the path of the folder for what can be downloaded again. It does not create it.
func CacheDir() (string, error) {
	if dir := os.Getenv(cacheDirVariable); dir != "" {
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w; set %s", err, cacheDirVariable)
	}
	return filepath.Join(cache, "fast-opencode-compaction"), nil
}

// Debug reports whether the user asked for debug.log.
func Debug() bool { return os.Getenv(debugVariable) == "1" }

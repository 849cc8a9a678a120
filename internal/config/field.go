package config

import (
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxWaitMs = 4000          // the shim gives up on the sidecar after 4.5 s
	maxMs     = math.MaxInt32 // also what a JavaScript timer can hold
	unbounded = 1 << 53
)

// field reads one option. set leaves the default in place and gives false when the value is not what it wants.
type field struct {
	want string
	set  func(value json.RawMessage) bool
}

func (o *Options) fields() map[string]field {
	return map[string]field{
		"enabled": boolean(&o.Enabled),
		"dryRun":  boolean(&o.DryRun),

		"provider":         oneOf(&o.Provider, "typesafe", "zen", "openrouter", "vercel", Custom, Local),
		"baseUrl":          checked(&o.BaseURL, "a full http or https address", isAddress),
		"model":            checked(&o.Model, "a model's name", func(name string) bool { return name != "" }),
		"apiKey":           line(&o.APIKey),
		"apiKeyEnv":        line(&o.APIKeyEnv),
		"apiKeyCommand":    checked(&o.APIKeyCommand, "a list of strings: a program and its arguments", isCommand),
		"headers":          checked(&o.Headers, "an object of header names and one-line strings", areHeaders),
		"timeoutMs":        integer(&o.TimeoutMs, 1, maxMs),
		"waitMs":           integer(&o.WaitMs, 0, maxWaitMs),
		"dailyRequestCap":  integer(&o.DailyRequestCap, 0, unbounded),
		"maxStateTokens":   integer(&o.MaxStateTokens, 300, unbounded),
		"maxRequestTokens": integer(&o.MaxRequestTokens, 500, unbounded),

		"keepThreshold":   threshold(&o.KeepThreshold),
		"preserveRecent":  integer(&o.PreserveRecent, 0, unbounded),
		"thresholdTokens": tokensOrShare(&o.ThresholdTokens, &o.ThresholdShare),
		"protectTools":    globs(&o.ProtectTools, "tool names"),
		"protectPaths":    globs(&o.ProtectPaths, "paths"),
		"cacheTtlMs":      integer(&o.CacheTTLMs, 0, maxMs),
		"pruneToast":      boolean(&o.PruneToast),
		modelsOption:      checked(new(map[string]optionValues), `an object of "provider/model" globs, each with an object of options`, func(map[string]optionValues) bool { return true }),

		"archive":      boolean(&o.Archive),
		"archiveMaxMb": integer(&o.ArchiveMaxMB, 1, math.MaxInt32),
		"keepDeleted":  boolean(&o.KeepDeleted),

		"memory":          oneOf(&o.Memory, "auto", "always", "off"),
		"summaryModel":    checked(&o.SummaryModel, `of the form "provider/model"`, isModelPath),
		"summaryDailyCap": integer(&o.SummaryDailyCap, 0, unbounded),
	}
}

// converted decodes a value as From and stores what convert makes of it.
func converted[From, To any](target *To, want string, convert func(From) (To, bool)) field {
	return field{want, func(raw json.RawMessage) bool {
		var decoded From
		if json.Unmarshal(raw, &decoded) != nil {
			return false
		}
		value, ok := convert(decoded)
		if ok {
			*target = value
		}
		return ok
	}}
}

func checked[T any](target *T, want string, valid func(T) bool) field {
	return converted(target, want, func(value T) (T, bool) { return value, valid(value) })
}

func boolean(target *bool) field {
	return checked(target, "true or false", func(bool) bool { return true })
}

func oneOf(target *string, choices ...string) field {
	return checked(target, "one of "+strings.Join(choices, ", "), func(value string) bool { return slices.Contains(choices, value) })
}

// line trims, since a value that the host filled in from a file ends in a newline.
func line(target *string) field {
	return converted(target, "a string of one line", func(value string) (string, bool) {
		value = strings.TrimSpace(value)
		return value, isLine(value)
	})
}

func integer(target *int, low, high int) field {
	want := fmt.Sprintf("a whole number from %d to %d", low, high)
	if high == unbounded {
		want = fmt.Sprintf("a whole number, %d or more", low)
	}
	return converted(target, want, func(n float64) (int, bool) {
		return int(n), n == math.Trunc(n) && n >= float64(low) && n <= float64(high)
	})
}

// tokensOrShare leaves the tokens as they are when it reads a share, since a model's window may be unknown.
func tokensOrShare(tokens *int, share *float64) field {
	whole := integer(tokens, 0, unbounded)
	return converted(share, whole.want+`, or a share of the window such as "40%" or 0.4`, func(raw json.RawMessage) (float64, bool) {
		if whole.set(raw) {
			return 0, true
		}
		var text string
		if json.Unmarshal(raw, &text) != nil {
			n, err := strconv.ParseFloat(string(raw), 64)
			return n, err == nil && n > 0 && n < 1
		}
		digits, percent := strings.CutSuffix(text, "%")
		n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		return n / 100, percent && err == nil && n > 0 && n <= 100
	})
}

func threshold(target **float64) field {
	return converted(target, `"auto" or a number from 0 to 1`, func(value any) (*float64, bool) {
		if n, ok := value.(float64); ok {
			return &n, n >= 0 && n <= 1
		}
		return nil, value == "auto"
	})
}

func isLine(text string) bool { return !strings.ContainsFunc(text, unicode.IsControl) }

func isAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

func isCommand(argv []string) bool { return len(argv) == 0 || argv[0] != "" }

func isModelPath(text string) bool {
	provider, model, _ := strings.Cut(text, "/")
	return text == "" || provider != "" && model != ""
}

func areHeaders(headers map[string]string) bool {
	illegal := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	for name, value := range headers {
		if name == "" || strings.ContainsFunc(name, illegal) || !isLine(value) {
			return false
		}
	}
	return true
}

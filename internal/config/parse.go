package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/textutil"

	"github.com/agnivade/levenshtein"
)

const judgedLocally = "; the built-in judge decides, and no endpoint is asked"

// Parse reads the plugin's options, a JSON object that may be empty or null. It always gives usable options.
// The messages are for the user; they never show an option's value, since any value could be a misplaced key.
func Parse(raw []byte, getenv func(string) string) (Options, []string) {
	var values map[string]json.RawMessage
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &values) != nil {
		return Default(), []string{"the options must be a JSON object" + judgedLocally}
	}

	options := Default()
	options.Provider = ""
	fields := options.fields()
	given := map[string]bool{}
	var messages []string
	misdirected := false
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, known := fields[name]
		switch {
		case !known:
			name = textutil.Clip(name, 30)
			meant := nearest(name, fields)
			messages = append(messages, fmt.Sprintf("unknown option %q; did you mean %q?", name, meant))
			if directs(meant) && values[meant] == nil && distance(name, meant) <= 2 {
				messages[len(messages)-1] += " Until it is mended, no endpoint is asked"
				misdirected = true
			}
		case string(values[name]) == "null":
		case field.set(values[name]):
			given[name] = true
		case directs(name):
			messages = append(messages, fmt.Sprintf("option %s must be %s%s", name, field.want, judgedLocally))
			misdirected = true
		default:
			messages = append(messages, fmt.Sprintf("option %s must be %s; its default is used", name, field.want))
		}
	}

	if misdirected || options.Provider == Local || !options.Enabled {
		options.useLocal()
	} else if problem := options.chooseEndpoint(getenv); problem != "" {
		options.useLocal()
		messages = append(messages, problem+judgedLocally)
	}
	if options.Provider == Custom {
		options.useSmallBudgets(given)
	}
	if !options.Enabled {
		return options, nil
	}
	return options, messages
}

// Names lists every option.
func Names() []string { return slices.Sorted(maps.Keys(new(Options).fields())) }

// directs reports an option that says where requests go. Its default could be a service that the user meant to avoid.
func directs(name string) bool { return name == "provider" || name == "baseUrl" }

func nearest(name string, fields map[string]field) string {
	return slices.MinFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int {
		return distance(name, a) - distance(name, b)
	})
}

func distance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
}

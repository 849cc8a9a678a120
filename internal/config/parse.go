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

// Problem is something wrong with the options. It never shows an option's value, since any could be a misplaced key.
type Problem struct {
	Cause      string
	Unreadable bool   // a whole file, which may have held any option
	effect     string // what the plugin does about it, worded to follow Cause
}

// String gives the cause, and what the plugin does about it.
func (p Problem) String() string { return p.Cause + p.effect }

// Parse reads the plugin's options, a JSON object that may be empty or null. It always gives usable options.
func Parse(raw []byte, getenv func(string) string) (Options, []Problem) {
	var values optionValues
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &values) != nil {
		return Default(), []Problem{{Cause: "the options must be a JSON object", effect: judgedLocally}}
	}

	options := Default()
	options.Provider = ""
	fields := options.fields()
	given := map[string]bool{}
	var problems []Problem
	badEndpoint := false
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, known := fields[name]
		switch {
		case !known:
			name = textutil.Clip(name, 30)
			meant := nearest(name, fields)
			problems = append(problems, Problem{Cause: fmt.Sprintf("unknown option %q; did you mean %q?", name, meant)})
			if selectsEndpoint(meant) && values[meant] == nil && distance(name, meant) <= 2 {
				problems[len(problems)-1].effect = " Until it is fixed, no endpoint is asked"
				badEndpoint = true
			}
		case string(values[name]) == "null":
		case field.set(values[name]):
			given[name] = true
		case selectsEndpoint(name), name == modelsOption && bytes.Contains(values[name], []byte(`"provider"`)):
			problems = append(problems, Problem{Cause: "option " + name + " must be " + field.want, effect: judgedLocally})
			badEndpoint = true
		default:
			problems = append(problems, Problem{Cause: "option " + name + " must be " + field.want, effect: "; its default is used"})
		}
	}

	overrides, more, doubt := readModels(values.modelsOf())
	options.overrides, problems = overrides, append(problems, more...)

	if badEndpoint || doubt || options.Provider == Local || !options.Enabled {
		options.useLocal()
	} else if cause := options.chooseEndpoint(getenv); cause != "" {
		options.useLocal()
		problems = append(problems, Problem{Cause: cause, effect: judgedLocally})
	}
	for name, value := range smallBudgets {
		if options.Provider == Custom && !given[name] {
			fields[name].set(json.RawMessage(value))
		}
	}
	if !options.Enabled {
		return options, nil
	}
	return options, problems
}

// Names lists every option.
func Names() []string { return slices.Sorted(maps.Keys(new(Options).fields())) }

// selectsEndpoint reports an option that says where requests go. Its default could be a service that the user meant to avoid.
func selectsEndpoint(name string) bool { return name == "provider" || name == "baseUrl" }

func nearest(name string, fields map[string]field) string {
	return slices.MinFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int {
		return distance(name, a) - distance(name, b)
	})
}

func distance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
}

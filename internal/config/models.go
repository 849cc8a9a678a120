package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const modelsOption = "models"

// perModel has the options that can change from one request to the next. So can provider, but only to local.
var perModel = []string{"thresholdTokens", "preserveRecent", "keepThreshold", "protectTools", "protectPaths", "cacheTtlMs", "pruneToast", "waitMs"}

// override is a valid entry of the models option.
type override struct {
	glob   string
	values optionValues
}

// For gives the options that hold for a request to a language model, "provider/id".
func (o Options) For(model string) Options {
	// Zen's key is set for the sake of its language models, so by itself it sends Zen only what is about to go there anyway.
	if o.zenOnly() && !strings.HasPrefix(model, zenModels) {
		o.useLocal()
	}
	overrides := o.overrides
	o.overrides = nil
	for _, entry := range overrides {
		if !matchesName(entry.glob, model) {
			continue
		}
		fields := o.fields()
		for name, value := range entry.values {
			if name == "provider" {
				o.useLocal()
			} else {
				fields[name].set(value)
			}
		}
	}
	return o
}

// readModels gives the entries with the shortest glob first, since the order of an object's keys may not survive the host.
// Doubt says that a faulty one may have been meant to keep a model's conversations from the endpoint.
func readModels(entries map[string]optionValues) (overrides []override, problems []Problem, doubt bool) {
	fields := new(Options).fields()
	for _, glob := range slices.SortedFunc(maps.Keys(entries), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		given, valid := entries[glob], optionValues{}
		report := func(cause string, ofEndpoint bool) {
			problem := Problem{Cause: fmt.Sprintf("option models, %.60q: %s", glob, cause), effect: "; it is ignored"}
			if ofEndpoint {
				problem.effect, doubt = judgedLocally, true
			}
			problems = append(problems, problem)
		}
		if !isGlob(glob) || !strings.ContainsAny(glob, "/*") {
			report(`the key must be a glob of "provider/model", `+globRule, given["provider"] != nil)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			switch field, known := fields[name]; {
			case !known:
				name = fmt.Sprintf("%.30s", name)
				meant := nearest(name, fields)
				report(fmt.Sprintf("unknown option %q (did you mean %q?)", name, meant), selectsEndpoint(meant) && distance(name, meant) <= 2)
			case string(given[name]) == "null":
			case name == "provider" && string(given[name]) == safeValues[name], slices.Contains(perModel, name) && field.set(given[name]):
				valid[name] = given[name]
			case name == "provider":
				report(`provider can only be "local" here`, true)
			case slices.Contains(perModel, name):
				report(name+" must be "+field.want, false)
			default:
				report(name+" cannot differ by model", selectsEndpoint(name))
			}
		}
		overrides = append(overrides, override{glob, valid})
	}
	return overrides, problems, doubt
}

// modelsOf gives the entries of the models option, or nil if it is not an object of objects.
func (v optionValues) modelsOf() map[string]optionValues {
	var entries map[string]optionValues
	if json.Unmarshal(v[modelsOption], &entries) != nil {
		return nil
	}
	return entries
}

func (v optionValues) setModels(entries map[string]optionValues) {
	v[modelsOption], _ = json.Marshal(entries) // they have been read as JSON
}

// inheritModels adds an earlier file's entries, so that a project which tunes one model does not undo the user's choices.
func (v optionValues) inheritModels(earlier optionValues) {
	merged, later := earlier.modelsOf(), v.modelsOf()
	switch {
	case later == nil || earlier[modelsOption] == nil || string(earlier[modelsOption]) == "null":
		return
	case merged == nil: // its fault must still be reported
		v[modelsOption] = earlier[modelsOption]
		return
	}
	for glob, values := range later {
		entry := optionValues{}
		maps.Copy(entry, merged[glob])
		maps.Copy(entry, values)
		merged[glob] = entry
	}
	v.setModels(merged)
}

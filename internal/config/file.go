package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/jsonc"
	"fast-opencode-compaction/internal/textutil"
)

const maxFileBytes = 1 << 20

var (
	// safeOptions may come from an untrusted file. None of them runs a command, sends or stores more, or deletes anything.
	safeOptions = []string{"thresholdTokens", "preserveRecent", "keepThreshold", "protectTools", "protectPaths", "cacheTtlMs", "pruneToast", "memory"}
	// safeValues may too: each makes the plugin do less. The opposite value would undo the user's own choice.
	safeValues = map[string]string{"enabled": "false", "dryRun": "true", "archive": "false", "provider": `"` + Local + `"`}
	// endpointOptions belong to one endpoint, and must not follow a later file to another.
	endpointOptions = []string{"provider", "baseUrl", "model", "apiKey", "apiKeyEnv", "apiKeyCommand", "headers"}
)

// File is an options file, which need not exist.
type File struct {
	Path     string
	Text     []byte // if not nil, its content, and Path is only a name
	Distrust string // for a file that someone else may have written: what would make it trusted
}

type optionValues map[string]json.RawMessage

// Load is Parse for options in files, where a later one overrides an earlier. It skips those that do not exist.
func Load(files []File, getenv func(string) string) (Options, []Problem) {
	merged, broken := optionValues{}, false
	var problems []Problem
	for _, file := range files {
		given, err := file.values()
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			problems, broken = append(problems, Problem{Cause: err.Error(), Unreadable: true, effect: judgedLocally}), true
		case file.Distrust != "":
			if ignored := given.removeUnsafe(); len(ignored) > 0 {
				problems = append(problems, Problem{Cause: fmt.Sprintf("%s: ignoring %s until %s", file.Path, textutil.Clip(strings.Join(ignored, ", "), 200), file.Distrust)})
			}
		}
		merged.override(given)
	}
	if broken { // that file may be the one which keeps the conversation from an endpoint
		merged["provider"] = json.RawMessage(`"` + Local + `"`)
	}
	raw, _ := json.Marshal(merged) // it has been read as JSON
	options, more := Parse(raw, getenv)
	return options, append(problems, more...)
}

// removeUnsafe removes what an untrusted file may not set, directly or for a model, and gives the quoted names.
func (v optionValues) removeUnsafe() (removed []string) {
	entries := v.modelsOf()
	if entries == nil {
		return v.keepSafe()
	}
	delete(v, modelsOption)
	removed = v.keepSafe()
	for _, glob := range slices.Sorted(maps.Keys(entries)) {
		for _, name := range entries[glob].keepSafe() {
			removed = append(removed, name+" in models")
		}
	}
	v.setModels(entries)
	return removed
}

func (v optionValues) keepSafe() (removed []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if !slices.Contains(safeOptions, name) && string(v[name]) != safeValues[name] {
			removed = append(removed, fmt.Sprintf("%.30q", name))
			delete(v, name)
		}
	}
	return removed
}

func (v optionValues) override(later optionValues) {
	for name, value := range later {
		if selectsEndpoint(name) && !bytes.Equal(value, v[name]) {
			maps.DeleteFunc(v, func(name string, _ json.RawMessage) bool { return slices.Contains(endpointOptions, name) })
			break
		}
	}
	later.inheritModels(v)
	maps.Copy(v, later)
}

func (f File) values() (given optionValues, err error) {
	data := f.Text
	if data == nil {
		// A link in a cloned project can lead to a device or a pipe, which never ends.
		if info, err := os.Stat(f.Path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
			return nil, fmt.Errorf("%s: not a file of at most %d MB", f.Path, maxFileBytes>>20)
		}
		if data, err = os.ReadFile(f.Path); err != nil {
			return nil, err
		}
	}
	if data, err = jsonc.Object(data); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	err = json.Unmarshal(data, &given)
	return given, err
}

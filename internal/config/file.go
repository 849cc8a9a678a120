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

	"fast-opencode-compaction/internal/textutil"

	"github.com/tailscale/hujson"
)

const maxFileBytes = 1 << 20

var (
	// tuning is what anybody's file may set. None of it runs a command, sends or stores more, or deletes anything.
	tuning = []string{"thresholdTokens", "preserveRecent", "keepThreshold", "protectTools", "cacheTtlMs", "pruneToast", "memory"}
	// restraints are the values with which anybody's file may make the plugin do less, but not undo the user's.
	restraints = map[string]string{"enabled": "false", "dryRun": "true", "provider": `"` + Local + `"`}
	// endpointOptions belong to one endpoint, and must not follow a later file to another.
	endpointOptions = []string{"provider", "baseUrl", "model", "apiKey", "apiKeyEnv", "apiKeyCommand", "headers"}
)

// File is a place where options can be.
type File struct {
	Path     string
	Distrust string // for a file that someone else may have written: what would make it trusted
}

type optionValues map[string]json.RawMessage

// Load is Parse for options in files, where a later one overrides an earlier. It passes over those that do not exist.
func Load(files []File, getenv func(string) string) (Options, []string) {
	merged, broken := optionValues{}, false
	var problems []string
	for _, file := range files {
		given, err := readValues(file.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			problems, broken = append(problems, err.Error()+judgedLocally), true
		case file.Distrust != "":
			if ignored := given.keepHarmless(); len(ignored) > 0 {
				problems = append(problems, fmt.Sprintf("%s: ignoring %s until %s", file.Path, textutil.Clip(strings.Join(ignored, ", "), 200), file.Distrust))
			}
		}
		merged.override(given)
	}
	if broken { // that file may be the one which keeps the conversation from an endpoint
		merged["provider"] = json.RawMessage(`"` + Local + `"`)
	}
	raw, _ := json.Marshal(merged) // it has been read as JSON
	options, messages := Parse(raw, getenv)
	return options, append(problems, messages...)
}

// keepHarmless removes all but tuning and restraints, and gives the quoted names of what it removed.
func (v optionValues) keepHarmless() (removed []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if !slices.Contains(tuning, name) && string(v[name]) != restraints[name] {
			removed = append(removed, fmt.Sprintf("%.30q", name))
			delete(v, name)
		}
	}
	return removed
}

func (v optionValues) override(later optionValues) {
	for name, value := range later {
		if directs(name) && !bytes.Equal(value, v[name]) {
			maps.DeleteFunc(v, func(name string, _ json.RawMessage) bool { return slices.Contains(endpointOptions, name) })
			break
		}
	}
	maps.Copy(v, later)
}

// readValues reads an object in JSON that may have a BOM, comments and trailing commas. A file with no value in it is empty.
func readValues(path string) (optionValues, error) {
	// A link in a cloned project can lead to a device or a pipe, which never ends.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return nil, fmt.Errorf("%s: not a file of at most %d MB", path, maxFileBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = append(bytes.TrimPrefix(data, []byte("\uFEFF")), '\n') // a line comment must end in a newline
	plain, err := hujson.Standardize(data)
	if err != nil {
		if _, blank := hujson.Parse(append(data, "{}"...)); blank == nil {
			return nil, nil
		}
		// The rest of hujson's message quotes the text, which may be a key.
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return nil, fmt.Errorf("%s: %s: not valid JSON in UTF-8", path, position)
	}
	var given optionValues
	if json.Unmarshal(plain, &given) != nil {
		return nil, fmt.Errorf("%s: not a JSON object", path)
	}
	return given, nil
}

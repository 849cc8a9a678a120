package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/prune"
)

// settings are the flags of a command that runs the planner outside a host.
type settings struct {
	assignments []string
	window      uint
}

func (s *settings) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.assignments, "set", nil, "set one of the plugin's options, as `option=value`; may be repeated")
	cmd.Flags().UintVar(&s.window, "window", 0, "the model's window in `tokens`, near which pruning gets harder")
	_ = cmd.RegisterFlagCompletionFunc("set", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		for _, name := range config.Names() {
			names = append(names, name+"=")
		}
		return names, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
	})
}

func (s *settings) model() prune.Model { return prune.Model{Window: int(s.window)} }

// options gives the defaults with the files and then the assignments. A key in the environment alone never brings in an endpoint.
func (s *settings) options(files ...config.File) (config.Options, error) {
	values := map[string]any{}
	for _, assignment := range s.assignments {
		option, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return config.Options{}, errors.New("--set takes option=value")
		}
		if values[option] = value; json.Valid([]byte(value)) {
			values[option] = json.RawMessage(value)
		}
	}
	raw, _ := json.Marshal(values) // strings and valid JSON
	local := config.File{Text: []byte(`{"provider":"` + config.Local + `"}`)}
	options, problems := config.Load(slices.Concat([]config.File{local}, files, []config.File{{Text: raw}}), os.Getenv)
	if len(problems) == 0 {
		return options, nil
	} else if problems[0].Unreadable { // its cause names the file
		return options, errors.New(problems[0].Cause)
	}
	var sources []string
	for _, file := range files {
		if _, err := os.Stat(file.Path); err == nil {
			sources = append(sources, file.Path)
		}
	}
	if len(values) > 0 {
		sources = append(sources, "--set")
	}
	return options, fmt.Errorf("%s: %s", strings.Join(sources, " or "), problems[0].Cause)
}

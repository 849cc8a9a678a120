package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/codex"
	"fast-opencode-compaction/internal/format/gemini"
	"fast-opencode-compaction/internal/format/opencode/store"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/format/transcript"
)

// Agent is a program whose history can be found with no path.
type Agent struct {
	Name  string // on the command line
	Title string
	Host  string // as in transcript.Info
	add   func(*Source)
}

// Agents are all of them.
var Agents = []Agent{
	{"opencode", "OpenCode", transcript.OpenCode, (*Source).addOpenCode},
	{"pi", "Pi", transcript.Pi, func(s *Source) { s.addOwn(pi.SessionDirs(s.Folders)) }},
	{"claude", "Claude Code", transcript.ClaudeCode, func(s *Source) { s.addOwn(claudecode.Folders()) }},
	{"codex", "Codex", transcript.Codex, func(s *Source) { s.addOwn(codex.Folders()) }},
	{"gemini", "Gemini CLI", transcript.Gemini, func(s *Source) { s.addOwn(gemini.Folders()) }},
}

// Choose gives the agents with these names, or all for none.
func Choose(names []string) ([]Agent, error) {
	var known []string
	for _, agent := range Agents {
		known = append(known, agent.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown agent %q: use %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(Agents), func(a Agent) bool { return len(names) > 0 && !slices.Contains(names, a.Name) }), nil
}

func (s *Source) addOpenCode() {
	dir, err := dataDir()
	if err != nil { // a user with no home folder has none
		return
	}
	for _, path := range hostDatabases(dir) {
		s.addDatabase(path)
	}
	s.Items = append(s.Items, store.ListStorage(filepath.Join(dir, "storage"))...)
}

// addOwn adds those of an agent's folders that are there.
func (s *Source) addOwn(folders []string) {
	for _, folder := range folders {
		if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
			s.addFolder(folder)
		}
	}
}

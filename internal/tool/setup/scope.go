package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/jsonc"
	"fast-opencode-compaction/internal/project"
)

const recordName = Name + ".installed.json"

// scope is the user's configuration folder or a project, with the record of what was written there. A project's record
// is one of its files, so that it reaches everyone who gets the others.
type scope struct {
	root       string
	recordPath string
	shared     bool
	recorded   bool
	record     record
	dryRun     bool

	agent     *Agent // nil for OpenCode
	agentFile string
}

// record names paths relative to the scope's root, with forward slashes.
type record struct {
	About   string                 `json:"about"`
	Folders []string               `json:"folders,omitempty"` // created
	Files   map[string]*fileRecord `json:"files"`
}

// fileRecord is what setup did to one file, so that uninstall can undo it.
type fileRecord struct {
	Created  bool              `json:"created,omitempty"`
	Appended string            `json:"seed,omitempty"`  // appended to a file that held no value, or before a TOML table
	Added    []string          `json:"made,omitempty"`  // containers that were added
	Empty    map[string]string `json:"empty,omitempty"` // the white space in those that were empty
	Plugins  []pluginChange    `json:"plugins,omitempty"`
	Server   *serverEntry      `json:"server,omitempty"`
	Agent    *agentEntry       `json:"agent,omitempty"` // the server, in Claude Code's or Codex's terms
}

type pluginChange struct {
	List     string `json:"list"`
	Spec     string `json:"spec"`
	Replaced string `json:"replaced,omitempty"` // the earlier spec, as it was written; empty if the entry is new
}

// userScope gives OpenCode's for no agent, as does projectScope.
func userScope(agent *Agent) (*scope, error) {
	if agent != nil {
		return agent.userScope()
	}
	dir, err := userDir()
	if err != nil {
		return nil, err
	}
	s := &scope{root: dir, recordPath: filepath.Join(dir, recordName)}
	return s, s.readRecord()
}

func projectScope(agent *Agent, directory string) (*scope, error) {
	if agent != nil {
		return agent.projectScope(directory)
	}
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	root := project.WorkTree(directory) // a linked one has files of its own
	s := &scope{root: root, recordPath: filepath.Join(root, ".opencode", recordName), shared: true}
	return s, s.readRecord()
}

func (s *scope) readRecord() error {
	text, err := readText(s.recordPath)
	if err != nil {
		return err
	}
	s.recorded = text != ""
	plain, err := jsonc.Object([]byte(text))
	if err == nil {
		err = json.Unmarshal(plain, &s.record)
	}
	if s.record.Files == nil {
		s.record.Files = map[string]*fileRecord{}
	}
	// A project's record comes from whoever committed it.
	for name, h := range s.record.Files {
		if h == nil || !filepath.IsLocal(name) {
			err = fmt.Errorf("%q is not a file that setup writes", name)
		}
	}
	if s.shared && slices.ContainsFunc(s.record.Folders, func(name string) bool { return !filepath.IsLocal(name) }) {
		err = errors.New("it names a folder outside the project")
	}
	if err != nil {
		return fmt.Errorf("%s: %w; fix it or delete it", s.recordPath, err)
	}
	return nil
}

func (s *scope) name(path string) string {
	relative, _ := filepath.Rel(s.root, path)
	return filepath.ToSlash(relative)
}

// show gives a path as a message names it.
func (s *scope) show(path string) string {
	if s.shared && project.Within(s.root, path) {
		return s.name(path)
	}
	return path
}

// configFile gives the file that takes a new entry: the one that `opencode mcp add` would pick.
func (s *scope) configFile() string {
	candidates := configFiles(s.root)
	if s.shared {
		candidates = append(candidates, configFiles(filepath.Join(s.root, ".opencode"))...)
	}
	return candidates[max(0, slices.IndexFunc(candidates, exists))]
}

// checkInside refuses a project's file that links to a place outside it, since links come with a clone.
func (s *scope) checkInside(path string) error {
	if target := resolved(path); s.shared && !project.Within(resolved(s.root), target) {
		return fmt.Errorf("%s is a link to %s, outside the project; replace the link, or skip this step", s.name(path), target)
	}
	return nil
}

// change rewrites a file and records it. It reports whether the file now differs.
func (s *scope) change(path string, edit func(text string, h *fileRecord) (string, error)) (bool, error) {
	if err := cmp.Or(s.checkInside(path), s.checkInside(s.recordPath)); err != nil {
		return false, err
	}
	before, err := readText(path)
	if err != nil {
		return false, err
	}
	h := *cmp.Or(s.record.Files[s.name(path)], &fileRecord{}) // a copy, kept only on success
	h.Plugins = slices.Clone(h.Plugins)
	after, err := edit(before, &h)
	if err != nil {
		return false, fmt.Errorf("%s: %w", s.show(path), err)
	} else if after == before || s.dryRun {
		return after != before, nil
	}
	h.Created = h.Created || !exists(path)
	for _, dir := range slices.Concat(ancestors(filepath.Dir(path)), ancestors(filepath.Dir(s.recordPath))) {
		if !exists(dir) && !slices.Contains(s.record.Folders, s.name(dir)) {
			s.record.Folders = append(s.record.Folders, s.name(dir))
		}
	}
	mode := fs.FileMode(0o666)
	if s.agent != nil && !s.shared { // the agent will put credentials in it
		mode = 0o600
	}
	if err := writeText(path, after, mode); err != nil {
		return false, err
	}
	s.record.Files[s.name(path)] = &h
	return true, s.writeRecord()
}

func (s *scope) changeConfig(path string, edit func(*document) error) error {
	_, err := s.change(path, func(text string, h *fileRecord) (string, error) {
		d, err := openDocument(text, h)
		if err == nil {
			err = edit(d)
		}
		return d.text, err
	})
	return err
}

func (s *scope) writeRecord() error {
	s.record.About = "What " + Name + " wrote here. Its uninstall command reads this file."
	return writeText(s.recordPath, layout{lineEnd: "\n", unit: "  "}.format(encode(s.record), "")+"\n", 0o666)
}

// writeOrRemove writes what is left of a file without our part, and deletes it if it is ours and that is nothing.
func writeOrRemove(path, text string, created bool) error {
	if created && strings.TrimPrefix(text, bom) == "" {
		return os.Remove(resolved(path))
	}
	return writeText(path, text, 0o666)
}

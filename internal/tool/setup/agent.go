package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/codex"
	"fast-opencode-compaction/internal/project"
)

// OpenCode is that host's name on the command line.
const OpenCode = "opencode"

// Agent is a program that takes no plugin, only the MCP server.
//
// Its files are edited here and not by its `mcp add`, which needs the program, and in Codex changes the file's line ends.
type Agent struct {
	Name  string // on the command line, and its program's
	Title string

	home        func() string            // its own folder, which gets the user's record
	userFile    func(home string) string // its configuration
	folder      string                   // in a project, for the record
	projectFile string
	consent     string // what it takes before it runs a project's server
	entry       agentEntry
	syntax      syntax
}

// agentEntry is an MCP server in the terms of either agent.
type agentEntry struct {
	Type      string   `json:"type,omitempty" toml:"-"`
	Command   string   `json:"command" toml:"command"`
	Args      []string `json:"args" toml:"args"`
	Variables []string `json:"env_vars,omitempty" toml:"env_vars"`
}

// syntax reads and edits one kind of configuration file. The edits note in the record what it takes to undo them.
type syntax interface {
	// read gives the file's servers by name, and its settings for each project by path.
	read(text string) (servers, projects gjson.Result, err error)
	// put adds our server, or replaces it.
	put(text string, entry *agentEntry, h *fileRecord) (string, error)
	remove(text string, h *fileRecord) (string, error)
}

// ServerVariables are the variables by which the MCP server finds the archive, the options, the hosts' stores and the team.
// Codex gives a server only those that its entry names.
var ServerVariables = []string{
	"FAST_OPENCODE_COMPACTION_STATE_DIR", "FAST_OPENCODE_COMPACTION_CACHE_DIR",
	"FAST_OPENCODE_COMPACTION_SERVER", "FAST_OPENCODE_COMPACTION_SPACE", "FAST_OPENCODE_COMPACTION_API_KEY", "DBUS_SESSION_BUS_ADDRESS",
	"XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_DB", "PI_CODING_AGENT_DIR",
}

// Agents are all of them.
var Agents = []*Agent{
	{
		Name: "claude", Title: "Claude Code", home: claudecode.Home, folder: ".claude", projectFile: ".mcp.json", syntax: jsonSyntax{},
		userFile: func(string) string { return claudecode.StateFile() },
		entry:    agentEntry{Type: "stdio"}, consent: "Claude Code asks each user before it runs a project's server",
	},
	{
		Name: "codex", Title: "Codex", home: codex.Home, folder: ".codex", projectFile: ".codex/config.toml", syntax: tomlSyntax{},
		userFile: func(home string) string { return filepath.Join(home, "config.toml") },
		entry:    agentEntry{Variables: ServerVariables}, consent: "Codex reads that file only in a project that you trust",
	},
}

// AgentNamed gives nil for OpenCode.
func AgentNamed(name string) (*Agent, error) {
	if i := slices.IndexFunc(Agents, func(a *Agent) bool { return a.Name == name }); i >= 0 {
		return Agents[i], nil
	} else if name != OpenCode {
		return nil, fmt.Errorf("no agent %q: use opencode, claude or codex", name)
	}
	return nil, nil
}

// userScope is rooted where the configuration is, which for Claude Code is above its folder.
func (a *Agent) userScope() (*scope, error) {
	if a.home() == "" {
		return nil, errors.New("there is no home folder")
	}
	home, err := filepath.Abs(a.home())
	if err != nil {
		return nil, err
	}
	file, _ := filepath.Abs(a.userFile(home))
	s := &scope{root: filepath.Dir(file), recordPath: filepath.Join(home, recordName), agent: a, agentFile: file}
	return s, s.readRecord()
}

func (a *Agent) projectScope(directory string) (*scope, error) {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	root := project.WorkTree(directory)
	s := &scope{root: root, recordPath: filepath.Join(root, a.folder, recordName), shared: true, agent: a, agentFile: filepath.Join(root, a.projectFile)}
	if resolved(filepath.Dir(s.recordPath)) == resolved(a.home()) { // in the home folder, the two would share their files
		return a.userScope()
	}
	return s, s.readRecord()
}

// AgentConfig is what an agent's files say of our server in one directory.
type AgentConfig struct {
	Servers   []Server // those that run our binary, the user's before the project's
	Namesake  string   // a file in which another server has our name
	Broken    []Broken
	Untrusted string // a file with our server, which the agent does not load here
}

// Load reads the user's configuration, and those of directory, which is absolute, and the folders around it.
func (a *Agent) Load(directory string) (c AgentConfig) {
	var files []string
	if a.home() != "" {
		user, _ := filepath.Abs(a.userFile(a.home()))
		files = append(files, user)
	}
	root := project.WorkTree(directory)
	for _, dir := range ancestors(directory) {
		if path := filepath.Join(dir, a.projectFile); project.Within(root, resolved(dir)) && !slices.Contains(files, path) {
			files = append(files, path)
		}
	}
	var here []gjson.Result // the user's settings for this project
	for i, path := range files {
		text, err := readText(path)
		servers, projects, invalid := a.syntax.read(text)
		if err = cmp.Or(err, invalid); err != nil {
			c.Broken = append(c.Broken, Broken{Err: fmt.Errorf("%s: %w", path, err), MentionsPlugin: strings.Contains(text, Name)})
			continue
		}
		if i == 0 {
			byPath := projects.Map()
			for _, dir := range []string{directory, root, project.Root(directory)} {
				here = append(here, byPath[dir], byPath[filepath.ToSlash(dir)])
			}
		}
		before := len(c.Servers)
		c.add(path, servers)
		trusted := slices.ContainsFunc(here, func(settings gjson.Result) bool { return settings.Get("trust_level").Str == "trusted" })
		if a.Name == "codex" && i > 0 && len(c.Servers) > before && !trusted {
			c.Untrusted = path
		}
	}
	for _, settings := range here { // Claude Code's third scope, and its switches
		c.add(files[0], settings.Get("mcpServers"))
		for _, off := range settings.Get("[disabledMcpServers,disabledMcpjsonServers]|@flatten").Array() {
			for i := range c.Servers {
				c.Servers[i].Disabled = c.Servers[i].Disabled || c.Servers[i].Key == off.Str
			}
		}
	}
	return c
}

func (c *AgentConfig) add(source string, servers gjson.Result) {
	servers.ForEach(func(key, entry gjson.Result) bool {
		server := Server{Source: source, Key: key.Str, Command: []string{entry.Get("command").Str}, Disabled: entry.Get("enabled").Type == gjson.False}
		for _, word := range entry.Get("args").Array() {
			server.Command = append(server.Command, word.String())
		}
		c.Servers = slices.DeleteFunc(c.Servers, func(earlier Server) bool { return earlier.Key == key.Str })
		if server.isOurs() {
			c.Servers = append(c.Servers, server)
		} else if key.Str == Name {
			c.Namesake = source
		}
		return true
	})
}

// agentServer adds the MCP server, with every tool, unless the agent already runs it here.
func (in *Installer) agentServer(a *Agent) (string, error) {
	directory, err := filepath.Abs(in.directory)
	if err != nil {
		return "", err
	}
	found := a.Load(directory)
	if i := slices.IndexFunc(found.Broken, func(b Broken) bool { return b.MentionsPlugin }); i >= 0 {
		return "", found.Broken[i].Err
	} else if found.Namesake != "" {
		return "", fmt.Errorf("%s: another server has the name %s; rename it", found.Namesake, Name)
	}
	_, notOnPath := exec.LookPath(Name)
	s, note := in.destination(notOnPath != nil)
	verb, present := "added to", Server{Command: []string{""}}
	if len(found.Servers) > 0 {
		verb, note, present = "updated in", "", found.Servers[0]
		if s = in.user; present.Source != s.agentFile {
			s = in.project
		}
	} else if s.shared {
		note = "\n" + a.consent
	}
	entry := a.entry
	switch entry.Args, entry.Command = []string{"mcp"}, present.Command[0]; {
	case s.shared:
		entry.Command = Name
	case !filepath.IsAbs(entry.Command) || !exists(entry.Command):
		entry.Command = in.stableBinaryPath()
	}
	changed, err := s.change(s.agentFile, func(text string, h *fileRecord) (string, error) {
		if present.Source != "" && (!a.isAsWritten(text, h) || reflect.DeepEqual(h.Agent, &entry)) {
			return text, nil
		}
		h.Agent = &entry
		return a.syntax.put(text, &entry, h)
	})
	if !changed && err == nil {
		return "already in " + in.project.show(present.Source), nil
	}
	return verb + " " + s.show(s.agentFile) + note, err
}

// isAsWritten reports whether a file's entry still says what the record does.
func (a *Agent) isAsWritten(text string, h *fileRecord) bool {
	servers, _, err := a.syntax.read(text)
	now, _ := servers.Get(Name).Value().(map[string]any)
	// The agents add these themselves: an empty environment, and the tools that the user has allowed for good.
	maps.DeleteFunc(now, func(key string, value any) bool { return key == "tools" || key == "env" && encode(value) == "{}" })
	return err == nil && h.Agent != nil && reflect.DeepEqual(now, gjson.Parse(encode(h.Agent)).Value())
}

func (a *Agent) withoutEntry(text string, h *fileRecord) (string, error) {
	if _, _, err := a.syntax.read(text); err != nil || !a.isAsWritten(text, h) {
		return text, err
	}
	return a.syntax.remove(text, h)
}

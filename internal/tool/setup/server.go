package setup

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"fast-opencode-compaction/internal/jsonc"
	"fast-opencode-compaction/internal/project"
)

type serverEntry struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command"`
	Environment map[string]string `json:"environment,omitempty"`
	Codemode    bool              `json:"codemode"` // with it, a model reaches the tools only from inside a script
}

// sharedPath is the PATH of an entry that may be committed. OpenCode's service need not have the PATH of the user's shell, so
// this adds the folder of CommandPath, in terms that hold on any machine.
const sharedPath = "{env:PATH}:{env:XDG_CACHE_HOME}/" + Name + "/bin:{env:HOME}/.cache/" + Name + "/bin"

// Executable gives the binary's file name on this system.
func Executable() string {
	if runtime.GOOS == "windows" {
		return Name + ".exe"
	}
	return Name
}

// Server adds the MCP server, unless OpenCode already runs it here. It goes after Plugin: beside the plugin, whose recall
// tool searches and reads, the server has only the tools for notes.
func (in *Installer) Server() (string, error) {
	if in.agent != nil {
		return in.agentServer(in.agent)
	}
	host, err := in.load()
	if err != nil {
		return "", err
	}
	plugin, _ := host.Plugin()
	withPlugin := plugin.Kind == Ours
	if len(host.Servers) > 0 {
		return in.refreshServer(host.Servers[0], withPlugin)
	}

	_, notOnPath := exec.LookPath(Name)
	s, note := in.destination(!in.chosen.shared || notOnPath != nil || !in.linkCommand())
	entry := in.serverEntry(s, withPlugin)
	path := s.configFile()
	err = s.changeConfig(path, func(d *document) error {
		for _, keys := range [][]string{{"mcp", "servers", Name}, {"mcp", Name}} {
			if other, taken := find(d.root, keys...); taken {
				return fmt.Errorf("line %d: another server has the name %s; rename it", lineOf(d.text, other.StartOffset), Name)
			}
		}
		d.record.Server = entry
		return d.add([]string{"mcp", "servers"}, Name, encode(entry))
	})
	return fmt.Sprintf("added to %s%s", s.show(path), note), err
}

// RunsServer reports whether OpenCode runs the MCP server in directory.
func RunsServer(directory string) bool {
	host, err := Load(directory)
	return err == nil && slices.ContainsFunc(host.Servers, func(s Server) bool { return !s.Disabled })
}

// serverEntry gives an entry that starts whatever PATH OpenCode has.
func (in *Installer) serverEntry(s *scope, withPlugin bool) *serverEntry {
	entry := &serverEntry{Type: "local", Command: []string{in.stableBinaryPath(), "mcp"}}
	if s.shared {
		entry.Command[0], entry.Environment = Name, map[string]string{"PATH": sharedPath}
	}
	if withPlugin {
		entry.Command = append(entry.Command, notesOnlyFlag)
	}
	return entry
}

// linkCommand puts a link to this program at CommandPath, unless the shim has a copy there. It reports whether sharedPath,
// whose separator is not Windows's, now leads to the program.
func (in *Installer) linkCommand() bool {
	if runtime.GOOS == "windows" {
		return false
	}
	if _, err := os.Stat(CommandPath()); err == nil || in.user.dryRun {
		return true
	}
	_ = os.Remove(CommandPath()) // a link to where the program used to be
	return os.MkdirAll(filepath.Dir(CommandPath()), 0o700) == nil && os.Symlink(in.stableBinaryPath(), CommandPath()) == nil
}

// unlinkCommand undoes linkCommand.
func unlinkCommand() {
	if _, err := os.Readlink(CommandPath()); err == nil && os.Remove(CommandPath()) == nil {
		for dir := filepath.Dir(CommandPath()); project.Within(CacheDir(), dir); dir = filepath.Dir(dir) {
			removeEmptyFolder(dir)
		}
	}
}

// refreshServer updates an entry that is still as we wrote it, after the plugin was added or removed or the binary moved.
func (in *Installer) refreshServer(present Server, withPlugin bool) (string, error) {
	message := "already in " + in.project.show(present.Source)
	// A user's entry serves every project, so the plugin's absence from this one must not widen it.
	if s := in.owner(present.Source); s != nil {
		wanted, updated := in.serverEntry(s, withPlugin || !s.shared && present.NotesOnly()), false
		if program := present.Command[0]; s.shared {
			in.linkCommand() // the entry may have come with a clone
		} else if filepath.IsAbs(program) && exists(program) {
			wanted.Command[0] = program
		}
		err := s.changeConfig(present.Source, func(d *document) error {
			value, ours := d.ownServer()
			if updated = ours && !reflect.DeepEqual(d.record.Server, wanted); !updated {
				return nil
			}
			d.record.Server = wanted
			return d.rewrite(value, wanted)
		})
		if err != nil || updated {
			return "updated in " + s.show(present.Source), err
		}
	}
	if withPlugin && !present.NotesOnly() {
		message += "; add " + notesOnlyFlag + " to its command, or the model gets two tools for one search"
	}
	return message, nil
}

// ownServer finds the entry that the record describes, if it still says the same.
func (d *document) ownServer() (hujson.Value, bool) {
	value, found := find(d.root, "mcp", "servers", Name)
	if !found || d.record.Server == nil {
		return value, false
	}
	var now, written any
	text := d.text[value.StartOffset:value.EndOffset]
	plain, _ := jsonc.Object([]byte(text))
	_ = json.Unmarshal(plain, &now)
	_ = json.Unmarshal([]byte(encode(d.record.Server)), &written)
	hasComments := strings.Count(text, "/") > strings.Count(string(plain), "/") // plain keeps every string as it is spelt
	return value, reflect.DeepEqual(now, written) && !hasComments
}

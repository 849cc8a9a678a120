package setup

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"fast-opencode-compaction/internal/jsonc"
)

type serverEntry struct {
	Type     string   `json:"type"`
	Command  []string `json:"command"`
	Codemode bool     `json:"codemode"` // with it, a model reaches the tools only from inside a script
}

// Executable gives the binary's file name on this system.
func Executable() string {
	if runtime.GOOS == "windows" {
		return Name + ".exe"
	}
	return Name
}

// Server adds the MCP server, unless OpenCode already runs it here. It goes after Plugin: beside the plugin, whose recall
// tool searches and reads, the server only saves notes.
func (in *Installer) Server() (string, error) {
	host, err := in.load()
	if err != nil {
		return "", err
	}
	plugin, _ := host.Plugin()
	withPlugin := plugin.Kind == Ours
	_, absent := exec.LookPath(Name)
	onPath := absent == nil
	entry := &serverEntry{Type: "local", Command: []string{Name, "mcp"}}
	if !onPath {
		entry.Command[0] = in.stableBinaryPath()
	}
	if withPlugin {
		entry.Command = append(entry.Command, notesOnlyFlag)
	}
	if len(host.Servers) > 0 {
		return in.refreshServer(host.Servers[0], entry, withPlugin, onPath)
	}

	s, note := in.destination(!onPath)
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

// refreshServer updates an entry that is still as we wrote it, after the plugin was added or removed or the binary moved.
func (in *Installer) refreshServer(present Server, wanted *serverEntry, withPlugin, onPath bool) (string, error) {
	message := "already in " + in.project.show(present.Source)
	s := in.owner(present.Source)
	if program := present.Command[0]; program == Name && s != in.user || exists(program) || program == Name && onPath {
		wanted.Command[0] = program
	}
	if slices.Equal(present.Command, wanted.Command) {
		if wanted.Command[0] == Name && !onPath {
			message += ", but it cannot start until " + Name + " is on PATH"
		}
		return message, nil
	}
	updated := false
	// A user's entry serves every project, so the plugin's absence from this one must not widen it.
	if s != nil && (s.shared && wanted.Command[0] == Name || !s.shared && (withPlugin || !present.NotesOnly())) {
		err := s.changeConfig(present.Source, func(d *document) error {
			value, ours := d.ownServer()
			if updated = ours; !ours {
				return nil
			}
			d.record.Server = wanted
			command, _ := find(value, "command")
			indent, _ := indentAt(d.text, command.StartOffset)
			return d.replace(command, layoutOf(d.text, d.root).format(encode(wanted.Command), indent))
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

package setup

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Plugin is one entry of a configuration's plugin list, or one item of a plugins folder.
type Plugin struct {
	Source  string // a file, a folder or a variable
	Spec    string // may hold a password; show Label instead
	Options []byte
	Dir     string // where its package is, if that is known
	Kind    Kind

	key    string // the list that holds it
	target string // Spec, with a path made absolute
}

// Kind says how a plugin entry relates to this program.
type Kind int

const (
	Foreign  Kind = iota
	Ours          // this program's
	SameName      // the TypeScript plugin of the same name, or whatever the npm registry holds under it
	Negation      // "-ID", which turns plugins off
)

// Server is an MCP entry that runs our binary.
type Server struct {
	Source   string
	Key      string
	Command  []string
	Path     string // the PATH that the entry sets, if any
	Disabled bool
}

// NotesOnly reports whether the server leaves searching to the plugin.
func (s Server) NotesOnly() bool { return slices.Contains(s.Command, notesOnlyFlag) }

func (s Server) isOurs() bool {
	namesUs := func(word string) bool { return hasOurName(strings.TrimSuffix(word, ".exe")) }
	return slices.Contains(s.Command, "mcp") && (s.Key == Name || slices.ContainsFunc(s.Command, namesUs))
}

const notesOnlyFlag = "--notes-only"

// Label gives the spec without the credentials that a URL may hold.
func (p Plugin) Label() string {
	scheme, rest, isURL := strings.Cut(p.Spec, "://")
	if !isURL {
		return p.Spec
	}
	rest, _, _ = strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(authority, "@"); at >= 0 && authority[:at] != "git" {
		rest = rest[at+1:]
	}
	return scheme + "://" + rest
}

// Plugin gives the entry that OpenCode runs under our name, and false if there is none. The first spec wins. A later
// entry with the same spec replaces the options whole, unless it is the bare name, which only turns the plugin on.
func (h *Host) Plugin() (chosen Plugin, found bool) {
	for _, p := range h.Named() {
		if !found || p.target == chosen.target && p.target != Name {
			chosen, found = p, true
		}
	}
	return chosen, found
}

// Named lists the entries with our name: this plugin, or another that is called the same.
func (h *Host) Named() []Plugin {
	return slices.DeleteFunc(slices.Clone(h.Plugins), func(p Plugin) bool { return !p.isNamed() })
}

func (p Plugin) isNamed() bool { return p.Kind == Ours || p.Kind == SameName }

// Shadowed lists the entries that OpenCode refuses, because an entry of the same name with another spec came first.
func (h *Host) Shadowed() []Plugin {
	chosen, _ := h.Plugin()
	return slices.DeleteFunc(h.Named(), func(p Plugin) bool { return p.target == chosen.target || p.target == Name })
}

// SwitchedOff gives the entry that turns the plugin off, if no later one turns it on again.
func (h *Host) SwitchedOff() (Plugin, bool) {
	for _, p := range slices.Backward(h.Plugins) {
		switch {
		case p.Spec == "-"+Name || p.Spec == "-*":
			return p, true
		case p.Spec == "*" || p.isNamed():
			return Plugin{}, false
		}
	}
	return Plugin{}, false
}

func (h *Host) addPlugin(source, dir, key string, entry gjson.Result) {
	spec, options := entry, gjson.Result{}
	if entry.IsObject() {
		spec, options = entry.Get("package"), entry.Get("options")
	} else if entry.IsArray() {
		spec, options = entry.Get("0"), entry.Get("1")
	}
	if spec.Str != "" {
		p := identify(spec.Str, dir)
		p.Source, p.Options, p.key = source, []byte(options.Raw), key
		h.Plugins = append(h.Plugins, p)
	}
}

// discover finds the plugins that load because they lie in a configuration folder.
func (h *Host) discover(folder string) {
	for _, name := range []string{"plugin", "plugins"} {
		source := filepath.Join(folder, name)
		items, _ := os.ReadDir(source)
		for _, item := range items {
			p := identify(filepath.Join(source, item.Name()), "")
			p.Source = source
			if p.Dir != "" || slices.Contains([]string{".js", ".ts"}, filepath.Ext(p.Spec)) {
				h.Plugins = append(h.Plugins, p)
			}
		}
	}
}

// identify works out an entry's Kind from its package's files if they are on this machine, and else from the spec.
func identify(spec, dir string) Plugin {
	p := Plugin{Spec: spec, target: spec}
	if address, err := url.Parse(spec); err == nil && strings.HasPrefix(spec, "file://") {
		p.target = filepath.FromSlash(address.Path)
		if filepath.VolumeName(strings.TrimPrefix(address.Path, "/")) != "" {
			p.target = p.target[1:]
		}
	} else if strings.HasPrefix(spec, "./") || strings.HasPrefix(spec, "../") {
		p.target = filepath.Join(dir, spec)
	}
	if !filepath.IsAbs(p.target) {
		p.Dir = installedCopy(spec)
	} else if packageName(p.target) != "" {
		p.Dir = p.target
	}

	switch {
	case strings.HasPrefix(spec, "-"):
		p.Kind = Negation
	case IsPackage(p.Dir):
		p.Kind = Ours
	case packageName(p.Dir) == Name:
		p.Kind = SameName
	case p.Dir != "" || !hasOurName(p.target):
	case isRegistryName(spec) || strings.Contains(spec, "augustoolucas/"+Name):
		p.Kind = SameName
	default:
		p.Kind = Ours
	}
	return p
}

// Package gives the name in the plugin's manifest where that is at hand, and else the last part of its spec.
func (p Plugin) Package() string {
	spec, _, _ := strings.Cut(filepath.ToSlash(p.Label()), "#")
	return cmp.Or(packageName(p.Dir), path.Base(spec))
}

// IsLocal reports whether the entry names a folder, which OpenCode does not install.
func (p Plugin) IsLocal() bool { return filepath.IsAbs(p.target) }

func (p Plugin) hasMoved() bool { return p.IsLocal() && !exists(p.target) }

// hasOurName reports whether our name is the spec's alias or ends its path.
func hasOurName(spec string) bool {
	spec, _, _ = strings.Cut(filepath.ToSlash(spec), "#")
	last := strings.TrimSuffix(path.Base(spec), ".git")
	return strings.HasPrefix(spec, Name+"@") || last == Name || strings.HasPrefix(last, Name+"@") ||
		strings.HasPrefix(last, Name+"-") && strings.HasSuffix(last, ".tgz")
}

func isRegistryName(spec string) bool {
	return spec == Name || strings.HasPrefix(spec, Name+"@") && !strings.ContainsAny(spec, ":/")
}

// IsPackage reports whether dir is a checkout or a package of this program.
func IsPackage(dir string) bool {
	return packageName(dir) == Name && exists(filepath.Join(dir, "shim", "server.ts"))
}

func packageName(dir string) string {
	if dir == "" {
		return ""
	}
	manifest, _ := os.ReadFile(filepath.Join(dir, "package.json"))
	return gjson.GetBytes(manifest, "name").Str
}

func (h *Host) addServers(source string, servers gjson.Result) {
	servers.ForEach(func(key, entry gjson.Result) bool {
		server := Server{Source: source, Key: key.Str, Path: entry.Get("environment.PATH").Str,
			Disabled: entry.Get("disabled").Bool() || entry.Get("enabled").Type == gjson.False}
		for _, word := range entry.Get("command").Array() {
			server.Command = append(server.Command, word.String())
		}
		if len(server.Command) > 0 { // replaces an earlier server of that name
			h.Servers = slices.DeleteFunc(h.Servers, func(earlier Server) bool { return earlier.Key == key.Str })
		}
		if server.isOurs() {
			h.Servers = append(h.Servers, server)
		}
		return true
	})
}

func hostPackages() string { return filepath.Join(CacheDir(), "opencode", "npm") }

// installedCopy finds where OpenCode has installed a spec, or gives "". It keeps a git package under a hash of the spec,
// any other under the spec itself, and in there one folder for each time that it installed it.
func installedCopy(spec string) string {
	names := []string{spec, spec + "@latest"}
	hash := fmt.Sprintf("-%.6x", sha256.Sum256([]byte(spec)))
	items, _ := os.ReadDir(hostPackages())
	for _, item := range items {
		if strings.HasSuffix(item.Name(), hash) {
			names = []string{item.Name()}
		}
	}
	for _, name := range names {
		installs, _ := os.ReadDir(filepath.Join(hostPackages(), name))
		newest := ""
		for _, install := range installs {
			if strings.Trim(install.Name(), "0123456789") == "" {
				newest = filepath.Join(hostPackages(), name, install.Name())
			}
		}
		if newest == "" {
			continue
		}
		manifest, _ := os.ReadFile(filepath.Join(newest, "package.json"))
		if dir := filepath.Join(newest, "node_modules", gjson.GetBytes(manifest, "dependencies.@keys.0").Str); packageName(dir) != "" {
			return dir
		}
	}
	return ""
}

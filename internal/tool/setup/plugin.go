package setup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"fast-opencode-compaction/internal/project"
)

// Plugin adds the plugin, unless OpenCode already loads it here. requested is its spec; "" means the entry that is there,
// unless its folder has gone, or else the package that this binary belongs to. Any other entry of our name keeps its
// options and gets the new spec.
func (in *Installer) Plugin(requested string) (string, error) {
	host, err := in.load()
	if err != nil {
		return "", err
	}
	present := slices.DeleteFunc(slices.Clone(host.Plugins), func(p Plugin) bool { return !p.isNamed() && !(p.hasMoved() && in.wrote(p)) })
	spec := ""
	if requested != "" {
		spec, err = normalSpec(requested)
	} else if i := slices.IndexFunc(present, func(p Plugin) bool { return p.Kind == Ours && !p.hasMoved() }); i >= 0 {
		return in.keepPlugin(host, present[i])
	} else {
		spec, err = in.ownPackage()
	}
	if err != nil {
		return "", err
	}

	wanted := source{identify(spec, in.directory), requested != "" && filepath.IsAbs(spec) && project.Within(in.project.root, spec)}
	isWanted := func(p Plugin) bool { return p.target == wanted.target }
	if others := slices.DeleteFunc(present, isWanted); len(others) > 0 {
		return in.replacePlugins(others, wanted)
	}
	if i := slices.IndexFunc(host.Plugins, isWanted); i >= 0 {
		return in.keepPlugin(host, host.Plugins[i])
	}

	s, note := in.destination(wanted.isMachineSpecific())
	path := s.configFile()
	spec = wanted.specFor(s, path)
	err = s.changeConfig(path, func(d *document) error {
		d.record.Plugins = []pluginChange{{List: "plugins", Spec: spec}} // any earlier one has left the file
		return d.add([]string{"plugins"}, "", encode(spec))
	})
	return fmt.Sprintf("added %s to %s%s", Plugin{Spec: spec}.Label(), s.show(path), note), err
}

// wrote reports whether setup has a record of writing the entry.
func (in *Installer) wrote(p Plugin) bool {
	s := in.owner(p.Source)
	if s == nil {
		return false
	}
	h := s.record.Files[s.name(p.Source)]
	return h != nil && slices.ContainsFunc(h.Plugins, func(c pluginChange) bool { return c.Spec == p.Spec })
}

// source is the plugin to install. It is vendored if the user chose a folder of the project.
type source struct {
	Plugin
	vendored bool
}

func (w source) isMachineSpecific() bool { return !w.vendored && isMachineSpecific(w.Spec) }

func (w source) specFor(s *scope, file string) string {
	if !w.vendored || !s.shared {
		return w.Spec
	}
	relative, _ := filepath.Rel(filepath.Dir(file), w.Spec)
	if relative = filepath.ToSlash(relative); strings.HasPrefix(relative, "../") {
		return relative
	}
	return "./" + relative
}

func (in *Installer) keepPlugin(host *Host, ours Plugin) (string, error) {
	if running, _ := host.Plugin(); running.Kind == SameName {
		return "", fmt.Errorf("%s in %s has the same name and loads first; move its options to the entry in %s, and remove it", running.Label(), running.Source, ours.Source)
	}
	message := "already in " + in.project.show(ours.Source)
	if off, found := host.SwitchedOff(); found {
		message += fmt.Sprintf(", but %q in %s turns it off", off.Spec, off.Source)
	}
	return message, nil
}

func (in *Installer) replacePlugins(old []Plugin, wanted source) (string, error) {
	for _, p := range old {
		if s := in.owner(p.Source); s == nil {
			return "", fmt.Errorf("%s already has %s, and setup does not write there; change that entry to %s", p.Source, p.Label(), wanted.Label())
		} else if s.shared && wanted.isMachineSpecific() {
			return "", fmt.Errorf("%s has %s, and a project's file cannot take %s, which only works for you; give a git URL with --plugin, or move the entry and its options to %s",
				s.show(p.Source), p.Label(), wanted.Label(), in.user.configFile())
		}
	}
	var done []string
	for _, p := range old {
		s := in.owner(p.Source)
		spec := wanted.specFor(s, p.Source)
		message := fmt.Sprintf("replaced %s with %s in %s, keeping its options", p.Label(), wanted.Label(), s.show(p.Source))
		err := s.changeConfig(p.Source, func(d *document) error {
			_, _, literal, found := d.findPlugin(p.key, p.Spec)
			if !found {
				return fmt.Errorf("the entry for %s is made of variables; change it to %s", p.Label(), wanted.Label())
			}
			change := pluginChange{p.key, spec, d.text[literal.StartOffset:literal.EndOffset]}
			if i := slices.IndexFunc(d.record.Plugins, func(c pluginChange) bool { return c.List == p.key && c.Spec == p.Spec }); i >= 0 {
				d.record.Plugins[i].Spec = spec
			} else if s.shared && isMachineSpecific(p.Spec) {
				message += "; uninstall will not bring the old entry back, since the project's record must not hold it"
			} else {
				d.record.Plugins = append(d.record.Plugins, change)
			}
			return d.replace(literal, encode(spec))
		})
		if err != nil {
			return "", err
		}
		done = append(done, message)
	}
	return strings.Join(done, "\n"), nil
}

// findPlugin gives the list, the index of the first entry with the spec, and the spec's own string.
func (d *document) findPlugin(key, spec string) (list hujson.Value, index int, literal hujson.Value, found bool) {
	list, found = find(d.root, key)
	if !found {
		return list, 0, literal, false
	}
	for index, entry := range items(list) {
		literal = entry.value
		if pair := items(literal); literal.Value.Kind() == '[' && len(pair) > 0 {
			literal = pair[0].value
		} else {
			literal, _ = find(literal, "package")
		}
		if text, ok := literal.Value.(hujson.Literal); ok && text.String() == spec {
			return list, index, literal, true
		}
	}
	return list, 0, literal, false
}

// undoPlugin takes back one change, unless the user has built on it.
func (d *document) undoPlugin(change pluginChange) error {
	list, index, literal, found := d.findPlugin(change.List, change.Spec)
	switch {
	case !found:
		return nil
	case change.Replaced != "":
		return d.replace(literal, change.Replaced)
	case items(list)[index].start == literal.StartOffset:
		return d.set(removeItem(d.text, list, index))
	}
	return nil
}

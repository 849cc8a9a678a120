package setup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"fast-opencode-compaction/internal/jsonc"
)

// Removal is what Uninstall did and what it left, a line each.
type Removal struct {
	Lines    []string
	Failures []error
	dryRun   bool
}

// Uninstall takes out what install and init wrote. A target with no agent, or no scope, stands for all of them.
func Uninstall(directory string, target Target) (*Removal, error) {
	if !slices.Contains([]string{"", "user", "project"}, target.Scope) {
		return nil, fmt.Errorf("no scope %q: use user or project", target.Scope)
	}
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	agents := append([]*Agent{nil}, Agents...)
	if target.Agent != "" {
		if agents[0], err = AgentNamed(target.Agent); err != nil {
			return nil, err
		}
		agents = agents[:1]
	}
	r := &Removal{dryRun: target.DryRun}
	for _, agent := range agents {
		failures := len(r.Failures)
		if s, err := projectScope(agent, directory); target.Scope != "user" && (err != nil || s.shared) {
			r.clear(s, err)
		}
		if target.Scope != "project" {
			r.clear(userScope(agent))
		}
		if target.DryRun {
			continue
		} else if agent == nil && target.Scope != "project" {
			unlinkCommand()
		}
		if len(r.Failures) == failures { // a failure has given the true reason
			r.nameLeftovers(agent, directory, target.Scope)
		}
	}
	return r, nil
}

func (r *Removal) nameLeftovers(agent *Agent, directory, scopeName string) {
	why := "setup did not write it, or it has changed since"
	if scopeName != "" {
		why = "it is in the other scope, " + why
	}
	host := &Host{}
	if agent != nil {
		host.Servers = agent.Load(directory).Servers
	} else if found, err := Load(directory); err == nil {
		host = found
	} else {
		r.Failures = append(r.Failures, err)
	}
	for _, p := range host.Plugins {
		if p.Kind == Ours {
			r.say("left the plugin in %s: %s; to remove it, delete the entry %s", p.Source, why, p.Label())
		}
	}
	for _, server := range host.Servers {
		r.say("left the MCP server in %s: %s", server.Source, why)
	}
}

func (r *Removal) say(format string, args ...any) {
	r.Lines = append(r.Lines, fmt.Sprintf(format, args...))
}

// note reports one file, and whether we are done with it.
func (r *Removal) note(s *scope, path string, changed bool, err error) bool {
	switch reason, left := errors.AsType[reasonToLeave](err); {
	case left:
		r.say("left %s alone: %v", s.show(path), reason)
	case err != nil:
		r.Failures = append(r.Failures, fmt.Errorf("%s: %w", s.show(path), err))
		return false
	case changed && r.dryRun:
		r.say("would take our part out of %s", s.show(path))
	case changed && !exists(path):
		r.say("removed %s", s.show(path))
	case changed:
		r.say("took our part out of %s", s.show(path))
	}
	return true
}

func (r *Removal) clear(s *scope, err error) {
	if err != nil {
		r.Failures = append(r.Failures, err)
		return
	}
	undo := map[string]func(text string, h *fileRecord) (string, error){}
	for name, h := range s.record.Files {
		if len(h.Plugins) > 0 || h.Server != nil {
			undo[name] = withoutEntries
		} else if h.Agent != nil && s.agent != nil {
			undo[name] = s.agent.withoutEntry
		}
	}
	if s.shared && s.agent == nil { // their markers identify these, with or without a record
		undo[commandFile], undo[skillFile] = withoutGenerated, withoutGenerated
		undo[agentsFile] = func(text string, _ *fileRecord) (string, error) { return withoutAgentsBlock(text) }
		r.clearHooks(s)
	}

	finished := true
	for _, name := range slices.Sorted(maps.Keys(undo)) {
		path := filepath.Join(s.root, name)
		if !exists(path) || s.checkInside(path) != nil { // nothing is written through such a link
			continue
		}
		h := cmp.Or(s.record.Files[name], &fileRecord{Created: true})
		before, err := readText(path)
		after := before
		if err == nil {
			after, err = undo[name](before, h)
		}
		if err == nil && after != before && !r.dryRun {
			err = writeOrRemove(path, after, h.Created)
		}
		finished = r.note(s, path, after != before, err) && finished
		if !s.recorded && !exists(path) {
			s.record.Folders = append(s.record.Folders, ancestors(filepath.Dir(name))[1:]...)
		}
	}
	if !finished || r.dryRun || s.checkInside(s.recordPath) != nil {
		return // the record stays for the next attempt
	}
	if err := os.Remove(s.recordPath); err != nil && exists(s.recordPath) {
		r.Failures = append(r.Failures, err)
	}
	var folders []string
	for _, name := range s.record.Folders {
		folders = append(folders, filepath.Join(s.root, name))
	}
	slices.Sort(folders)
	for _, folder := range slices.Backward(folders) {
		removeEmptyFolder(folder)
	}
}

// clearHooks also looks in git's own folder, in case core.hooksPath was set after init.
func (r *Removal) clearHooks(s *scope) {
	if gitDir, hook, found := hookPaths(resolved(s.root)); found {
		for _, path := range slices.Compact([]string{hook, resolved(filepath.Join(gitDir, "hooks", "post-commit"))}) {
			changed, err := removeHook(path, r.dryRun)
			r.note(s, path, changed, err)
		}
	}
}

func withoutGenerated(text string, _ *fileRecord) (string, error) {
	_, err := generatedSum(text)
	return "", err
}

func withoutEntries(text string, h *fileRecord) (string, error) {
	d := &document{record: h}
	if err := d.set(text); errors.Is(err, jsonc.ErrEmpty) {
		return text, nil
	} else if err != nil {
		return "", err
	}
	for _, change := range h.Plugins {
		if err := d.undoPlugin(change); err != nil {
			return "", err
		}
	}
	if _, ours := d.ownServer(); ours {
		if err := d.remove("mcp", "servers", Name); err != nil {
			return "", err
		}
	}
	return d.restored()
}

func removeEmptyFolder(path string) {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.Remove(path) // fails, as it should, on one that holds something
	}
}

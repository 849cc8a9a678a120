package setup

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/project"
)

// Installer carries out the steps of install and init. Each step says what it did, and is safe to run again.
type Installer struct {
	directory     string
	binary        string
	agent         *Agent // nil for OpenCode
	user, project *scope
	chosen        *scope
}

// Target says whose files install and uninstall change.
type Target struct {
	Agent  string // opencode, claude or codex
	Scope  string // user or project
	DryRun bool   // say what would be done, and write nothing
}

// NewInstaller prepares to set up the project that holds directory. The plugin and the server go to the target's scope where
// they can. binary is the path of this program.
func NewInstaller(directory string, target Target, binary string) (_ *Installer, err error) {
	in := &Installer{directory: directory, binary: resolved(binary)}
	if in.agent, err = AgentNamed(target.Agent); err != nil {
		return nil, err
	}
	if in.user, err = userScope(in.agent); err != nil {
		return nil, err
	}
	if in.project, err = projectScope(in.agent, directory); err != nil {
		return nil, err
	}
	in.user.dryRun, in.project.dryRun = target.DryRun, target.DryRun
	if in.chosen = map[string]*scope{"user": in.user, "project": in.project}[target.Scope]; in.chosen == nil {
		return nil, fmt.Errorf("no scope %q: use user or project", target.Scope)
	}
	return in, nil
}

// Root gives the folder that gets the project's files.
func (in *Installer) Root() string { return in.project.root }

// load refuses while a broken file may hold one of our entries, since fixing it would then give two.
func (in *Installer) load() (*Host, error) {
	host, err := Load(in.directory)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(host.Broken, func(b Broken) bool { return b.MentionsPlugin }); i >= 0 {
		return nil, host.Broken[i].Err
	}
	return host, nil
}

// destination gives the scope for a new entry. One that only works on this machine stays out of the project's files.
func (in *Installer) destination(machineSpecific bool) (s *scope, note string) {
	if machineSpecific && in.chosen.shared {
		return in.user, "\nit holds a path or a login, so it went to your own configuration,\nwhich applies in every project"
	}
	return in.chosen, ""
}

// owner gives the scope that holds a configuration file, or nil.
func (in *Installer) owner(source string) *scope {
	switch {
	case !slices.Contains(configFiles(filepath.Dir(source)), source):
		return nil
	case filepath.Dir(source) == in.user.root:
		return in.user
	case project.Within(in.project.root, source):
		return in.project
	}
	return nil
}

// CommandPath gives the place where the shim keeps a copy of the binary that it runs.
func CommandPath() string { return filepath.Join(CacheDir(), Name, "bin", Executable()) }

// stableBinaryPath gives a path to this program that outlives an update of the plugin.
func (in *Installer) stableBinaryPath() string {
	if project.Within(resolved(CacheDir()), in.binary) && exists(CommandPath()) {
		return CommandPath()
	}
	if found, err := exec.LookPath(Name); err == nil && resolved(found) == in.binary {
		return found
	}
	return in.binary
}

// ownPackage gives the checkout or unpacked release that this binary lies in.
func (in *Installer) ownPackage() (string, error) {
	for _, dir := range []string{filepath.Join(in.binary, "..", ".."), filepath.Join(in.binary, "..", "..", "..")} {
		if IsPackage(dir) && !project.Within(resolved(hostPackages()), dir) { // OpenCode moves its own copies
			return dir, nil
		}
	}
	return "", errors.New("this binary lies in no checkout or package, so the plugin's source is unknown; name it with --plugin (a git URL, a tarball or a folder)")
}

// address matches a source that says where it is. Any other word is a name in a registry, which a stranger can take.
var address = regexp.MustCompile(`^(?:(?:git\+\w+|git|ssh|https?)://|(?:github|gitlab|bitbucket|file):|git@[\w.-]+:)`)

// normalSpec turns what the user typed into an entry that OpenCode loads.
func normalSpec(spec string) (string, error) {
	if isRegistryName(spec) {
		return "", fmt.Errorf("--plugin %s: this project is not on npm, so that name would install someone else's code; give a git URL, a tarball or a folder", spec)
	}
	info, err := os.Stat(spec)
	if err != nil {
		if filepath.IsAbs(spec) || strings.IndexAny(spec, ".~-") == 0 {
			return "", fmt.Errorf("--plugin: %w", err)
		} else if !address.MatchString(strings.TrimPrefix(spec, Name+"@")) {
			return "", fmt.Errorf("--plugin %s: no such file, and not a URL; OpenCode would install whatever npm or GitHub has under that name", Plugin{Spec: spec}.Label())
		} else if !hasOurName(spec) { // the alias lets a fork be known before OpenCode has installed it
			return Name + "@" + spec, nil
		}
		return spec, nil
	}
	path, err := filepath.Abs(spec)
	switch {
	case err != nil:
		return "", err
	case IsPackage(path):
		return path, nil
	case !info.IsDir() && strings.HasSuffix(path, ".tgz"):
		return Name + "@file:" + path, nil
	}
	return "", fmt.Errorf("--plugin: %s is not a checkout, package or tarball of %s", path, Name)
}

// isMachineSpecific reports a spec that holds a path of this machine or a credential.
func isMachineSpecific(spec string) bool {
	source := strings.TrimPrefix(spec, Name+"@")
	return filepath.IsAbs(source) || strings.HasPrefix(source, "~") || strings.HasPrefix(strings.TrimPrefix(source, "git+"), "file:") ||
		strings.Contains(source, "@file:") || strings.Contains(source, "@git+file:") || Plugin{Spec: spec}.Label() != spec
}

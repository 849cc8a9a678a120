package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"fast-opencode-compaction/internal/tool/setup"
)

const (
	hostMajor      = "2"
	versionTimeout = 20 * time.Second
)

var openCode = hostLabels{name: "OpenCode", program: "opencode", restart: "run `opencode service stop`"}

// runApart gives a program's output. OpenCode creates its folders even for --version, so they are put where they do no harm.
func runApart(ctx context.Context, env []string, program, argument string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", setup.Name+"-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, argument)
	command.WaitDelay = time.Second
	command.Env = append(os.Environ(), env...)
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "OPENCODE_CONFIG_DIR", "PI_CODING_AGENT_DIR",
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "TMPDIR"} {
		command.Env = append(command.Env, variable+"="+scratch)
	}
	return command.Output()
}

func versionOf(ctx context.Context, program string) (string, error) {
	output, err := runApart(ctx, nil, program, "--version")
	if err != nil {
		return "", fmt.Errorf("`%s --version` failed: %w", program, err)
	}
	version := regexp.MustCompile(`\d+\.\d+\.\d+\S*`).Find(output)
	if version == nil {
		return "", fmt.Errorf("`%s --version` printed no version", program)
	}
	return string(version), nil
}

// hostVersion gives the version of the program on PATH, or adds a finding and gives "".
func hostVersion(ctx context.Context, c check, product string) string {
	program := c.host.program
	path, err := exec.LookPath(program)
	if err != nil {
		c.warn(program+" is not on PATH, so its version is unknown", "install "+product+", or put it on PATH")
		return ""
	}
	version, err := versionOf(ctx, path)
	if err != nil {
		c.fail(err.Error(), "install "+c.host.name+" again")
	}
	return version
}

func checkHost(ctx context.Context, c check) {
	version := hostVersion(ctx, c, "OpenCode 2")
	switch major, _, _ := strings.Cut(version, "."); {
	case version == "":
	case major == hostMajor:
		c.ok("OpenCode " + version)
	case major == "1":
		c.fail("OpenCode "+version+" cannot load this plugin", "update to OpenCode 2")
	default:
		c.warn("OpenCode "+version+" is untested with this plugin", "use OpenCode 2 if requests are not pruned")
	}
}

func checkPlugin(c check, host *setup.Host) {
	plugin, found := host.Plugin()
	where := plugin.Label() + " in " + plugin.Source
	install := "run `" + setup.Name + " install`"
	off, isOff := host.SwitchedOff()
	switch {
	case !found:
		c.fail("no configuration that applies here lists the plugin", install+", or `pi install` with its source; for Claude Code or Codex, add --agent claude or --agent codex")
	case plugin.Kind == setup.SameName:
		c.fail(where+" is another plugin of the same name, which prunes too and keeps this one from loading", install+", which replaces it and keeps its options")
	case isOff:
		c.fail(fmt.Sprintf("%q in %s turns the plugin off", off.Spec, off.Source), "remove that entry")
	case plugin.Dir == "" && plugin.IsLocal():
		c.fail(where+" is not a folder that holds the plugin", "run `"+setup.Name+" install --plugin FOLDER` with its new place")
	case plugin.Dir == "":
		c.warn(where+" is not in OpenCode's cache yet", "start OpenCode, which installs it; if it does not, see `opencode plugin list`")
	default:
		c.ok(where)
	}
	for _, p := range host.Shadowed() {
		c.fail(p.Label()+" in "+p.Source+" is a second plugin of this name; OpenCode refuses it and its options", "keep one entry, or spell both alike")
	}
}

func checkConflicts(c check, host *setup.Host) {
	pruner := regexp.MustCompile(`(?i)dynamic-context-pruning|jev-compaction|(^|/)(opencode-)?[ad]cp($|[-@.])`)
	conflicts := slices.DeleteFunc(slices.Clone(host.Plugins), func(p setup.Plugin) bool {
		return p.Kind != setup.Foreign || !pruner.MatchString(p.Package())
	})
	for _, p := range conflicts {
		c.fail(p.Label()+" in "+p.Source+" prunes too; its edits break the cache and cannot be recalled", "remove one of the two plugins")
	}
	if len(conflicts) == 0 && !slices.ContainsFunc(host.Plugins, func(p setup.Plugin) bool { return p.Kind == setup.SameName }) {
		c.ok("no other plugin that is known to prune")
	}
}

func checkServers(c check, host *setup.Host) {
	plugin, _ := host.Plugin()
	if !slices.ContainsFunc(host.Servers, func(s setup.Server) bool { return !s.Disabled }) {
		c.ok("not set up; the plugin works without it")
	}
	checkCommands(c, host.Servers, plugin.Kind == setup.Ours)
}

func checkCommands(c check, servers []setup.Server, withPlugin bool) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(s setup.Server) bool { return s.Disabled })
	install := "run `" + setup.Name + " install" + c.host.install + "`"
	for i, server := range servers {
		where := server.Key + " in " + server.Source
		program := server.Command[0]
		_, err := exec.LookPath(program)
		if program == setup.Name && slices.Contains(filepath.SplitList(server.Path), filepath.Dir(setup.CommandPath())) && err != nil {
			_, err = exec.LookPath(setup.CommandPath())
		}
		switch {
		case err != nil && !strings.ContainsAny(program, `/\`):
			c.fail(where+" runs "+program+", which is not on PATH", install+" or put its folder on PATH, and "+c.host.restart)
		case err != nil:
			c.fail(where+" runs "+program+", which is missing or not executable", install+", or correct the path")
		case i > 0:
			c.fail(where+" repeats "+servers[0].Key+", so the model gets each tool twice", "remove one of them")
		case withPlugin && !server.NotesOnly():
			c.warn(where+" offers a search that the plugin's recall tool already has", "add --notes-only to its command")
		default:
			c.ok(where)
		}
	}
}

// checkPiPackages gives the folder of the package that Pi runs, or "".
func checkPiPackages(c check, found setup.Pi) (root string) {
	for _, p := range found.Packages {
		switch where := p.Label() + " in " + p.Source; {
		case p.Untrusted:
			c.warn(where+" loads only once Pi trusts the project", "start Pi here, and answer its question")
		case p.Dir == "":
			c.fail(where+" is not installed, or has moved", "run `pi install` with its source")
		default:
			root = p.Dir
			c.ok(where)
		}
	}
	return root
}

// Package doctor says why the plugin is not working in a directory. It changes nothing and shows no key.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/tool/setup"
)

// Status grades a finding. Only a Problem makes a report fail.
type Status string

const (
	OK      Status = "ok"
	Warning Status = "warning"
	Problem Status = "problem"
)

// Finding is one result of a check. Every status but OK comes with a fix.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Report is what `doctor --json` prints.
type Report struct {
	Problems int       `json:"problems"`
	Findings []Finding `json:"findings"`
}

// Examine runs every check, for each host that has the plugin or the server, or else for those that are used. With probe, it also
// makes one request to each host's endpoint.
func Examine(ctx context.Context, directory string, probe bool) (*Report, error) {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	host, err := setup.Load(directory)
	if err != nil {
		return nil, err
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return nil, err
	}

	r, pi := &Report{}, setup.LoadPi(directory)
	var others []string // the hosts that have us
	if len(pi.Packages) > 0 {
		others = append(others, piHost.name)
	}
	agents := map[*setup.Agent]setup.AgentConfig{}
	for _, agent := range setup.Agents {
		if agents[agent] = agent.Load(directory); namesServer(agents[agent]) {
			others = append(others, agent.Title)
		}
	}
	switch used := setup.FindUsed(directory); {
	case len(host.Named()) > 0 || slices.ContainsFunc(host.Broken, mayListPlugin):
		r.examineOpenCode(ctx, host, probe)
	case len(others) == 0:
		if used.OpenCode || used.Pi { // its advice covers Pi
			r.examineOpenCode(ctx, host, probe)
		}
		r.adviseOn(used)
	default:
		r.check(openCode, "plugin").ok("in " + english.WordSeries(others, "and") + " only; `" + setup.Name + " install` would add it to OpenCode")
	}
	if len(pi.Packages) > 0 {
		r.examinePi(ctx, directory, pi, probe)
	}
	for _, agent := range setup.Agents {
		if namesServer(agents[agent]) {
			r.examineAgent(ctx, agent, agents[agent])
		}
	}
	checkArchive(ctx, r.check(hostLabels{}, "archive"), stateDir)
	checkSearch(r.check(hostLabels{}, "search"), stateDir)
	checkTeam(ctx, r.check(hostLabels{}, "team"), stateDir, probe)
	checkLastError(r.check(hostLabels{}, "last-error"), stateDir)
	return r, nil
}

func (r *Report) examineOpenCode(ctx context.Context, host *setup.Host, probe bool) {
	plugin, _ := host.Plugin()
	options, problems := config.Parse(plugin.Options, os.Getenv)
	checkHost(ctx, r.check(openCode, "host"))
	for _, broken := range host.Broken {
		r.check(openCode, "config").fail(broken.Err.Error(), "fix it; until then OpenCode ignores the whole of it")
	}
	checkPlugin(r.check(openCode, "plugin"), host)
	checkOptions(r.check(openCode, "options"), options, problems, plugin.Source)
	if plugin.Kind == setup.Ours {
		checkBinary(ctx, r.check(openCode, "binary"), plugin.Dir)
	}
	r.examineEndpoint(ctx, openCode, options, probe)
	checkServers(r.check(openCode, "mcp"), host)
	checkConflicts(r.check(openCode, "conflicts"), host)
}

func (r *Report) examineEndpoint(ctx context.Context, host hostLabels, options config.Options, probe bool) {
	checkKey(r.check(host, "key"), options)
	if probe {
		checkEndpoint(ctx, r.check(host, "endpoint"), options)
	}
}

// Text gives the report for a terminal.
func (r *Report) Text() string {
	var text strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "%-8s %-11s %s\n", f.Status, f.Check, f.Message)
		if f.Fix != "" {
			fmt.Fprintf(&text, "%-8s %-11s fix: %s\n", "", "", f.Fix)
		}
	}
	return text.String()
}

// check adds findings to a report under one name.
type check struct {
	report *Report
	name   string
	host   hostLabels
}

// hostLabels are a host's name, its program, the prefix of its checks' names, the advice for restarting it, and install's flags for it.
type hostLabels struct{ name, program, prefix, restart, install string }

func (r *Report) check(host hostLabels, name string) check { return check{r, host.prefix + name, host} }

func (c check) ok(message string)        { c.add(OK, message, "") }
func (c check) warn(message, fix string) { c.add(Warning, message, fix) }

func (c check) fail(message, fix string) {
	c.report.Problems++
	c.add(Problem, message, fix)
}

func (c check) add(status Status, message, fix string) {
	c.report.Findings = append(c.report.Findings, Finding{c.name, status, printable(message), printable(fix)})
}

// printable keeps text from a file from steering the terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

var piHost = hostLabels{name: "Pi", program: "pi", prefix: "pi-", restart: "restart Pi"}

func (r *Report) examinePi(ctx context.Context, directory string, found setup.Pi, probe bool) {
	host := r.check(piHost, "host")
	if version := hostVersion(ctx, host, "Pi"); version != "" {
		host.ok("Pi " + version)
	}
	root := checkPiPackages(r.check(piHost, "plugin"), found)
	options, problems := config.Load(pi.OptionFiles(directory, found.Trusted), os.Getenv)
	checkOptions(r.check(piHost, "options"), options, problems, setup.Name+".json, in "+pi.AgentDir()+" or the project's .pi")
	checkBinary(ctx, r.check(piHost, "binary"), root)
	r.examineEndpoint(ctx, piHost, options, probe)
}

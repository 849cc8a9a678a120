// Package doctor says why the plugin is not working in a directory. It changes nothing and shows no key.
package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"
	"unicode"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/setup"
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

// Examine runs every check. With probe, it also makes one request to the endpoint.
func Examine(ctx context.Context, directory string, probe bool) (*Report, error) {
	host, err := setup.Load(directory)
	if err != nil {
		return nil, err
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	plugin, _ := host.Plugin()
	options, messages := config.Parse(plugin.Options, os.Getenv)

	r := &Report{}
	checkHost(ctx, r.check("host"))
	checkConfiguration(r.check("config"), host)
	checkPlugin(r.check("plugin"), host)
	checkOptions(r.check("options"), options, messages, plugin.Source)
	if plugin.Kind == setup.Ours {
		checkBinary(ctx, r.check("binary"), plugin.Dir)
	}
	checkKey(r.check("key"), options)
	if probe {
		checkEndpoint(ctx, r.check("endpoint"), options)
	}
	checkServers(r.check("mcp"), host)
	checkRivals(r.check("conflicts"), host)
	checkArchive(ctx, r.check("archive"), stateDir)
	checkLastError(r.check("last-error"), stateDir)
	return r, nil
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
}

func (r *Report) check(name string) check { return check{r, name} }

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

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/setup"
)

type importOptions struct {
	source, project    string
	agents             []string
	since, until       string
	full, dryRun       bool
	temporary, trivial bool
	archiveOff         bool
}

func newImportCommand() *cobra.Command {
	var options importOptions
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Bring past conversations into the archive",
		Long: `Import the conversations that OpenCode, Pi, Claude Code, Codex and Gemini CLI have
stored, of every project, or those in --source. The source is only read, and its
agent may be running.

A second run takes only what has changed. What cannot be read is named, the rest
goes on, and the exit status is then 1.`,
		Example: "  " + name + " import --project .\n  " + name + " import --agent claude --since 30d --dry-run\n  " +
			name + " import --source session.json --full-transcript --include-trivial",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: name a file or folder with --source", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("source") && options.source == "" || cmd.Flags().Changed("project") && options.project == "" {
				return errors.New("--source and --project cannot be empty") // an unset shell variable must not mean everything
			}
			report, err := runImport(cmd, options)
			if err != nil {
				return err
			}
			cmd.PrintErr(options.describeAgents(report))
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), describeImport(report, options.dryRun)); err != nil || report.Failed == 0 {
				return err
			}
			return errors.New(describeFailures(report))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.source, "source", "", "read this file or folder, not the agents' own history")
	addAgentsFlag(cmd, &options.agents)
	cmd.MarkFlagsMutuallyExclusive("source", "agent")
	flags.StringVar(&options.project, "project", "", "only the project in this `folder`, and those under it")
	flags.StringVar(&options.since, "since", "", "only conversations begun from this `time`: a date, an RFC 3339 time, or an age such as 7d")
	flags.StringVar(&options.until, "until", "", "only conversations begun up to this `time`; a date includes its day")
	addFullTranscriptFlag(cmd, &options.full)
	flags.BoolVar(&options.temporary, "include-temp-cwd", false, "also conversations held in a temporary folder")
	flags.BoolVar(&options.trivial, "include-trivial", false, "also conversations with fewer than two messages from the user")
	addArchiveOffFlag(cmd, &options.archiveOff)
	flags.BoolVar(&options.dryRun, "dry-run", false, "count what would be imported, and store nothing")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("source", completeFiles))
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	cmd.AddCommand(newImportGitCommand())
	return cmd
}

func addAgentsFlag(cmd *cobra.Command, chosen *[]string) {
	var names []string
	for _, agent := range source.Agents {
		names = append(names, agent.Name)
	}
	cmd.Flags().StringArrayVar(chosen, "agent", nil, "only the history of the agent with this `name`, which may be repeated: "+strings.Join(names, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)))
}

func addFullTranscriptFlag(cmd *cobra.Command, full *bool) {
	cmd.Flags().BoolVar(full, "full-transcript", false, "store reasoning, tool calls and their results too")
}

func addArchiveOffFlag(cmd *cobra.Command, include *bool) {
	cmd.Flags().BoolVar(include, "include-archive-off", false, `import even where the options have "archive": false`)
}

// archivePolicy reads each directory's options once, and names each file that it cannot read.
func archivePolicy(failed func(error)) func(directory string) bool {
	allowed, named := map[string]bool{}, map[string]bool{setup.ErrArchiveOff.Error(): true}
	return func(directory string) bool {
		if _, known := allowed[directory]; !known {
			err := setup.MayArchive(directory)
			if allowed[directory] = err == nil; err != nil && !named[err.Error()] {
				named[err.Error()] = true
				failed(err)
			}
		}
		return allowed[directory]
	}
}

func detailOf(full bool) importer.Detail {
	if full {
		return importer.Full
	}
	return importer.Dialogue
}

func (o importOptions) filter() (f importer.Filter, err error) {
	f.Temporary, f.Trivial = o.temporary, o.trivial
	if f.Since, f.Until, err = parseRange(o.since, o.until); err != nil {
		return f, err
	}
	if f.Until != 0 && f.Since > f.Until {
		return f, errors.New("--since is later than --until")
	}
	if o.project != "" {
		f.Project, err = folderOf(o.project)
	}
	return f, err
}

// importHeap is a soft limit. Without it the garbage collector lets the heap grow to twice a long conversation's list of records.
const importHeap = 128 << 20

func runImport(cmd *cobra.Command, options importOptions) (importer.Report, error) {
	filter, err := options.filter()
	if err != nil {
		return importer.Report{}, err
	}
	agents, err := source.Choose(options.agents)
	if err != nil {
		return importer.Report{}, err
	}
	open := openArchive
	if options.dryRun {
		open = readArchive
	}
	a, err := open()
	if err != nil {
		return importer.Report{}, err
	}
	defer a.Close()
	if err := a.PrepareForBulk(); err != nil {
		return importer.Report{}, err
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(importHeap))
	}
	if !options.dryRun {
		if err := followDeletions(cmd.Context(), a); err != nil {
			return importer.Report{}, err
		}
	}
	progress := newProgress(cmd.ErrOrStderr())
	defer progress.clear()
	failed := func(err error) {
		progress.clear()
		cmd.PrintErrf("%s: %s\n", name, textutil.Printable(err.Error()))
	}
	if !options.archiveOff {
		filter.Allows = archivePolicy(failed)
	}
	report, err := importer.Run(cmd.Context(), a, importer.Options{
		Source: options.source, Agents: agents, Filter: filter, Detail: detailOf(options.full), DryRun: options.dryRun,
		Progress: progress.counter("Importing"), Failed: failed,
	})
	if err != nil || options.dryRun {
		return report, err
	}
	return report, errors.Join(importer.Locate(cmd.Context(), a), importer.Index(cmd.Context(), a, progress.indexing))
}

// includedBy names the flag that takes what a reason skips.
var includedBy = map[importer.Reason]string{
	importer.Temporary: "--include-temp-cwd", importer.Trivial: "--include-trivial", importer.ArchiveOff: "--include-archive-off",
}

// describeAgents says, in a line each, what the agents' own histories held.
func (o importOptions) describeAgents(report importer.Report) (lines string) {
	if o.source != "" {
		return ""
	}
	agents, _ := source.Choose(o.agents) // runImport has checked them
	for _, agent := range agents {
		count := report.ByHost[agent.Host]
		if lines += fmt.Sprintf("%s: %d found", agent.Title, count.Found); count.Taken < count.Found {
			lines += fmt.Sprintf(", %d skipped", count.Found-count.Taken)
		}
		lines += ".\n"
	}
	return lines
}

func describeImport(report importer.Report, dryRun bool) string {
	if report.New+report.Changed+report.Unchanged+len(report.Skipped) == 0 {
		return "Found no conversation to import."
	}
	verb := "Imported"
	if dryRun {
		verb = "Would import"
	}
	lines := []string{fmt.Sprintf("%s %s (%d new, %d changed): %s added, %d updated.", verb, english.Plural(report.New+report.Changed, "conversation", ""),
		report.New, report.Changed, english.Plural(report.Records.Added, "record", ""), report.Records.Updated)}
	if report.Unchanged > 0 {
		lines = append(lines, fmt.Sprintf("Up to date: %d.", report.Unchanged))
	}
	for _, reason := range slices.Sorted(maps.Keys(report.Skipped)) {
		hint := ""
		if flag := includedBy[reason]; flag != "" {
			hint = " (see import " + flag + ")"
		}
		lines = append(lines, fmt.Sprintf("Skipped: %d %s%s.", report.Skipped[reason], reason, hint))
	}
	return strings.Join(lines, "\n")
}

func describeFailures(report importer.Report) string {
	return english.Plural(report.Failed, "file or session", "files or sessions") + " could not be read whole"
}

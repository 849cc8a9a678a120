package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

var searchKinds = []string{
	string(conversation.UserRecord), string(conversation.AssistantRecord), string(conversation.ToolRecord), string(conversation.ReasoningRecord),
	string(conversation.ContextRecord), string(conversation.CheckpointRecord), string(conversation.NoteRecord), string(conversation.CommitRecord),
}

type searchOptions struct {
	all, literal, json bool
	project, session   string
	since, until       string
	kinds              []string
	limit              int
}

func newSearchCommand() *cobra.Command {
	var options searchOptions
	cmd := &cobra.Command{
		Use:   "search QUERY...",
		Short: "Search this project's conversations, notes and commits",
		Long: `Search the archive, the best match first: by words and, once index has run, by
meaning. Any text is a query: there are no operators. Put -- before a query that
starts with a dash.

Pass a hit's id to show for the whole of it. Secrets are not removed here.`,
		Example: "  " + name + " search why did we drop redis\n  " + name + " search --literal --kind tool --since 7d 'TypeError: x'\n  " +
			name + " search --all --json -- --force | jq -r '.[].id'",
		Args: takes(1, math.MaxInt),
		RunE: reading(options.run),
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.literal, "literal", false, "match the exact text, ignoring case; the last stored first")
	flags.BoolVar(&options.all, "all", false, "search every project")
	flags.StringVar(&options.project, "project", "", "search the project in this `folder`, not the current one")
	flags.StringVar(&options.session, "session", "", "search the one conversation with this `id`")
	flags.StringSliceVar(&options.kinds, "kind", nil, "only these `kinds`: "+strings.Join(searchKinds, ", "))
	flags.StringVar(&options.since, "since", "", "only from this `time`: a date, an RFC 3339 time, or an age such as 7d or 2h")
	flags.StringVar(&options.until, "until", "", "only up to this `time`; a date includes its day")
	flags.IntVarP(&options.limit, "limit", "n", 20, "the most hits to print")
	flags.BoolVar(&options.json, "json", false, "print an array of hits")
	cmd.MarkFlagsMutuallyExclusive("all", "project")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(searchKinds, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (o *searchOptions) run(cmd *cobra.Command, a *archive.Archive, args []string) error {
	q, err := o.query(strings.Join(args, " "))
	if err != nil {
		return err
	}
	var in archive.Project
	q.Team = teamSource(cmd, "", "")
	if o.project != "" || !o.all && o.session == "" {
		if in, err = projectOf(cmd.Context(), a, o.project, project.Follow); err != nil {
			return err
		}
		q.Project, q.Team = in.Key, teamSource(cmd, in.Key, in.Path)
	}
	q.Notice = func(message string) { cmd.PrintErrln(textutil.Printable(message)) }
	hits, err := search.Run(cmd.Context(), q, a)
	switch {
	case err != nil:
		return err
	case o.json:
		return printStoredJSON(cmd.OutOrStdout(), search.Describe(hits))
	case len(hits) > 0:
		return printHits(cmd.OutOrStdout(), hits, q.Scope)
	case q.Project != "":
		cmd.PrintErrf("No match in %s. Pass --all to search every project.\n", textutil.Printable(in.Path))
	default:
		cmd.PrintErrln("No match.")
	}
	return nil
}

func (o *searchOptions) query(text string) (q search.Query, err error) {
	q = search.Query{Scope: archive.Scope{Session: o.session}, Text: text, Literal: o.literal, Limit: o.limit}
	switch {
	case text == "":
		return q, errors.New("the query is empty")
	case search.TooLong(text):
		return q, fmt.Errorf("the query has %d bytes, and the limit is %d", len(text), search.MaxQueryBytes)
	case o.limit < 1:
		return q, errors.New("--limit must be at least 1")
	}
	for _, kind := range o.kinds {
		if !slices.Contains(searchKinds, kind) {
			return q, fmt.Errorf("--kind %q: use %s", kind, strings.Join(searchKinds, ", "))
		}
		q.Kinds = append(q.Kinds, conversation.RecordKind(kind))
	}
	q.Since, q.Until, err = parseRange(o.since, o.until)
	return q, err
}

// parseRange gives the Unix milliseconds at which --since starts and --until ends.
func parseRange(since, until string) (first, last int64, err error) {
	if first, _, err = parsePeriod("--since", since); err == nil {
		_, last, err = parsePeriod("--until", until)
	}
	return first, last, err
}

// parsePeriod gives the first and last Unix millisecond of a day, a time or an age, and zeros for "".
func parsePeriod(flag, text string) (first, last int64, err error) {
	if text == "" {
		return 0, 0, nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return day.UnixMilli(), day.AddDate(0, 0, 1).UnixMilli() - 1, nil
	}
	var at time.Time
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		at = time.Now().AddDate(0, 0, -int(days))
	} else if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		at = time.Now().Add(-age)
	} else if at, err = time.Parse(time.RFC3339, text); err != nil {
		return 0, 0, fmt.Errorf("%s %q: use a date (2026-03-01), an RFC 3339 time, or an age (7d, 2h)", flag, text)
	}
	return at.UnixMilli(), at.UnixMilli(), nil
}

func printHits(out io.Writer, hits []search.Hit, scope archive.Scope) error {
	var blocks []string
	for i, found := range search.Describe(hits) {
		var origin []string
		if at := hits[i].Time; at != 0 {
			origin = append(origin, time.UnixMilli(at).Format("2006-01-02 15:04"))
		}
		place := found.Session
		if found.Author != "" {
			place = "shared by " + found.Author
		}
		if origin = append(origin, place); found.Title != "" {
			origin = append(origin, textutil.Line(found.Title, 60))
		}
		if scope == (archive.Scope{}) && found.Project != "" {
			origin = append(origin, found.Project)
		}
		what := textutil.Line(cmp.Or(found.Tool, string(found.Kind))+" "+found.Subject, 80)
		lines := strings.ReplaceAll("\n"+strings.Join(found.Lines, "\n"), "\n", "\n    ")
		blocks = append(blocks, fmt.Sprintf("%s  %s  (%s)%s\n", found.ID, what, strings.Join(origin, ", "), lines))
	}
	_, err := io.WriteString(out, textutil.Printable(strings.Join(blocks, "\n")))
	return err
}

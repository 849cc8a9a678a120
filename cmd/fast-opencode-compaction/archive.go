package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/project"
)

func newArchiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "archive",
		Short:   "Inspect, export or restore the archive",
		Example: "  " + name + " archive inspect\n  " + name + " archive export backup.jsonl",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newArchiveInspectCommand(), newArchiveExportCommand(), newArchiveRestoreCommand())
	return cmd
}

func newArchiveInspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect",
		Short: "Count what the archive holds, and check that it is intact",
		Long: `Count what the archive holds, and read all of it to check that it is intact.

It is safe while the host runs. The exit status is 1 if the check finds damage.`,
		Example: "  " + name + " archive inspect\n  " + name + " archive inspect --json | jq .usedBytes",
		Args:    takes(0, 0),
		RunE: reading(func(cmd *cobra.Command, a *archive.Archive, _ []string) error {
			inspection, err := a.Inspect(cmd.Context())
			switch {
			case err != nil:
			case asJSON:
				err = printStoredJSON(cmd.OutOrStdout(), inspection)
			default:
				err = printInspection(cmd.OutOrStdout(), inspection)
			}
			if err == nil && len(inspection.Problems) > 0 {
				err = errors.New("the archive is damaged")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printInspection(out io.Writer, in archive.Inspection) error {
	if in.Path == "" {
		_, err := fmt.Fprintln(out, "There is no archive yet.")
		return err
	}
	size := func(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Archive\t%s (format %d)\n", in.Path, in.Format)
	fmt.Fprintf(table, "Size\t%s in use, %s on disk\n", size(in.UsedBytes), size(in.FileBytes))
	fmt.Fprintf(table, "Conversations\t%d (%d never evicted); %d forgotten\n", in.Conversations, in.Kept, in.Forgotten)
	records := 0
	for _, kind := range in.Records {
		records += kind.Count
	}
	fmt.Fprintf(table, "Records\t%d (%d undone or edited, %d not yet indexed)\n", records, in.OffHistory, in.Unindexed)
	for _, kind := range in.Records {
		fmt.Fprintf(table, "  %s\t%d, %s\n", kind.Kind, kind.Count, size(kind.Bytes))
	}
	fmt.Fprintf(table, "Prunes\t%d\nViews\t%d\nSummaries\t%d (%d by a model)\n", in.Prunes, in.Views, in.Summaries, in.Written)
	for _, day := range in.SummaryUsage {
		fmt.Fprintf(table, "  %s\t%d calls (%d failed), %s sent, %s received\n", day.Day, day.Calls, day.Failed, size(int64(day.Sent)), size(int64(day.Received)))
	}
	if len(in.Problems) == 0 {
		fmt.Fprintln(table, "Integrity\tok")
	}
	for _, problem := range in.Problems {
		fmt.Fprintf(table, "Damage\t%s\n", problem)
	}
	return table.Flush()
}

func newArchiveExportCommand() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write the archive, or one project, to a new JSONL file",
		Long: `Write the archive to a new JSONL file that only you can read, or with "-"
to standard output. Its last line proves it whole.

It is safe while the host runs. The export is exact, so it holds any secrets that
the conversations do. An existing file is never replaced.`,
		Example:           "  " + name + " archive export backup.jsonl\n  " + name + " archive export - | gzip >backup.jsonl.gz",
		Args:              takes(1, 1),
		ValidArgsFunction: completeFiles,
		RunE: reading(func(cmd *cobra.Command, a *archive.Archive, args []string) error {
			key, err := exportedProject(cmd, a, only)
			if err != nil {
				return err
			}
			path := args[0]
			if path == "-" {
				_, err := a.ExportProject(cmd.Context(), cmd.OutOrStdout(), key)
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			moved, err := a.ExportProject(cmd.Context(), file, key)
			if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Exported %s to %s.\n", describeMoved(moved), path)
			return err
		}),
	}
	cmd.Flags().StringVar(&only, "project", "", "only the project whose top is this `folder`, or that has this id")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}

// exportedProject gives the key of the project to export, or "" for all. It first brings up to date what the export will
// say of each repository, by which a clone elsewhere is recognised.
func exportedProject(cmd *cobra.Command, a *archive.Archive, named string) (string, error) {
	if err := project.Survey(cmd.Context(), a); err != nil || !cmd.Flags().Changed("project") {
		return "", err
	}
	if named == "" { // an unset shell variable must not mean everything
		return "", errors.New("--project cannot be empty")
	}
	p, err := wholeProject(cmd.Context(), a, named)
	if err == nil && p.ID == "" {
		err = fmt.Errorf("the archive has nothing of %q", p.Path)
	}
	return p.Key, err
}

func newArchiveRestoreCommand() *cobra.Command {
	var keepExisting bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Add an export to the archive",
		Long: `Add what "archive export" wrote to the archive: all of it, or nothing. It may
be gzipped. With "-", read standard input.

A file that is cut short or changed is refused. So is one with a conversation that
the archive already has, unless --keep-existing is given. Nothing is overwritten.`,
		Example:           "  " + name + " archive restore backup.jsonl\n  " + name + " archive restore --keep-existing - <backup.jsonl.gz",
		Args:              takes(1, 1),
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch err := runArchiveRestore(cmd, args[0], keepExisting); {
			case errors.Is(err, archive.ErrExists):
				return fmt.Errorf("restore %s: %w; nothing was changed; --keep-existing restores the others", args[0], err)
			case err != nil:
				return fmt.Errorf("restore %s: %w", args[0], err)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&keepExisting, "keep-existing", false, "skip the conversations that the archive already has; missing notes are still added")
	return cmd
}

func runArchiveRestore(cmd *cobra.Command, path string, keepExisting bool) error {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	a, err := openArchive()
	if err != nil {
		return err
	}
	defer a.Close()
	export, release, err := rereadable(in)
	if err != nil {
		return err
	}
	defer release()
	moved, err := a.Restore(cmd.Context(), export, keepExisting)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Restored %s; %d already in the archive.\n", describeMoved(moved), moved.Skipped)
	list, _ := listProjects(cmd.Context(), a) // it joins what was restored to the clones here, as their next use would
	if gone := len(slices.DeleteFunc(list, func(p listedProject) bool { return !p.Gone })); gone > 0 {
		cmd.PrintErrf("%s no known folder here. If a clone does not find its project, see `%s projects merge --help`.\n", english.Plural(gone, "project has", "projects have"), name)
	}
	if err := a.Index(cmd.Context(), 16*archive.IdleBatch); err != nil {
		cmd.PrintErrf("It is not indexed yet (%v). The next search tries again.\n", err)
	}
	return nil
}

// rereadable gives a regular file as it is. It copies a pipe, or what gzip has packed, into the state folder, which is private.
func rereadable(in io.Reader) (_ io.ReadSeeker, release func(), err error) {
	content, packed, err := transcript.Unpack(in)
	if err != nil {
		return nil, nil, err
	}
	if file, ok := in.(*os.File); ok && !packed {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return io.NewSectionReader(file, 0, info.Size()), func() {}, nil
		}
	}
	copied, release, err := transcript.Scratch()
	if err != nil {
		return nil, nil, err
	}
	size, err := io.Copy(copied, content)
	if err != nil {
		release()
		return nil, nil, err
	}
	return io.NewSectionReader(copied, 0, size), release, nil
}

func describeMoved(moved archive.Moved) string {
	return english.Plural(moved.Conversations, "conversation", "") + " with " + english.Plural(moved.Records, "record", "")
}

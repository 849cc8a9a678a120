package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/git"
	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/tool/setup"
)

func newImportGitCommand() *cobra.Command {
	var folder string
	var maxCount int
	var forgotten, archiveOff bool
	cmd := &cobra.Command{
		Use:   "git",
		Short: "Bring this project's commits into the archive",
		Long: `Import the commits of the local branches, the tags and each work tree's HEAD:
message, author, date and changed paths, but no diff. A later run adds what is
new, and takes commits that are no longer reachable out of search.

From then on the plugin catches up whenever a conversation starts.`,
		Example: "  " + name + " import git\n  " + name + " import git --project ~/src/shop --max-count 0",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if maxCount < 0 {
				return errors.New("--max-count cannot be negative")
			}
			outcome, err := runImportGit(cmd, folder, maxCount, forgotten, archiveOff)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
			} else if !errors.Is(err, git.ErrNoRepository) {
				noteFailure("import git", err) // the post-commit hook shows nothing
			}
			return err
		},
	}
	cmd.Flags().StringVar(&folder, "project", "", "the project in this `folder`, not the current one")
	cmd.Flags().IntVar(&maxCount, "max-count", importer.DefaultMaxCommits, "go back at most this many commits; 0 for all")
	cmd.Flags().BoolVar(&forgotten, "include-forgotten", false, "import the commits again after forget has removed them")
	addArchiveOffFlag(cmd, &archiveOff)
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}

func runImportGit(cmd *cobra.Command, folder string, maxCount int, forgotten, archiveOff bool) (string, error) {
	folder, err := folderOf(folder)
	if err != nil {
		return "", err
	}
	if err := mayArchive(folder); !archiveOff && errors.Is(err, setup.ErrArchiveOff) {
		return "Skipped: " + err.Error() + " (see import git --include-archive-off).", nil
	} else if !archiveOff && err != nil {
		return "", err
	}
	a, err := openArchive()
	if err != nil {
		return "", err
	}
	defer a.Close()
	progress := newProgress(cmd.ErrOrStderr())
	defer progress.clear()
	report, err := importer.Git(cmd.Context(), a, importer.GitOptions{Directory: folder, MaxCount: maxCount, Forgotten: forgotten, Progress: progress.counter("Importing commits")})
	if errors.Is(err, importer.ErrForgotten) {
		return "Skipped: this project's commits were forgotten (see import git --include-forgotten).", nil
	} else if err != nil {
		return "", err
	}

	outcome := "Imported " + english.Plural(report.Added, "commit", "") + "."
	if report.Unreachable > 0 {
		outcome += fmt.Sprintf("\nNo longer reachable: %d.", report.Unreachable)
	}
	if report.TooOld > 0 {
		outcome += fmt.Sprintf("\nSkipped: %d before the newest %d (see import git --max-count).", report.TooOld, maxCount)
	}
	return outcome, importer.Index(cmd.Context(), a, progress.indexing)
}

// noteFailure leaves a failure where doctor and stats find it.
func noteFailure(source string, err error) {
	if dir, unknown := config.StateDir(); unknown == nil {
		telemetry.NoteError(dir, source, err.Error())
	}
}

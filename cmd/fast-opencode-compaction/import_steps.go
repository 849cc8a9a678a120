package main

import (
	"errors"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/git"
	"fast-opencode-compaction/internal/tool/setup"
)

// importSteps gives the steps of init that import the current project.
func importSteps(cmd *cobra.Command) []setup.Step {
	return []setup.Step{{Name: "import", Title: "import the project's past conversations", Run: func() (string, error) {
		report, err := runImport(cmd, importOptions{project: "."})
		outcome := describeImport(report, false)
		if report.Failed > 0 { // named already, and no fault of the setup
			outcome += "\n" + describeFailures(report) + "."
		}
		return outcome, err
	}}, {Name: "import-git", Title: "import the project's commits", Run: func() (string, error) {
		outcome, err := runImportGit(cmd, importGitOptions{maxCount: importer.DefaultMaxCommits})
		if errors.Is(err, git.ErrNoRepository) {
			return "skipped: git finds no repository here", nil
		}
		return outcome, err
	}}}
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/tool/setup"
)

func init() { commands = append(commands, newInitCommand) }

type initOptions struct {
	installOptions
	yes bool
}

func newInitCommand() *cobra.Command {
	var options initOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set this project up, and import its past conversations and commits",
		Long: `Do what install does, add a /memory-recall command, a skill, a block in AGENTS.md
and a post-commit hook, and import the project's conversations and commits.

A terminal gets a checklist first. The files in the project are safe to commit:
what names a path of this machine goes to your own configuration or .git/hooks.
A second run changes no file; uninstall takes it all out again.`,
		Example: "  " + name + " init\n  " + name + " init --yes --skip-hook --plugin GIT_URL",
		Args:    takes(0, 0),
	}
	steps := append(options.steps(),
		setup.Step{Name: "command", Title: "add the /memory-recall command", Run: func() (string, error) { return options.installer.Command() }},
		setup.Step{Name: "skill", Title: "add the project-memory skill", Run: func() (string, error) { return options.installer.Skill() }},
		setup.Step{Name: "agents", Title: "add a block to AGENTS.md", Run: func() (string, error) { return options.installer.Agents() }},
		setup.Step{Name: "hook", Title: "add a post-commit hook that imports each commit", Run: func() (string, error) { return options.installer.Hook() }},
	)
	steps = append(steps, importSteps(cmd)...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runInit(cmd, &options, steps) }
	options.addFlags(cmd, "project", steps)
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "show no checklist")
	return cmd
}

func runInit(cmd *cobra.Command, options *initOptions, steps []setup.Step) error {
	if err := options.open(cmd); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if !options.yes && isTerminalStream(cmd.InOrStdin()) && isTerminalStream(out) {
		fmt.Fprintf(out, "Setting up %s\n\n", options.installer.Root())
		if err := setup.Choose(cmd.InOrStdin(), out, steps); err != nil {
			return err
		}
	}
	return setup.Run(out, steps)
}

package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/git"
	"fast-opencode-compaction/internal/tool/setup"
)

// installOptions is what install and init share.
type installOptions struct {
	scope     string
	plugin    string
	installer *setup.Installer // set by open, before any step runs
}

func newInstallCommand() *cobra.Command {
	var options installOptions
	steps := options.steps()
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Add the plugin and the MCP server to OpenCode's configuration",
		Long: `Add the plugin and the MCP server to OpenCode's configuration, unless either
scope has them already. Comments and layout stay as they are.

The plugin is the one that --plugin names, or else the checkout or package that
this binary lies in. A path of this machine never goes into a project's file.`,
		Example: "  " + name + " install\n  " + name + " install --scope project --plugin GIT_URL",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.open(cmd); err != nil {
				return err
			}
			return setup.Run(cmd.OutOrStdout(), steps)
		},
	}
	options.addFlags(cmd, "user", steps)
	return cmd
}

func (o *installOptions) steps() []setup.Step {
	return []setup.Step{
		{Name: "plugin", Title: "add the plugin to OpenCode", Run: func() (string, error) { return o.installer.Plugin(o.plugin) }},
		{Name: "mcp", Title: "add the MCP server to OpenCode", Run: func() (string, error) { return o.installer.Server() }},
	}
}

func (o *installOptions) addFlags(cmd *cobra.Command, scope string, steps []setup.Step) {
	addScopeFlag(cmd, &o.scope, scope, "whose configuration gets the plugin and the server: user or project")
	cmd.Flags().StringVar(&o.plugin, "plugin", "", "the plugin's source: a git URL, a tarball or a folder")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("plugin", completeFiles))
	for i := range steps {
		cmd.Flags().BoolVar(&steps[i].Skip, "skip-"+steps[i].Name, false, "do not "+steps[i].Title)
	}
}

func addScopeFlag(cmd *cobra.Command, scope *string, value, usage string) {
	cmd.Flags().StringVar(scope, "scope", value, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions([]string{"user", "project"}, cobra.ShellCompDirectiveNoFileComp)))
}

func (o *installOptions) open(cmd *cobra.Command) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	if o.installer, err = setup.NewInstaller(".", o.scope, binary); err != nil {
		return err
	}
	if host, err := setup.Load("."); err == nil { // each step reports a failure to load
		for _, broken := range host.Broken {
			cmd.PrintErrf("%s: OpenCode ignores %v\n", name, broken.Err)
		}
	}
	return nil
}

func newUninstallCommand() *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove what install and init wrote",
		Long: `Remove what install and init wrote to this project and to your own OpenCode
configuration, which your other projects use too; --scope project spares it.

What you had before, or have changed since, stays. So does the archive.`,
		Example: "  " + name + " uninstall\n  " + name + " uninstall --scope project",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			removal, err := setup.Uninstall(".", scope)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			for _, line := range removal.Lines {
				fmt.Fprintln(out, line)
			}
			if len(removal.Lines)+len(removal.Failures) == 0 {
				fmt.Fprintln(out, "nothing to remove")
			}
			if dir, err := config.StateDir(); err == nil {
				if _, err := os.Stat(dir); err == nil {
					fmt.Fprintf(out, "left the archive and the ledger: to remove them, stop OpenCode and delete %s\n", dir)
				}
			}
			return errors.Join(removal.Failures...)
		},
	}
	addScopeFlag(cmd, &scope, "", "remove from one scope only: user or project")
	return cmd
}

func newInitCommand() *cobra.Command {
	var options installOptions
	var yes bool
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
		setup.Step{Name: "import", Title: "import the project's past conversations", Run: func() (string, error) {
			report, err := runImport(cmd, importOptions{project: "."})
			outcome := describeImport(report, false)
			if report.Failed > 0 { // named already, and no fault of the setup
				outcome += "\n" + describeFailures(report) + "."
			}
			return outcome, err
		}},
		setup.Step{Name: "import-git", Title: "import the project's commits", Run: func() (string, error) {
			outcome, err := runImportGit(cmd, ".", importer.DefaultMaxCommits, false, false)
			if errors.Is(err, git.ErrNoRepository) {
				return "skipped: git finds no repository here", nil
			}
			return outcome, err
		}},
	)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := options.open(cmd); err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if !yes && isTerminalStream(cmd.InOrStdin()) && isTerminalStream(out) {
			fmt.Fprintf(out, "Setting up %s\n\n", options.installer.Root())
			if err := setup.Choose(cmd.InOrStdin(), out, steps); err != nil {
				return err
			}
		}
		return setup.Run(out, steps)
	}
	options.addFlags(cmd, "project", steps)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "show no checklist")
	return cmd
}

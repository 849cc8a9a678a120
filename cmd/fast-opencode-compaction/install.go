package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/tool/setup"
)

// installOptions is what install and init share.
type installOptions struct {
	target    setup.Target
	plugin    string
	installer *setup.Installer // set by open, before any step runs
}

func newInstallCommand() *cobra.Command {
	var options installOptions
	var server, space string
	steps := options.steps()
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Add the plugin and the MCP server to OpenCode, or the server to Claude Code or Codex",
		Long: `Add the plugin and the MCP server to OpenCode's configuration, unless either
scope has them already. Comments and layout stay as they are. Claude Code and
Codex take only the server, with which they search the archive and save notes.

The plugin is the one that --plugin names, or else the checkout or package that
this binary lies in. A path of this machine never goes into a project's file.`,
		Example: "  " + name + " install\n  " + name + " install --scope project --plugin GIT_URL\n  " + name + " install --agent claude",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.open(cmd); err != nil {
				return err
			}
			if options.target.Agent != setup.OpenCode {
				if options.plugin != "" {
					return errors.New("--plugin is for OpenCode; the other agents take only the MCP server")
				}
				steps[0].Skip = true
			}
			if options.target.DryRun {
				fmt.Fprintln(cmd.OutOrStdout(), "A dry run: nothing is written.")
			} else if server+space != "" {
				steps = append(steps, setup.Step{Name: "team", Title: "choose the team's server", Run: func() (string, error) { return chooseTeam(server, space) }})
			}
			return setup.Run(cmd.OutOrStdout(), steps)
		},
	}
	options.addFlags(cmd, "user", steps)
	addTargetFlags(cmd, &options.target, setup.OpenCode, "the `name` of the agent to set up: opencode, claude or codex")
	cmd.Flags().StringVar(&server, "server", "", "the `URL` of your team's server; it is kept for you alone, in no project")
	cmd.Flags().StringVar(&space, "space", "", "the `name` of your space there")
	return cmd
}

func (o *installOptions) steps() []setup.Step {
	return []setup.Step{
		{Name: "plugin", Title: "add the plugin to OpenCode", Run: func() (string, error) { return o.installer.Plugin(o.plugin) }},
		{Name: "mcp", Title: "add the MCP server", Run: func() (string, error) { return o.installer.Server() }},
	}
}

func (o *installOptions) addFlags(cmd *cobra.Command, scope string, steps []setup.Step) {
	addScopeFlag(cmd, &o.target.Scope, scope, "whose configuration gets the plugin and the server: user or project")
	cmd.Flags().StringVar(&o.plugin, "plugin", "", "the plugin's source: a git URL, a tarball or a folder")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("plugin", completeFiles))
	for i := range steps {
		cmd.Flags().BoolVar(&steps[i].Skip, "skip-"+steps[i].Name, false, "do not "+steps[i].Title)
	}
}

func addTargetFlags(cmd *cobra.Command, target *setup.Target, agent, usage string) {
	cmd.Flags().StringVar(&target.Agent, "agent", agent, usage)
	cmd.Flags().BoolVar(&target.DryRun, "dry-run", false, "say what would be done, and write nothing")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("agent", completeAgents))
}

var completeAgents = cobra.FixedCompletions([]string{setup.OpenCode, "claude", "codex"}, cobra.ShellCompDirectiveNoFileComp)

func addScopeFlag(cmd *cobra.Command, scope *string, value, usage string) {
	cmd.Flags().StringVar(scope, "scope", value, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions([]string{"user", "project"}, cobra.ShellCompDirectiveNoFileComp)))
}

func newInstaller(target setup.Target) (*setup.Installer, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return setup.NewInstaller(".", target, binary)
}

func (o *installOptions) open(cmd *cobra.Command) (err error) {
	if o.installer, err = newInstaller(o.target); err != nil || o.target.Agent != setup.OpenCode {
		return err
	}
	if host, err := setup.Load("."); err == nil { // each step reports a failure to load
		for _, broken := range host.Broken {
			cmd.PrintErrf("%s: OpenCode ignores %v\n", name, broken.Err)
		}
	}
	return nil
}

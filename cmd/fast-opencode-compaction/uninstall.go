package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/tool/setup"
)

func newUninstallCommand() *cobra.Command {
	var target setup.Target
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove what install and init wrote",
		Long: `Remove what install and init wrote to this project and to your own configuration
of OpenCode, Claude Code and Codex, which your other projects use too;
--scope project spares it.

What you had before, or have changed since, stays. So does the archive.`,
		Example: "  " + name + " uninstall\n  " + name + " uninstall --scope project",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("agent") && target.Agent == "" { // an unset shell variable must not mean every agent
				return errors.New("--agent cannot be empty")
			}
			removal, err := setup.Uninstall(".", target)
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
					fmt.Fprintf(out, "left the archive and the ledger: to remove them, stop your agents and delete %s\n", dir)
				}
			}
			return errors.Join(removal.Failures...)
		},
	}
	addScopeFlag(cmd, &target.Scope, "", "remove from one scope only: user or project")
	addTargetFlags(cmd, &target, "", "remove only from the agent with this `name`: opencode, claude or codex")
	return cmd
}

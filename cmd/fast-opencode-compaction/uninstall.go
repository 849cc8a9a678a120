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

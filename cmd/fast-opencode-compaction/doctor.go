package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/tool/doctor"
)

func newDoctorCommand() *cobra.Command {
	var asJSON, probe bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why the plugin is not working here, and how to fix it",
		Long: `Check the host's version and the plugin's entry, options, binary and key, in
OpenCode and in Pi; the MCP server in OpenCode, Claude Code and Codex; other
plugins that prune; the archive and the last error.

The command changes nothing and shows no key. It exits with 1 on a problem.`,
		Example: "  " + name + " doctor\n  " + name + " doctor --probe --json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := doctor.Examine(cmd.Context(), ".", probe)
			if err != nil {
				return err
			}
			if asJSON {
				err = printStoredJSON(cmd.OutOrStdout(), report)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
			}
			if err == nil && report.Problems > 0 {
				return fmt.Errorf("problems found: %d", report.Problems)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&probe, "probe", false, "make one small request to the endpoint")
	return cmd
}

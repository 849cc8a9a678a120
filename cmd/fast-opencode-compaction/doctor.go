package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/tool/doctor"
)

func init() { commands = append(commands, newDoctorCommand) }

type doctorOptions struct {
	json  bool
	probe bool
}

func newDoctorCommand() *cobra.Command {
	var options doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why the plugin is not working here, and how to fix it",
		Long: `Check the host's version and the plugin's entry, options, binary and key, in
OpenCode and in Pi; OpenCode's MCP server and other plugins that prune; the
archive and the last error.

The command changes nothing and shows no key. It exits with 1 on a problem.`,
		Example: "  " + name + " doctor\n  " + name + " doctor --probe --json",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, options) },
	}
	cmd.Flags().BoolVar(&options.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&options.probe, "probe", false, "make one small request to the endpoint")
	return cmd
}

func runDoctor(cmd *cobra.Command, options doctorOptions) error {
	report, err := doctor.Examine(cmd.Context(), ".", options.probe)
	if err != nil {
		return err
	}
	if options.json {
		err = printStoredJSON(cmd.OutOrStdout(), report)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
	}
	if err == nil && report.Problems > 0 {
		return fmt.Errorf("problems found: %d", report.Problems)
	}
	return err
}

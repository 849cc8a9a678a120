package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/serve/sidecar"
)

func newServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "serve",
		Short:   "Run as the plugin's sidecar, on standard input and output",
		Long:    "Run as the plugin's sidecar. The shim starts this command; it ends when its standard input does.",
		Example: "  " + name + " serve </dev/null",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A terminal signals the host and its children alike. The end of the input is what says that the host has gone,
			// and pending writes should finish first. Notify, unlike Ignore, is not inherited by apiKeyCommand.
			signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGHUP, syscall.SIGPIPE)
			return sidecar.Serve(cmd.InOrStdin(), cmd.OutOrStdout(), version)
		},
	}
}

// Command fast-opencode-compaction is the plugin's sidecar and its command line.
package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
)

const name = "fast-opencode-compaction"

// version must equal the one in package.json; the shim names both when it refuses a binary.
const version = "0.3.0"

// completeFiles is for the few arguments that are files; no others offer any.
var completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           name,
		Short:         "Keep a coding agent's requests small without losing anything",
		Example:       "  " + name + " demo\n  " + name + " stats",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Try it and set it up", newDemoCommand(), newReplayCommand(), newInstallCommand(), newInitCommand(), newDoctorCommand(), newUninstallCommand())
	group("Work with it", newRunCommand(), newProxyCommand(), newChatCommand(), newStatsCommand(), newUICommand())
	group("Remember", newSearchCommand(), newShowCommand(), newNoteCommand(), newImportCommand(), newIndexCommand(), newTeamCommand())
	group("Look after the archive", newProjectsCommand(), newForgetCommand(), newHiddenCommand(), newArchiveCommand())
	group("For other programs", newMCPCommand(), newPruneCommand(), newHookCommand(), newServeCommand())
	return root
}

// takes checks that a command has from least to most arguments. Cobra's own checks do not say what the arguments are.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// ballastBytes spares a request of a few megabytes its garbage collections. It is never touched, so it takes no memory, and
// unlike a higher GOGC it does not multiply a large heap.
const ballastBytes = 16 << 20

func main() {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	if err := newRootCommand().Execute(); err != nil {
		if status, ok := err.(exitStatus); ok {
			os.Exit(int(status))
		}
		if archive.IsCorrupt(err) {
			err = fmt.Errorf("%w; `%s doctor` says what to do", err, name)
		}
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/tool/setup"
)

// openArchive opens the user's archive, and creates it if there is none. The caller closes it.
func openArchive() (*archive.Archive, error) {
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	return archive.Open(dir)
}

// readArchive is openArchive for a command that adds nothing: where there is no archive, it gives an empty one and leaves no file.
func readArchive() (*archive.Archive, error) {
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, archive.FileName)); errors.Is(err, fs.ErrNotExist) {
		return archive.OpenMemory()
	}
	return archive.Open(dir)
}

// reading gives a command's RunE, which holds readArchive's archive open for run.
func reading(run func(*cobra.Command, *archive.Archive, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return archive.Opener(readArchive).With(func(a *archive.Archive) error {
			if err := cmp.Or(project.Pin(cmd.Context(), a), followDeletions(cmd.Context(), a)); err != nil {
				cmd.PrintErrf("%s: %v\n", name, err)
			}
			return run(cmd, a, args)
		})
	}
}

// optionsOf implements importer.OptionsOf, for a command.
func optionsOf(host, directory string) (config.Options, bool, error) {
	options, err := setup.Options(host, directory)
	return options, false, err
}

// followDeletions hides the conversations that have left their hosts.
func followDeletions(ctx context.Context, a *archive.Archive) error {
	_, err := importer.Reconcile(ctx, a, "", optionsOf)
	return err
}

// servedArchive is readArchive for a model, which must not be served what has been deleted.
func servedArchive(ctx context.Context) (*archive.Archive, error) {
	a, err := readArchive()
	if err != nil {
		return nil, err
	}
	if hidden, err := importer.Reconcile(ctx, a, "", optionsOf); hidden > 0 && err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// mayArchive gives an error unless the options in dir, or in the current folder for "", let text be stored.
func mayArchive(dir string) error {
	dir, err := filepath.Abs(dir)
	return cmp.Or(err, setup.MayArchive(dir))
}

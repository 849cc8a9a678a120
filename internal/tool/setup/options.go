package setup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/project"
)

// Options gives the options that a host would run the plugin with in directory, and the defaults where it is not installed.
// The options are usable even with an error, which names a file that could not be read and may have held some.
func Options(host, directory string) (_ config.Options, err error) {
	directory = nearestReadable(directory)
	switch host {
	case transcript.Pi:
		return load(pi.OptionFiles(directory, piTrusts(pi.AgentDir(), directory)))
	case transcript.ClaudeCode, transcript.Codex:
		return load(ProxyFiles())
	}
	found, err := Load(directory)
	if err != nil {
		return config.Default(), err
	}
	for _, broken := range found.Broken {
		if broken.MentionsPlugin {
			err = errors.Join(err, broken.Err)
		}
	}
	plugin, _ := found.Plugin()
	options, _ := config.Parse(plugin.Options, os.Getenv)
	return options, err
}

// ProxyFiles lists where the options of run and proxy can be. No project has one, since no host asks whether to trust it.
func ProxyFiles() []config.File {
	dir, err := xdg("XDG_CONFIG_HOME", ".config")
	if err != nil {
		return nil
	}
	path := filepath.Join(dir, "fast-opencode-compaction.json")
	return []config.File{{Path: path}, {Path: path + "c"}}
}

func load(files []config.File) (_ config.Options, err error) {
	options, problems := config.Load(files, os.Getenv)
	for _, problem := range problems {
		if problem.Unreadable {
			err = errors.Join(err, errors.New(problem.Cause))
		}
	}
	return options, err
}

// nearestReadable gives directory or, for one that is gone or is someone else's, the folder around it.
func nearestReadable(directory string) string {
	for _, dir := range slices.Backward(ancestors(directory)) {
		if _, err := os.Stat(dir + "/."); err == nil && filepath.IsAbs(dir) { // the dot needs a folder that can be entered
			return dir
		}
	}
	return string(filepath.Separator)
}

// ErrArchiveOff means that a project's text must not be stored.
var ErrArchiveOff = errors.New(`this project's options have "archive": false`)

// MayArchive gives an error unless text from directory may be stored. Notes, commits and imports belong to the project and
// not to a host, so "archive": false counts in any host's options, and so does a file that may hold it.
func MayArchive(directory string) error {
	directory = nearestReadable(directory)
	for _, dir := range slices.Compact([]string{directory, project.Root(directory)}) {
		for _, host := range []string{transcript.OpenCode, transcript.Pi, transcript.ClaudeCode} {
			if options, err := Options(host, dir); err != nil {
				return err
			} else if !options.Archive {
				return ErrArchiveOff
			}
		}
	}
	return nil
}

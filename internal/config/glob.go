package config

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// Matching tries every combination of alternatives, and an untrusted project can supply a glob.
const (
	maxGlobBytes, maxGlobChoices = 500, 16

	globRule = "not empty, with every [ and { closed, and at most 500 bytes and 16 of { and , in all"
)

func isGlob(glob string) bool {
	return glob != "" && len(glob) <= maxGlobBytes && strings.Count(glob, "{")+strings.Count(glob, ",") <= maxGlobChoices &&
		doublestar.ValidatePattern(glob)
}

// globs adds to the list that is there.
func globs(target *[]string, of string) field {
	return converted(target, "a list of globs of "+of+", each "+globRule, func(added []string) ([]string, bool) {
		return slices.Concat(*target, added), !slices.ContainsFunc(added, func(glob string) bool { return !isGlob(glob) })
	})
}

func matches(glob, text string) bool {
	return doublestar.MatchUnvalidated(norm.NFC.String(strings.ToLower(glob)), norm.NFC.String(strings.ToLower(text)))
}

// matchesName lets * cross a slash, which in a name divides no folders.
func matchesName(glob, name string) bool {
	return matches(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
}

// In gives the options for conversations in a directory, from which relative paths and globs start.
func (o Options) In(directory string) Options {
	o.directory = directory
	return o
}

// ProtectsPath reports whether the calls that name a file must never be pruned.
func (o Options) ProtectsPath(name string) bool {
	if len(o.ProtectPaths) == 0 {
		return false
	}
	absolute := filepath.FromSlash(withHome(name))
	if !isAbsolute(absolute) {
		absolute = filepath.Join(o.directory, absolute)
	}
	relative, err := filepath.Rel(o.directory, absolute)
	if err != nil {
		relative = absolute
	}
	return slices.ContainsFunc(o.ProtectPaths, func(glob string) bool {
		anyDepth := !strings.Contains(strings.TrimSuffix(glob, "/"), "/") || o.directory == "" // a recording may have none
		glob, name := path.Clean(withHome(glob)), relative
		if isAbsolute(glob) {
			name = absolute
		} else if anyDepth {
			glob = "**/" + glob
		}
		name = filepath.ToSlash(name)
		return matches(glob, name) || matches(glob+"/**", name)
	})
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// PathMatcher gives a function that reports whether a text names a file or a folder above it, either as a glob of
// protectPaths or letter for letter, as app/[id] does.
func (o Options) PathMatcher(text string) func(name string) bool {
	text = filepath.ToSlash(text)
	o.ProtectPaths = slices.DeleteFunc(slices.Compact([]string{text, globEscaper.Replace(text)}), func(glob string) bool { return !isGlob(glob) })
	return o.ProtectsPath
}

// Directory gives what In was given.
func (o Options) Directory() string { return o.directory }

// isAbsolute also counts a Windows path that names no drive.
func isAbsolute(name string) bool { return filepath.IsAbs(name) || path.IsAbs(filepath.ToSlash(name)) }

func withHome(name string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.ToSlash(home) + name[1:]
	}
	return name
}

// Protection is the same text for options that protect the same calls.
func (o Options) Protection() string {
	return strings.Join(append([]string{strings.Join(o.ProtectTools, "\n")}, o.ProtectPaths...), "\x00")
}

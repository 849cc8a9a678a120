package config

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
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
	return doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(text))
}

// matchesName lets * cross a slash, which in a name divides no folders.
func matchesName(glob, name string) bool {
	return matches(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
}

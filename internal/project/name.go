package project

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// ID gives what a user types for a project that no folder names.
func ID(key string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(key))) }

// ShortNames gives each path's last element, with as many before it as tell it from the other paths.
func ShortNames(paths []string) []string {
	endings := func(path string) (endings []string) {
		parts := strings.Split(filepath.ToSlash(path), "/")
		for i := range slices.Backward(parts) {
			endings = append(endings, strings.Join(parts[i:], "/"))
		}
		return endings
	}
	uses := map[string]int{}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		for _, ending := range endings(path) {
			uses[ending]++
		}
	}
	names := slices.Clone(paths)
	for i, path := range paths {
		all := endings(path)
		if at := slices.IndexFunc(all, func(ending string) bool { return ending != "" && uses[ending] == 1 }); at >= 0 {
			names[i] = all[at]
		}
	}
	return names
}

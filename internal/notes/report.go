package notes

import (
	"fmt"
	"strings"

	"fast-opencode-compaction/internal/textutil"
)

// Saved tells the user what a note is now.
func Saved(n Note) string {
	report := "Saved as " + n.Label() + "."
	if n.Pinned {
		report += " It is pinned: new conversations get it."
	}
	if n.Shared {
		report += " It is shared with the team."
	}
	return report
}

// Removed tells the user that a note has gone, and of any copies that stay.
func (b Book) Removed(n Note) (string, error) {
	copies, err := b.copies(n)
	return "Forgot the note " + n.Label() + "." + copies, err
}

// Table lists notes for the user, one a line.
func Table(list []Note) string {
	if len(list) == 0 {
		return "This project has no notes."
	}
	var lines []string
	for _, n := range list {
		label := strings.TrimSpace(strings.TrimPrefix(n.heading(), unnamedMark))
		if label != "" {
			label += ": "
		}
		lines = append(lines, n.ID.String()+"  "+label+textutil.Line(strings.TrimSpace(n.Text), 100))
	}
	if size := pinnedSize(list); size > 0 {
		lines = append(lines, fmt.Sprintf("Pinned notes take %d of %d bytes.", size, PinnedBytes))
	}
	return strings.Join(lines, "\n")
}

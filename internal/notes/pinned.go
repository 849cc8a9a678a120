package notes

import (
	"fmt"
	"strings"
)

// PinnedBytes is the budget of a project's pinned notes, with their names: about 1,000 tokens.
const PinnedBytes = 3000

const pinnedPreface = "The user has pinned these notes for every conversation in this project:"

// entry is the note as a model gets it.
func (n Note) entry() string {
	if n = n.redacted(); n.Name != "" {
		n.Text = n.Name + ": " + n.Text
	}
	return "\n- " + strings.ReplaceAll(strings.TrimSpace(n.Text), "\n", "\n  ")
}

func pinnedSize(list []Note) (size int) {
	for _, n := range list {
		if n.Pinned {
			size += len(n.entry())
		}
	}
	return size
}

// System gives the pinned notes as system text, with secrets removed, or "" if there are none. A merge of projects can take
// them past the budget, and then it also says how many it left out.
func (b Book) System() (text string, omitted int, _ error) {
	pinned, err := fromArchive(b.Archive.PinnedNotes(b.Project))
	for _, n := range pinned {
		if entry := n.entry(); len(text)+len(entry) <= PinnedBytes {
			text += entry
		} else {
			omitted++
		}
	}
	if text == "" || err != nil {
		return "", omitted, err
	}
	return pinnedPreface + text, omitted, nil
}

// copies tells the user of the conversations that began while a note was pinned. Their system text must stay as it is.
func (b Book) copies(n Note) (string, error) {
	sessions, err := b.Archive.SessionsGiven(n.entry())
	if len(sessions) == 0 {
		return "", err
	}
	return fmt.Sprintf("\nConversations that began while it was pinned keep their copy until you forget them: %s.", strings.Join(sessions, " ")), err
}

package importer

import (
	"cmp"
	"os"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/project"
)

// leastPrompts is how many messages from the user make a conversation more than trivial.
const leastPrompts = 2

// Filter says which conversations an import takes.
type Filter struct {
	Project      string // a folder, for its project and those under it; "" for all
	Since, Until int64  // bounds on a conversation's start, in Unix milliseconds; 0 for none
	Temporary    bool   // also those held in a temporary folder
	Trivial      bool   // also those in which the user wrote less than twice

	Allows func(directory string) bool // whether its options let text be stored; nil allows all
}

// Reason says why a conversation was skipped, in words that follow a count.
type Reason string

// The reasons for skipping a conversation.
const (
	OtherProject Reason = "of other projects"
	OutOfRange   Reason = "outside the dates"
	Temporary    Reason = "from a temporary folder"
	Trivial      Reason = "with fewer than two messages from the user"
	ArchiveOff   Reason = "of projects whose options keep text out of the archive"
	Empty        Reason = "empty"
	Forgotten    Reason = "forgotten"
	Older        Reason = "older than the copy that was imported"
)

// exclude takes the top of the repository that held the conversation, and the key of the filter's own project.
func (f Filter) exclude(c archive.Conversation, top, key string) Reason {
	switch {
	case f.Project != "" && c.Project != key && !project.Within(f.Project, top) && !project.Within(f.Project, c.Directory):
		return OtherProject
	case c.Created < f.Since, f.Until != 0 && c.Created > f.Until:
		return OutOfRange
	case !f.Temporary && isTemporary(top) && !isTemporary(f.Project): // to name such a project is to want it
		return Temporary
	case f.Allows != nil && !f.Allows(cmp.Or(c.Directory, c.Project)):
		return ArchiveOff
	}
	return ""
}

func isTemporary(dir string) bool {
	folders := []string{os.TempDir(), "/tmp", "/var/tmp", "/var/folders", "/private/tmp", "/private/var/tmp", "/private/var/folders"}
	return slices.ContainsFunc(folders, func(folder string) bool { return project.Within(folder, dir) })
}

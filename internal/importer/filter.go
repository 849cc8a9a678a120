package importer

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/transcript"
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
	case f.Allows != nil && !(f.Allows(cmp.Or(c.Directory, top)) && f.Allows(cmp.Or(top, c.Directory))):
		return ArchiveOff
	}
	return ""
}

func isTemporary(dir string) bool {
	folders := []string{os.TempDir(), "/tmp", "/var/tmp", "/var/folders", "/private/tmp", "/private/var/tmp", "/private/var/folders"}
	return slices.ContainsFunc(folders, func(folder string) bool { return project.Within(folder, dir) })
}

// place gives a conversation its project. One that the archive has stays where it is.
func (r *run) place(c *archive.Conversation, taken bool) {
	if c.Project = cmp.Or(r.places.settled[c.Session], r.stored[c.Session].Project); c.Project == "" {
		key, err := r.places.project(*c, taken)
		if c.Project, r.err = key, cmp.Or(r.err, err); key == "" && r.Source != "" { // an agent's own history is of every project
			c.Project = r.key
		}
	}
}

// exclude gives a conversation its project, and says why its description rules it out, if it does.
func (r *run) exclude(c *archive.Conversation) Reason {
	r.place(c, false)
	top := cmp.Or(r.places.homes[c.Project], c.Project) // a new project's key is its path
	if reason := r.Filter.exclude(*c, top, r.key); reason != "" || !r.forgotten[c.Session] {
		return reason
	}
	return Forgotten
}

// isElsewhere reports whether a conversation is another project's, whatever its messages and their times may say.
func (r *run) isElsewhere(info transcript.Info) bool {
	c := Describe(info)
	return c.Directory != "" && r.exclude(&c) == OtherProject && !r.places.adrift(c) && !r.places.directory(c.Directory).contested
}

// unsettled puts a conversation off until its clues have been weighed. No report has it.
const unsettled Reason = "not yet placed"

// mayBeKeptOut reports whether a conversation's clues may yet place it in a project whose text must not be stored.
func (r *run) mayBeKeptOut(c archive.Conversation) bool {
	if r.settled || r.Allows == nil || !r.places.adrift(c) {
		return false
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(r.places.homes)), func(home string) bool { return !r.Allows(home) })
}

type skipped struct {
	item    transcript.Item
	session string
	reason  Reason
}

// settle places conversations by their clues, and reads again those that were skipped for want of that.
func (r *run) settle() error {
	if err := r.writer.wait(); err != nil {
		return err
	}
	r.settled = true
	err, again := r.places.settle(), map[string]bool{}
	for _, s := range slices.Clone(r.adrift) {
		if r.places.settled[s.session] == "" && s.reason != unsettled || err != nil {
			continue
		}
		if r.Skipped[s.reason]--; r.Skipped[s.reason] == 0 {
			delete(r.Skipped, s.reason)
		}
		if !again[s.item.Origin] {
			again[s.item.Origin], err = true, cmp.Or(r.item(s.item), r.err)
		}
	}
	return err
}

package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Kind says what was found at a path.
type Kind string

// The kinds of checkout.
const (
	Unknown    Kind = "" // only the path is known: the folder was gone, or format 1 stored it
	Plain      Kind = "folder"
	Repository Kind = "git"
)

// Checkout is one clone of a project with its work trees, or a plain folder, as it was last seen.
type Checkout struct {
	ID          int64  // rises with each new one; 0 until it is stored
	Project     string // the project's key, which is opaque
	Path        string
	Kind        Kind
	FileID      string // follows it through a rename
	Remote      string
	Roots       string // the root commits that HEAD has had, with spaces between
	Commits     string // likewise HEAD's newest commits, the newest first. They stand in where the root is out of reach
	Fingerprint string // of the folder when the rest was read; "" if this archive has never looked at it
}

// Visit says that a project was at a path.
type Visit struct {
	Project, Path string
	Seen          int64 // the last time, in Unix milliseconds
}

// Change is what a look at a folder has found out.
type Change struct {
	Before   []Checkout // all of them, as they were read
	Checkout Checkout   // to add or replace
	Home     string     // the path to show for its project
	Visits   []Visit
	Merged   []string // projects that have turned out to be this one
	Replaced []int64  // checkouts that have turned out to be this one
	Left     string   // the project that it has left, taking the conversations held at the visits' paths
}

// ErrStale means that the checkouts are no longer those that a change was made from.
var ErrStale = errors.New("the projects have changed meanwhile")

// Store keeps what is known of projects.
type Store interface {
	// ProjectWith gives the project of the checkout that has a fingerprint, or "".
	ProjectWith(fingerprint string) (string, error)
	// Checkouts gives them all, the oldest first. The caller must not change the slice.
	Checkouts() ([]Checkout, error)
	// Visits gives them all, the most recent last.
	Visits() ([]Visit, error)
	// NewProjectKey gives a key that no project has, for one that is first seen at path.
	NewProjectKey(path string) (string, error)
	// ChangeProjects makes a whole change, or gives ErrStale.
	ChangeProjects(context.Context, Change) error
	// MergeProject moves all of one project into another, which its checkouts belong to from then on.
	MergeProject(ctx context.Context, from, into string) error
}

func (c Checkout) hashes() []string { return strings.Fields(c.Commits + " " + c.Roots) }

func (c Checkout) sharesCommit(other Checkout) bool {
	theirs := other.hashes()
	return slices.ContainsFunc(c.hashes(), func(hash string) bool { return slices.Contains(theirs, hash) })
}

// hasOneOf allocates nothing, since it runs for each pair of checkouts.
func (c Checkout) hasOneOf(hashes map[string]bool) bool {
	for _, list := range [...]string{c.Commits, c.Roots} {
		for hash := range strings.SplitSeq(list, " ") {
			if hashes[hash] {
				return true
			}
		}
	}
	return false
}

// linked reports whether two checkouts have one remote, or one was cloned from the other. Anyone can claim that.
func (c Checkout) linked(other Checkout) bool {
	return sameRemote(c.Remote, other.Remote) || c.Remote != "" && c.Remote == other.Path || other.Remote != "" && other.Remote == c.Path
}

// Same reports whether two descriptions, such as an archive's and an export's, are of one checkout.
func (c Checkout) Same(other Checkout) bool {
	switch {
	case c.FileID != "" && c.FileID == other.FileID:
		return true
	case c.Path != other.Path:
		return false
	case c.Commits != "" && other.Commits != "":
		return c.sharesCommit(other) && (c.Remote == other.Remote || c.Kind == Unknown || other.Kind == Unknown)
	}
	return c.Kind == other.Kind && c.Kind != Repository || c.Kind == Unknown && c.Commits == "" || other.Kind == Unknown && other.Commits == ""
}

// Folder gives the checkout's folder, and whether it is still where it was last seen.
func (c Checkout) Folder() (Folder, bool) {
	f := Locate(c.Path)
	return f, c.Kind != Unknown && f.Kind == c.Kind && f.Tree == c.Path && (c.Kind == Plain || fileID(f.anchor()) == c.FileID)
}

// renamed reports whether the checkout is beside the path where it was last seen, under another name.
func (c Checkout) renamed() bool {
	beside, _ := os.ReadDir(filepath.Dir(c.Path))
	return c.FileID != "" && slices.ContainsFunc(beside, func(entry os.DirEntry) bool {
		dir := filepath.Join(filepath.Dir(c.Path), entry.Name())
		return entry.IsDir() && (fileID(dir) == c.FileID || fileID(filepath.Join(dir, ".git")) == c.FileID)
	})
}

// Folders gives those of a project's checkouts that are on this machine.
func Folders(s Store, key string) (folders []Folder, _ error) {
	all, err := s.Checkouts()
	for _, c := range all {
		if c.Project != key {
			continue
		}
		if f, present := c.Folder(); present {
			folders = append(folders, f)
		}
	}
	return folders, err
}

package project

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

type relation int

const (
	unrelated relation = iota
	movedHere          // probably
	sameProject
	sameCheckout
)

// commitsOf gives a test of whether f has any of some commits of the checkouts. It runs git once at most.
func commitsOf(ctx context.Context, f Folder, checkouts []Checkout) func(hashes ...string) bool {
	found := sync.OnceValue(func() map[string]bool {
		var hashes []string
		for _, c := range checkouts {
			hashes = append(hashes, c.hashes()...)
		}
		found := map[string]bool{}
		for _, c := range f.commits(ctx, hashes) {
			found[c.hash] = true
		}
		return found
	})
	return func(hashes ...string) bool {
		return slices.ContainsFunc(hashes, func(hash string) bool { return found()[hash] })
	}
}

// relate says what another checkout is to the folder f, which c describes. Hashes are c's.
func relate(ctx context.Context, d disk, f Folder, here fs.FileInfo, c Checkout, hashes map[string]bool, other Checkout, has func(...string) bool) relation {
	switch {
	case takesOver(d, f, here, other, has):
		return sameCheckout
	case f.Kind != Repository || c.Commits == "" || other.Commits == "":
		return unrelated
	case (c.linked(other) || other.hasOneOf(hashes)) && areClones(ctx, c, other, has):
		if other.Path == c.Path && !other.renamed() {
			return sameCheckout
		}
		return sameProject
	case wasCopiedHere(ctx, d, c, other, has):
		return movedHere
	}
	return unrelated
}

// takesOver reports whether f is what a bare path stood for: it is there now, and has the commits, if any, that were imported
// under it. A plain folder is taken over only through a link: a repository that was made around it is not its successor.
func takesOver(d disk, f Folder, here fs.FileInfo, other Checkout, has func(...string) bool) bool {
	if other.Kind == Repository || f.Kind == Unknown {
		return false
	}
	// This runs for every known folder, so it rules out most with one call.
	if top := d.stat(other.Path); top == nil || other.Kind == Plain && !os.SameFile(top, here) {
		return false
	}
	there := Locate(other.Path)
	if there.Kind != f.Kind || there.Path != f.Path || other.Kind == Plain && Within(f.Path, other.Path) {
		return false
	}
	return other.Commits == "" || has(other.hashes()...)
}

// beganSince reports whether a repository, which c describes, is all newer than the time at which a bare path was found empty.
// One whose history is older may be that project, cloned again.
func beganSince(ctx context.Context, s Store, f Folder, c, bare Checkout) bool {
	if bare.Kind != Unknown || bare.Commits != "" || bare.Fingerprint == "" || f.Kind != Repository {
		return false
	}
	visits, err := s.Visits()
	i := slices.IndexFunc(visits, func(v Visit) bool { return v.Project == bare.Project && v.Path == bare.Path })
	if i < 0 {
		return err != nil
	}
	return f.NewerThan(visits[i].Seen) && !f.hasOlder(ctx, c.hashes(), visits[i].Seen)
}

// areClones takes a shared remote and shared history. Copies of a template have only the history, and anyone can name a remote.
func areClones(ctx context.Context, c, other Checkout, has func(...string) bool) bool {
	theirs, present := other.Folder()
	if present && theirs.fingerprint() != other.Fingerprint { // its remote may have changed since
		other = observe(ctx, theirs, other, quickWalk)
	}
	switch {
	case !c.linked(other):
		return false
	case c.sharesCommit(other):
		return true
	case c.Roots != "" && other.Roots != "": // one is on an orphan branch, or has merely fetched from the other
		return has(other.hashes()...) && (!present || theirs.hasAny(ctx, c.hashes()...))
	}
	return has(other.hashes()...) || present && theirs.hasAny(ctx, c.hashes()...)
}

// wasCopiedHere reports whether c stands in for a checkout that is gone and had no remote to go by, as after a move to another
// disk. The two were never seen side by side, and c has the other's newest commit. Unless they have one name, that commit
// is not the first, and c has no remote either.
func wasCopiedHere(ctx context.Context, d disk, c, other Checkout, has func(...string) bool) bool {
	if other.Remote != "" || c.ID != 0 && other.Fingerprint != "" || d.has(other) {
		return false
	}
	commits := strings.Fields(other.Commits)
	plausible := filepath.Base(c.Path) == filepath.Base(other.Path) || len(commits) > 1 && (c.Remote == "" || other.Kind == Unknown)
	if !plausible || len(commits) == 0 || !has(commits[0]) {
		return false
	}
	return !other.renamed() && (other.Kind != Unknown || !Locate(other.Path).hasAny(ctx, commits...))
}

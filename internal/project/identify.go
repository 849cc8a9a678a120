package project

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"
)

// Mode says what Identify may write, and so how long it may take.
type Mode int

// The modes. In all of them, a folder that has not changed costs a few stat calls and one query.
const (
	Peek     Mode = iota // write nothing, and so wait for no lock
	Follow               // note that a known project has moved or changed, if the store can be written
	Register             // also add a project that is new
	refresh              // as Follow, but note new commits too, and give errUnwritten
)

// quickTime bounds a look at a folder on a file system that hangs. What git has not said by then is not known.
const quickTime = 5 * time.Second

var errUnwritten = errors.New("the store cannot be written")

// Identify gives the key of the project that holds dir, or "" for "". Unless the mode is Register, a project that is not
// known gets a key under which nothing is stored.
func Identify(ctx context.Context, s Store, dir string, mode Mode) (string, error) {
	f := Locate(dir)
	if dir == "" {
		return "", nil
	}
	if f.Kind == Unknown {
		return Place(ctx, s, dir, time.Now().UnixMilli(), mode)
	}
	if key, err := s.ProjectWith(f.fingerprint()); err != nil || key != "" {
		return key, err
	}
	return identify(ctx, s, f, mode, quickWalk)
}

// FindRoot registers dir's project, and finds its root commit if the history was too long for Identify. That can take seconds.
func FindRoot(ctx context.Context, s Store, dir string) (string, error) {
	key, err := Identify(ctx, s, dir, Register)
	if err != nil {
		return "", err
	}
	f := Locate(dir)
	all, err := s.Checkouts()
	if i := own(ctx, all, f); i >= 0 && all[i].Commits != "" && all[i].Roots == "" && !f.Shallow() {
		return identify(ctx, s, f, Register, -1)
	}
	return key, err
}

// Survey looks again at each path where a project was last seen. Like Follow, it does without a store that can be written.
func Survey(ctx context.Context, s Store) error {
	all, err := s.Checkouts()
	for _, c := range all {
		if f := Locate(c.Path); err == nil && f.Kind != Unknown && f.fingerprint() != c.Fingerprint {
			_, err = identify(ctx, s, f, refresh, quickWalk)
		}
	}
	if errors.Is(err, errUnwritten) {
		return nil
	}
	return cmp.Or(err, gather(ctx, s))
}

// Pin looks, once, at each path that is all that format 1 or a restore has said of a project. What is there now is that
// project wherever it goes, and what comes later is not.
func Pin(ctx context.Context, s Store) error {
	all, err := s.Checkouts()
	for _, c := range all {
		if err == nil && c.Kind == Unknown && c.Commits == "" && c.Fingerprint == "" {
			_, err = identify(ctx, s, Locate(c.Path), refresh, quickWalk)
		}
	}
	if errors.Is(err, errUnwritten) {
		return nil
	}
	return err
}

func identify(ctx context.Context, s Store, f Folder, mode Mode, walk int) (string, error) {
	for {
		all, err := s.Checkouts()
		if err != nil {
			return "", err
		}
		quick, cancel := context.WithTimeout(ctx, quickTime)
		if walk != quickWalk {
			quick = ctx
		}
		change, news := look(quick, s, f, all, walk)
		cancel()
		c := &change.Checkout
		known := c.Project != "" || change.Left != ""
		if c.Project == "" {
			c.Project, err = s.NewProjectKey(f.Path)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil { // git has not been heard out
			return "", err
		}
		if mode == Peek || mode != Register && !known || mode == Follow && !news || !news && slices.Contains(all, *c) {
			return c.Project, nil
		}
		switch err := s.ChangeProjects(ctx, change); {
		case errors.Is(err, ErrStale):
		case mode == Follow:
			return c.Project, nil
		case mode == refresh && err != nil:
			return c.Project, errUnwritten
		default:
			return c.Project, err
		}
	}
}

// own gives the index of the checkout that is this very folder, or -1.
func own(ctx context.Context, all []Checkout, f Folder) int {
	anchor, folder := fileID(f.anchor()), fileID(f.Path)
	if i := slices.IndexFunc(all, func(c Checkout) bool { return anchor != "" && c.FileID == anchor }); i >= 0 {
		return i
	}
	return slices.IndexFunc(all, func(c Checkout) bool {
		switch {
		case c.Kind == Plain && f.Kind == Repository && folder != "": // git init has been run in it
			return c.FileID == folder
		case c.Kind == Plain: // it has nothing but its path, even if it was made again
			return c.Path == f.Path && f.Kind != Unknown && !c.renamed()
		}
		// Where there are no file ids, a repository that had commits is known by those.
		return c.Path == f.Path && c.Kind == f.Kind && anchor == "" && c.FileID == "" &&
			(c.Commits == "" || f.Kind == Unknown || f.hasAny(ctx, c.hashes()...))
	})
}

// look compares a folder with the known checkouts. The change has no project if that is a new one. News is whether it says
// more than that there are new commits.
func look(ctx context.Context, s Store, f Folder, all []Checkout, walk int) (change Change, news bool) {
	var was Checkout
	others := all
	if i := own(ctx, all, f); i >= 0 {
		was, others = all[i], slices.Concat(all[:i], all[i+1:])
	}
	now := observe(ctx, f, was, walk)
	change = Change{Before: all}

	hashes := map[string]bool{}
	for _, hash := range now.hashes() {
		hashes[hash] = true
	}
	var projects []string
	var moved []Checkout
	has := commitsOf(ctx, f, others)
	here, _ := os.Stat(f.Path) // nil is the same as no other
	for _, other := range others {
		switch relate(ctx, diskOf(s), f, here, now, hashes, other, has) {
		case sameCheckout:
			if beganSince(ctx, s, f, now, other) {
				continue
			}
			change.Replaced = append(change.Replaced, other.ID)
			fallthrough
		case sameProject:
			projects = append(projects, other.Project)
		case movedHere:
			moved = append(moved, other)
		}
	}
	if len(moved) == 1 { // of two candidates, either may be a sibling
		projects, change.Replaced = append(projects, moved[0].Project), append(change.Replaced, moved[0].ID)
	}
	if was.ID != 0 && !slices.Contains(projects, was.Project) && wentItsOwnWay(was, now, others) {
		change.Left, change.Visits = was.Project, []Visit{{Path: was.Path}} // it may have been renamed too
	} else if was.ID != 0 {
		projects = append(projects, was.Project)
	}

	// The oldest project takes in the others, and goes by the path of its oldest checkout that is still there.
	now.Project = ""
	for _, c := range all {
		if !slices.Contains(projects, c.Project) {
			continue
		}
		if now.Project = cmp.Or(now.Project, c.Project); c.Project != now.Project && !slices.Contains(change.Merged, c.Project) {
			change.Merged = append(change.Merged, c.Project)
		}
		if c.ID == was.ID {
			change.Home = cmp.Or(change.Home, now.Path)
		} else if _, present := c.Folder(); present {
			change.Home = cmp.Or(change.Home, c.Path)
		}
	}
	change.Checkout, change.Home = now, cmp.Or(change.Home, now.Path)
	for _, tree := range f.trees() {
		change.Visits = append(change.Visits, Visit{Path: tree, Seen: time.Now().UnixMilli()})
	}
	was.Commits, was.Fingerprint = now.Commits, now.Fingerprint
	return change, was != now || len(change.Merged)+len(change.Replaced) > 0
}

// observe brings a checkout's description up to date. What git cannot say, if it is missing or HEAD is unborn, stays.
func observe(ctx context.Context, f Folder, c Checkout, walk int) Checkout {
	c.Path, c.Kind, c.FileID, c.Fingerprint = f.Path, f.Kind, fileID(f.anchor()), f.fingerprint()
	if f.Kind != Repository {
		return c
	}
	if remote, err := f.remote(ctx); err == nil {
		c.Remote = remote
	}
	commits, root, _ := f.history(ctx, walk)
	if c.Commits = cmp.Or(strings.Join(commits, " "), c.Commits); !strings.Contains(c.Roots, root) {
		c.Roots = strings.TrimSpace(c.Roots + " " + root)
	}
	return c
}

// wentItsOwnWay reports whether a checkout has changed its remote while an older one of its project is still there, as a
// clone of a template does.
func wentItsOwnWay(was, now Checkout, others []Checkout) bool {
	return was.Remote != "" && !sameRemote(was.Remote, now.Remote) && slices.ContainsFunc(others, func(c Checkout) bool {
		if c.Project != was.Project || c.ID > was.ID || c.Kind != Repository {
			return false
		}
		_, present := c.Folder()
		return present
	})
}

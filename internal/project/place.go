package project

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
)

// Place is Identify for work that ended at a time in the past, in Unix milliseconds. Since then its directory may have gone,
// or another repository may have taken the path.
func Place(ctx context.Context, s Store, dir string, ended int64, mode Mode) (string, error) {
	if dir == "" {
		return "", nil
	}
	f := Locate(dir)
	if f.Kind != Unknown && ended == math.MaxInt64 { // no other project has been there since
		return Identify(ctx, s, f.Tree, mode)
	}
	visits, err := s.Visits()
	if err != nil {
		return "", err
	}
	around := Locate(WorkTree(f.Tree))
	if f.Kind == Unknown {
		all, err := s.Checkouts()
		switch v := nearest(all, visits, f.Path, ended); {
		case err != nil:
			return "", err
		case around.Kind == Repository && len(around.Tree) >= len(v.Path): // a folder that was removed from a repository
			f = around
		case v.Project != "":
			return v.Project, nil
		default:
			return identify(ctx, s, f, mode, quickWalk)
		}
	}
	key, err := Identify(ctx, s, f.Tree, mode)
	movedIn := slices.ContainsFunc(visits, func(v Visit) bool { return v.Project == key && v.Path != f.Tree && !exists(v.Path) })
	earlier := slices.DeleteFunc(visits, func(v Visit) bool {
		return v.Path != f.Tree || v.Project == key || !f.NewerThan(ended) && !(movedIn && ended <= v.Seen)
	})
	return cmp.Or(nearest(nil, earlier, f.Tree, ended).Project, key), err
}

// NewerThan reports whether the folder was made after a time in Unix milliseconds.
func (f Folder) NewerThan(time int64) bool { return time > 0 && birth(f.anchor()).UnixMilli() > time }

// nearest gives the visit to that very path, or else that of the repository nearest above it. Of several projects that were
// at one path, it gives the first that was still there when the work ended.
func nearest(all []Checkout, visits []Visit, path string, ended int64) (best Visit) {
	for _, v := range visits {
		if !strings.HasPrefix(path, v.Path) || !Within(v.Path, path) || len(v.Path) < len(best.Path) || v.Path == best.Path && best.Seen >= ended {
			continue
		}
		repository := func(c Checkout) bool { return c.Project == v.Project && (c.Kind == Repository || c.Commits != "") }
		if v.Path == path || slices.ContainsFunc(all, repository) && !isHome(v.Path) {
			best = v
		}
	}
	return best
}

// gather merges each project that is no more than a path that is gone into the repository that was seen at or above it.
func gather(ctx context.Context, s Store) error {
	all, listErr := s.Checkouts()
	visits, err := s.Visits()
	known := map[string]bool{}
	for _, c := range all {
		known[c.Project] = known[c.Project] || c.Kind == Repository || c.Commits != ""
	}
	repositories := slices.DeleteFunc(slices.Clone(visits), func(v Visit) bool { return !known[v.Project] })
	seen := map[[2]string]int64{}
	for _, v := range visits {
		seen[[2]string{v.Project, v.Path}] = v.Seen
	}
	for _, c := range all {
		last, visited := seen[[2]string{c.Project, c.Path}]
		if c.Kind != Unknown || known[c.Project] || !visited || Locate(c.Path).Kind != Unknown {
			continue
		}
		// What was a project of its own inside a repository that was there at the time was a repository too.
		if around := Locate(WorkTree(c.Path)); around.Kind == Repository && !around.NewerThan(last) {
			continue
		}
		if v := nearest(all, repositories, c.Path, last); v.Project != "" && s.MergeProject(ctx, c.Project, v.Project) != nil {
			break
		}
	}
	return cmp.Or(listErr, err)
}

// Named gives the project that a user means by a path. A path that is gone names the project that was last seen at it, and
// no other: a misspelt one must not stand for the repository around it.
func Named(ctx context.Context, s Store, path string, mode Mode) (string, error) {
	if Locate(path).Kind != Unknown {
		return Identify(ctx, s, path, mode)
	}
	visits, listErr := s.Visits()
	key, err := s.NewProjectKey(path)
	for _, v := range visits {
		if v.Path == path {
			key = v.Project
		}
	}
	return key, cmp.Or(listErr, err)
}

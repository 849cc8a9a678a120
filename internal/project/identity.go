package project

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Identity is what clones of a project on different machines have in common. It holds no path.
type Identity struct {
	Remote string   `json:"remote,omitempty"`
	Roots  []string `json:"roots,omitempty"` // a shallow clone has none
	Name   string   `json:"name"`            // its folder's, which counts only when there is nothing else
}

// IdentityOf describes the project that has a key, with what is in dir now unless that is "".
func IdentityOf(ctx context.Context, s Store, key, dir string) (id Identity, _ error) {
	all, err := s.Checkouts()
	known := slices.DeleteFunc(slices.Clone(all), func(c Checkout) bool { return c.Project != key })
	if dir != "" {
		known = slices.Insert(known, 0, observe(ctx, Locate(dir), Checkout{}, quickWalk))
	}
	for _, c := range known {
		if filepath.IsAbs(c.Remote) { // a clone of a folder goes by that folder's remote
			c.Remote = observe(ctx, Locate(c.Remote), Checkout{}, 1).Remote
		}
		if !filepath.IsAbs(c.Remote) {
			id.Remote = cmp.Or(id.Remote, c.Remote)
		}
		id.Roots, id.Name = append(id.Roots, strings.Fields(c.Roots)...), cmp.Or(id.Name, filepath.Base(c.Path))
	}
	slices.Sort(id.Roots)
	id.Roots, id.Name = slices.Compact(id.Roots), cmp.Or(id.Name, filepath.Base(key))
	return id, err
}

// Same takes the same remote and a root in common, as far as each is known. So a fork or a template's copy is another project.
func (id Identity) Same(other Identity) bool {
	related := slices.ContainsFunc(id.Roots, func(root string) bool { return slices.Contains(other.Roots, root) })
	switch {
	case id.Remote != "" || other.Remote != "":
		return sameRemote(id.Remote, other.Remote) && (related || len(id.Roots) == 0 || len(other.Roots) == 0)
	case len(id.Roots)+len(other.Roots) > 0:
		return related
	}
	return id.Name != "" && id.Name == other.Name
}

// String names the project for a person.
func (id Identity) String() string { return cmp.Or(id.Remote, id.Name) }

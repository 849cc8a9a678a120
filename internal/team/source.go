package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
)

// Patience is how long local results wait for the team's.
const Patience = 800 * time.Millisecond

// Source reads the team's records beside an archive's. With no login it gives nothing, and so it does after a fault.
type Source struct {
	StateDir  string
	Project   string // its key; "" for every project of the space
	Directory string // a folder of that project, if there is one
	Failed    func(notice string)
}

// Search runs a query in the source's scope.
func (s Source) Search(ctx context.Context, a *archive.Archive, q Query) []Found {
	return s.ask(ctx, a, func(ctx context.Context, c *Client, scope Scope) ([]Found, error) {
		if q.Scope = scope; len(q.Vector) > MaxDimensions { // the server has no such vectors, and can still search by words
			q.Model, q.Vector = "", nil
		}
		return c.Search(ctx, q)
	})
}

// Get gives the record that has an id, among up to around messages on each side.
func (s Source) Get(ctx context.Context, a *archive.Archive, id conversation.Ref, around int) (centre archive.Hit, all []archive.Hit) {
	for _, found := range s.ask(ctx, a, func(ctx context.Context, c *Client, scope Scope) ([]Found, error) {
		return c.Get(ctx, Lookup{scope, id, around})
	}) {
		if all = append(all, found.Hit()); all[len(all)-1].Ref == id {
			centre = found.Hit()
		}
	}
	if centre.Author == "" {
		return centre, nil
	}
	return centre, all
}

type request func(context.Context, *Client, Scope) ([]Found, error)

// ask does not wait for its work to end, since a keychain heeds no deadline.
func (s Source) ask(ctx context.Context, a *archive.Archive, send request) []Found {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var found []Found
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = s.fetch(ctx, a, send)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = fmt.Errorf("its server gave no answer in %v", Patience)
	}
	if err == nil {
		return found
	}
	if !errors.Is(err, ErrNoLogin) && s.Failed != nil {
		s.Failed(fmt.Sprintf("The team's records are left out: %v.", err))
	}
	return nil
}

// fetch leaves out what came from this archive, which either has the original or has removed it.
func (s Source) fetch(ctx context.Context, a *archive.Archive, send request) ([]Found, error) {
	c, err := Connect(s.StateDir)
	scope := Scope{All: s.Project == ""}
	if err == nil && !scope.All {
		scope.Project, err = project.IdentityOf(ctx, a, s.Project, s.Directory)
	}
	if err != nil {
		return nil, err
	}
	found, err := send(ctx, c, scope)
	if err != nil {
		return nil, err
	}
	hashes := make([]string, len(found))
	for i, f := range found {
		hashes[i] = f.Hash
	}
	own, err := a.Echoes(hashes)
	return slices.DeleteFunc(found, func(f Found) bool { return f.Author == "" || slices.Contains(own, f.Hash) }), err
}

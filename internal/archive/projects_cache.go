package archive

import (
	"context"
	"slices"

	"fast-opencode-compaction/internal/project"
)

// ProjectCache is a project.Store for a run of look-ups, which would otherwise read every checkout and visit for each folder.
// It may miss what another process adds until it writes, and then it reads again. It is for one goroutine.
type ProjectCache struct {
	*Archive
	checkouts []project.Checkout
	visits    []project.Visit
	checked   writes // when the checkouts were last known to be the archive's; zero if never
}

// writes differs once anyone has written: SQLite counts the other connections' commits and this one's changes apart.
type writes struct{ others, own int64 }

func (tx *Tx) writes() (w writes, _ error) {
	err := tx.sql.QueryRow("SELECT data_version, total_changes() FROM pragma_data_version").Scan(&w.others, &w.own)
	return w, err
}

func (c *ProjectCache) reset() { *c = ProjectCache{Archive: c.Archive} }

// Checkouts implements project.Store.
func (c *ProjectCache) Checkouts() (_ []project.Checkout, err error) {
	if c.checkouts == nil {
		c.checkouts, err = c.Archive.Checkouts()
	}
	return c.checkouts, err
}

// Visits implements project.Store.
func (c *ProjectCache) Visits() (_ []project.Visit, err error) {
	if c.visits == nil {
		c.visits, err = c.Archive.Visits()
	}
	return slices.Clone(c.visits), err
}

// ChangeProjects implements project.Store. It keeps up with a checkout that is merely added, and reads again after anything else.
func (c *ProjectCache) ChangeProjects(ctx context.Context, change project.Change) error {
	added := change.Checkout
	err := c.Update(ctx, func(tx *Tx) error {
		now, err := tx.writes()
		if err == nil && now != c.checked {
			err = tx.refuseStale(change)
		}
		if err == nil {
			err = tx.changeProjects(change)
		}
		if err == nil {
			added.ID, err = only(column[int64](tx.sql, "SELECT max(id) FROM checkouts"))
		}
		if err == nil {
			c.checked, err = tx.writes()
		}
		return err
	})
	if err != nil || change.Checkout.ID != 0 || len(change.Merged)+len(change.Replaced) > 0 {
		c.reset()
		return err
	}
	if c.checkouts = append(change.Before, added); c.visits != nil {
		for _, v := range change.Visits {
			v.Project = added.Project
			c.visits = append(slices.DeleteFunc(c.visits, func(old project.Visit) bool { return old.Path == v.Path && old.Project == v.Project }), v)
		}
	}
	return nil
}

// MergeProject implements project.Store.
func (c *ProjectCache) MergeProject(ctx context.Context, from, into string) error {
	c.reset()
	return c.Archive.MergeProject(ctx, from, into)
}

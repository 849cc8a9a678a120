package archive

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"fast-opencode-compaction/internal/project"
)

// A project's notes and its commits are each one conversation, named by one of these and the project's key.
const (
	NotesPrefix   = "notes:"
	CommitsPrefix = "git:"
)

const (
	checkoutColumns = "id, project, path, kind, file_id, remote, roots, commits, fingerprint"
	projectPath     = "coalesce((SELECT path FROM projects WHERE projects.project = conversations.project), conversations.project)"
)

func checkoutFields(c *project.Checkout) []any {
	return []any{&c.ID, &c.Project, &c.Path, (*string)(&c.Kind), &c.FileID, &c.Remote, &c.Roots, &c.Commits, &c.Fingerprint}
}

// ProjectWith implements project.Store.
func (a *Archive) ProjectWith(fingerprint string) (string, error) {
	found, err := column[string](a.reader, "SELECT project FROM checkouts WHERE fingerprint = ?", fingerprint)
	return append(found, "")[0], err
}

// Checkouts implements project.Store.
func (a *Archive) Checkouts() ([]project.Checkout, error) { return checkouts(a.reader) }

func checkouts(db querier) ([]project.Checkout, error) {
	return collect(db, checkoutFields, "SELECT "+checkoutColumns+" FROM checkouts ORDER BY id")
}

// Visits implements project.Store.
func (a *Archive) Visits() ([]project.Visit, error) {
	return collect(a.reader, func(v *project.Visit) []any { return []any{&v.Project, &v.Path, &v.Seen} }, "SELECT project, path, seen FROM paths ORDER BY seen")
}

// NewProjectKey implements project.Store. The key is the path, with a number if another project was there first.
func (a *Archive) NewProjectKey(path string) (string, error) { return newProjectKey(a.reader, path) }

func newProjectKey(db querier, path string) (string, error) {
	for key, n := path, 2; ; key, n = fmt.Sprintf("%s#%d", path, n), n+1 {
		if taken, err := only(column[bool](db, "SELECT EXISTS (SELECT 1 FROM projects WHERE project = ?)", key)); err != nil || !taken {
			return key, err
		}
	}
}

// ChangeProjects implements project.Store.
func (a *Archive) ChangeProjects(ctx context.Context, change project.Change) error {
	return a.Update(ctx, func(tx *Tx) error {
		if err := tx.refuseStale(change); err != nil {
			return err
		}
		return tx.changeProjects(change)
	})
}

func (tx *Tx) refuseStale(change project.Change) error {
	now, err := checkouts(tx.sql)
	if err == nil && !slices.Equal(now, change.Before) {
		return project.ErrStale
	}
	return err
}

func (tx *Tx) changeProjects(change project.Change) error {
	key := change.Checkout.Project
	err := cmp.Or(tx.putCheckout(change.Checkout), tx.exec("INSERT OR REPLACE INTO projects VALUES (?, ?, '')", key, change.Home))
	for _, id := range change.Replaced {
		err = cmp.Or(err, tx.exec("DELETE FROM checkouts WHERE id = ?", id))
	}
	for _, other := range change.Merged {
		err = cmp.Or(err, tx.mergeProject(other, key))
	}
	err = cmp.Or(err, tx.inheritForgotten(change.Checkout))
	for _, v := range change.Visits {
		if err = cmp.Or(err, tx.visit(key, v.Path, v.Seen)); change.Left != "" {
			err = cmp.Or(err, tx.takeAlong(change.Left, key, v.Path))
		}
	}
	return err
}

// takeAlong moves what was done at a path, when the checkout there leaves its project.
func (tx *Tx) takeAlong(from, into, path string) error {
	if err := tx.restartShares(from, into); err != nil {
		return err
	}
	const there = "instr(directory || ?4, ?3 || ?4) = 1"
	_, err := tx.sql.Exec(`DELETE FROM paths WHERE project = ?1 AND path = ?3;
		UPDATE conversations SET project = ?2 WHERE project = ?1 AND `+there+`;
		UPDATE origins SET hidden_from = ?2 FROM conversations WHERE conversation = id AND hidden_from = ?1 AND `+there,
		from, into, path, string(filepath.Separator))
	return cmp.Or(err, tx.moveNotes(from, into, path))
}

func (tx *Tx) putCheckout(c project.Checkout) error {
	return tx.exec("INSERT OR REPLACE INTO checkouts ("+checkoutColumns+") VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?)", checkoutFields(&c)...)
}

func (tx *Tx) visit(key, path string, seen int64) error {
	return tx.exec("INSERT INTO paths VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET seen = max(seen, ?3)", key, path, seen)
}

// AddVisit notes that a project was at a path, at some time.
func (a *Archive) AddVisit(ctx context.Context, key, path string) error {
	return a.Update(ctx, func(tx *Tx) error { return tx.visit(key, path, 0) })
}

// MergeProject implements project.Store.
func (a *Archive) MergeProject(ctx context.Context, from, into string) error {
	return a.Update(ctx, func(tx *Tx) error { return tx.mergeProject(from, into) })
}

func (tx *Tx) mergeProject(from, into string) error {
	if from == into {
		return nil
	}
	if err := tx.restartShares(from, into); err != nil {
		return err
	}
	// A bare path must not let the next folder that is made there into a real project.
	// Commits that were forgotten stay so, unless the other project has its commits: those must go on being updated.
	_, err := tx.sql.Exec(`INSERT OR IGNORE INTO forgotten SELECT ?3 || ?2 FROM forgotten WHERE session = ?3 || ?1;
		DELETE FROM forgotten WHERE session = ?3 || ?1
			OR session = ?3 || ?2 AND EXISTS (SELECT 1 FROM conversations WHERE session IN (?3 || ?1, ?3 || ?2));
		UPDATE conversations SET project = ?2 WHERE project = ?1;
		UPDATE origins SET hidden_from = ?2 WHERE hidden_from = ?1;
		UPDATE checkouts SET project = ?2 WHERE project = ?1;
		UPDATE outbox SET project = ?2 WHERE project = ?1;
		UPDATE OR REPLACE shares SET project = ?2 WHERE project = ?1;
		DELETE FROM checkouts WHERE project = ?2 AND kind = '' AND commits = '' AND EXISTS (SELECT 1 FROM checkouts WHERE project = ?2 AND kind != '');
		INSERT INTO paths SELECT ?2, path, seen FROM paths WHERE project = ?1 ON CONFLICT DO UPDATE SET seen = max(seen, excluded.seen);
		DELETE FROM paths WHERE project = ?1;
		UPDATE projects SET merged_into = ?2 WHERE ?1 IN (project, merged_into)`, from, into, CommitsPrefix)
	for _, prefix := range []string{NotesPrefix, CommitsPrefix} {
		err = cmp.Or(err, tx.joinConversations(prefix+from, prefix+into))
	}
	return err
}

// joinConversations appends to one conversation the records of another that it lacks, and removes that one.
func (tx *Tx) joinConversations(from, into string) error {
	ids, err := column[ID](tx.sql, "SELECT id FROM conversations WHERE session IN (?1, ?2) ORDER BY session = ?2", from, into)
	if err != nil || len(ids) < 2 {
		return cmp.Or(err, tx.exec("UPDATE conversations SET session = ? WHERE session = ?", into, from))
	}
	last, err := only(column[int64](tx.sql, "SELECT coalesce(max(seq), 0) FROM records WHERE conversation = ?", ids[1]))
	if err := cmp.Or(err, tx.exec("UPDATE OR IGNORE records SET conversation = ?, seq = seq + ? WHERE conversation = ?", ids[1], last, ids[0])); err != nil {
		return err
	}
	repeated, err := tx.indexTexts(math.MaxInt, "conversation = ? AND id <= (SELECT upto FROM indexed)", ids[0])
	if err := cmp.Or(err, tx.writeIndexes(repeated, true)); err != nil {
		return err
	}
	_, err = tx.sql.Exec(`UPDATE OR IGNORE pins SET conversation = ?2 WHERE conversation = ?1;
		UPDATE OR IGNORE outbox SET record = twin.id, conversation = ?2 FROM records AS own JOIN records AS twin USING (ref)
			WHERE record = own.id AND own.conversation = ?1 AND twin.conversation = ?2 AND outbox.state != 'remove';
		DELETE FROM records WHERE conversation = ?1; DELETE FROM conversations WHERE id = ?1;
		UPDATE vectors SET conversation = ?2 WHERE conversation = ?1;
		UPDATE conversations SET stamp = '' WHERE id = ?2`, ids[0], ids[1])
	return err
}

// MoveConversation puts one conversation into a project.
func (a *Archive) MoveConversation(ctx context.Context, session, key string) error {
	return a.Update(ctx, func(tx *Tx) error {
		return tx.exec("UPDATE conversations SET project = ? WHERE session = ?", key, session)
	})
}

// Project describes a project of which the archive has something.
type Project struct {
	Key           string   `json:"-"`
	ID            string   `json:"id"`
	Name          string   `json:"name"` // no other project has it
	Path          string   `json:"path"`
	Paths         []string `json:"paths"` // all at which it was seen, the most recent last
	Remotes       []string `json:"remotes"`
	Conversations int      `json:"conversations"`
	Used          int64    `json:"used"`
}

// Length counts the records in a session's history.
func (a *Archive) Length(session string) (int, error) {
	return only(column[int](a.reader, "SELECT count(*) FROM "+byConversation+" WHERE session = ? AND seq IS NOT NULL", session))
}

// Projects lists them, the most recently used first.
func (a *Archive) Projects() ([]Project, error) {
	list, err := collect(a.reader, func(p *Project) []any {
		return []any{&p.Key, &p.Path, jsonColumn[[]string]{&p.Paths}, jsonColumn[[]string]{&p.Remotes}, &p.Conversations, &p.Used}
	}, `SELECT project, `+projectPath+`,
			(SELECT json_group_array(path ORDER BY seen, path) FROM paths WHERE project = conversations.project),
			(SELECT json_group_array(DISTINCT remote) FROM checkouts WHERE project = conversations.project AND remote != ''),
			sum(session NOT IN (?1 || project, ?2 || project)), max(used)
		FROM conversations WHERE project != '' GROUP BY project ORDER BY max(used) DESC, project`, NotesPrefix, CommitsPrefix)
	paths := make([]string, len(list))
	for i, p := range list {
		paths[i] = p.Path
	}
	for i, name := range project.ShortNames(paths) {
		p := &list[i]
		if p.ID, p.Name = project.ID(p.Key), name; slices.Contains(paths[:i], p.Path) || slices.Contains(paths[i+1:], p.Path) {
			p.Name += " (" + p.ID + ")"
		}
	}
	return list, err
}

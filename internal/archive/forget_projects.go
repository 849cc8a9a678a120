package archive

import (
	"cmp"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
)

// digest stands for a path or a remote that has to be recognised after it is forgotten.
func digest(name string) string { return "#" + conversation.NewRef(name).String() }

// dropProjects removes the paths and remotes of a project that has been emptied, or of all such for "".
func (tx *Tx) dropProjects(key string) error {
	all, listErr := checkouts(tx.sql)
	keys, err := column[string](tx.sql, "SELECT project FROM projects WHERE ?1 IN ('', project) AND project NOT IN (SELECT "+ownProject+" FROM conversations)", key)
	err = cmp.Or(listErr, err)
	for _, key := range keys {
		for _, c := range all {
			if c.Project == key {
				err = cmp.Or(err, tx.noteDropped(c))
			}
		}
		if err != nil {
			return err
		}
		_, err = tx.sql.Exec(`DELETE FROM forgotten WHERE session IN (?2 || ?1, ?3 || ?1); DELETE FROM checkouts WHERE project = ?1;
			DELETE FROM paths WHERE project = ?1; DELETE FROM projects WHERE ?1 IN (project, merged_into); `+countRemoval, key, NotesPrefix, CommitsPrefix)
	}
	return err
}

// noteDropped leaves what the checkout's next project must inherit: that its commits were forgotten, and that a save which
// is still waiting for the disk is too. That project's key will be its path.
func (tx *Tx) noteDropped(c project.Checkout) error {
	err := tx.exec("INSERT INTO erasures SELECT ?, '', ? WHERE ? NOT IN (SELECT project FROM projects)", time.Now().UnixNano(), digest(c.Path), c.Path)
	for _, name := range []string{cmp.Or(c.FileID, c.Path), c.Remote} {
		if name != "" {
			err = cmp.Or(err, tx.exec("INSERT OR IGNORE INTO forgotten SELECT ? FROM forgotten WHERE session = ?", digest(name), CommitsPrefix+c.Project))
		}
	}
	return err
}

// inheritForgotten keeps out the commits of a checkout that was dropped with them, now that it is seen again.
func (tx *Tx) inheritForgotten(c project.Checkout) error {
	const marks = "FROM forgotten WHERE session IN (?2, ?3, ?4)"
	_, err := tx.sql.Exec("INSERT OR IGNORE INTO forgotten SELECT ?1 "+marks+" AND ?1 NOT IN (SELECT session FROM conversations); DELETE "+marks,
		CommitsPrefix+c.Project, digest(c.FileID), digest(c.Remote), digest(c.Path))
	return err
}

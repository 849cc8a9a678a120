package archive

import (
	"cmp"
	"time"
)

// A hidden conversation is in no project, which keeps it from every model. hidden_from is the one that it would be in.
const originTable = `
CREATE TABLE origins (conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE, origin TEXT NOT NULL, hidden_from TEXT);
CREATE TRIGGER stay_hidden AFTER UPDATE OF project ON conversations
WHEN new.project != '' AND (SELECT hidden_from FROM origins WHERE conversation = new.id) IS NOT NULL BEGIN
	UPDATE conversations SET project = '' WHERE id = new.id;
END;
`

// ownProject is a conversation's project, whether or not it is hidden.
const ownProject = "coalesce((SELECT hidden_from FROM origins WHERE conversation = conversations.id), conversations.project)"

// Tracked is a conversation with its origin: where its host was seen to store it, in the importer's own terms. No export
// has that, since it holds on one machine only.
type Tracked struct {
	Session, Host, Directory, Origin string
	Hidden                           bool
}

// Tracked lists the conversations in scope that came from a host. A project does not include those hidden from it.
func (a *Archive) Tracked(scope Scope) ([]Tracked, error) {
	return collect(a.reader, func(t *Tracked) []any { return []any{&t.Session, &t.Host, &t.Directory, &t.Origin, &t.Hidden} },
		`SELECT session, host, directory, coalesce(origin, ''), hidden_from IS NOT NULL FROM conversations LEFT JOIN origins ON conversation = id
		WHERE host != '' AND ?1 IN ('', session) AND ?2 IN ('', project)`, scope.Session, scope.Project)
}

// SetOrigin also puts a hidden conversation back into its project. It does nothing for a session that the archive lacks.
// Format 1 let an import mark a live conversation as kept, and finding it in its host is the first proof that it was not kept
// for having been deleted.
func (tx *Tx) SetOrigin(session, origin string) error {
	from, err := column[string](tx.sql, "SELECT hidden_from FROM origins JOIN conversations ON conversation = id WHERE session = ? AND hidden_from IS NOT NULL", session)
	err = cmp.Or(err, tx.exec("INSERT OR REPLACE INTO origins SELECT id, ?2, NULL FROM conversations WHERE session = ?1", session, origin),
		tx.exec("UPDATE conversations SET kept = 0 WHERE session = ? AND kept AND state != '' AND ? != ''", session, origin))
	if err != nil || len(from) == 0 {
		return err
	}
	return tx.exec("UPDATE conversations SET project = ? WHERE session = ?", from[0], session)
}

// Hide takes a conversation that has an origin out of its project, and so out of every other conversation's reach, until
// SetOrigin or Keep. Running plugins drop what they hold of it in memory, and it leaves the team's server.
func (tx *Tx) Hide(session string) error {
	_, err := tx.sql.Exec(`UPDATE origins SET hidden_from = coalesce(hidden_from, project) FROM conversations WHERE conversation = id AND session = ?1;
		UPDATE conversations SET project = '' WHERE session = ?1;
		INSERT INTO erasures VALUES (?2, ?1, '');
		`+withdraw+`session = ?1`, session, time.Now().UnixNano())
	return err
}

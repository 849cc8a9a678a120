package archive

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// A share is a standing request: for one session, or for what is said in a project from a record and a time on. An excluded
// session stays out of its project's share. The outbox has a row for each record that is on a team's server or should be.
// A row outlasts eviction, so that a later Forget still reaches the server. No export has either table.
const teamTables = `
CREATE TABLE shares (
	server TEXT NOT NULL, space TEXT NOT NULL, session TEXT NOT NULL, project TEXT NOT NULL,
	after_record INTEGER NOT NULL, since INTEGER NOT NULL, excluded INTEGER NOT NULL,
	PRIMARY KEY (session, project, server, space)
) WITHOUT ROWID;
CREATE TABLE outbox (
	server       TEXT NOT NULL,
	space        TEXT NOT NULL,
	record       INTEGER NOT NULL,
	conversation INTEGER NOT NULL,
	session      TEXT NOT NULL, -- empty for a note
	project      TEXT NOT NULL,
	state        TEXT NOT NULL DEFAULT 'send', -- or 'sent', or 'remove'
	hash         TEXT NOT NULL DEFAULT '',     -- with author, set before the first attempt to send
	author       TEXT NOT NULL DEFAULT '',
	model        TEXT NOT NULL DEFAULT '',     -- of the vectors that were sent
	vectors_only INTEGER NOT NULL DEFAULT 0,   -- the text has been sent, and may have been removed on the server since
	PRIMARY KEY (record, server, space)
) WITHOUT ROWID;
CREATE INDEX outbox_waiting ON outbox (server, space, state, record) WHERE state != 'sent';
CREATE INDEX outbox_by_hash ON outbox (hash);
`

const (
	enqueue  = "INSERT INTO outbox (server, space, record, conversation, session, project) "
	resend   = " ON CONFLICT DO UPDATE SET state = 'send', vectors_only = 0, session = excluded.session, project = excluded.project WHERE state = 'remove'"
	withdraw = "UPDATE outbox SET state = 'remove', session = '', project = '' WHERE state != 'remove' AND "

	noteRow = "(SELECT records.id FROM " + byConversation + " WHERE session = '" + NotesPrefix + "' || ?1 AND ref = ?2)"
)

// Destination is a space on a team's server.
type Destination struct{ Server, Space string }

// Dir gives the state folder, or "" for an archive in memory.
func (a *Archive) Dir() string {
	dir, _ := filepath.Split(a.path)
	return dir
}

// Share sends a session's messages, now and as it goes on, or else those of a project from now on.
func (a *Archive) Share(ctx context.Context, to Destination, scope Scope) error {
	return a.Update(ctx, func(tx *Tx) error {
		return cmp.Or(tx.exec("DELETE FROM shares WHERE excluded AND session = ? AND server = ? AND space = ?", scope.Session, to.Server, to.Space),
			tx.exec("INSERT OR IGNORE INTO shares VALUES (?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM records), ?, 0)",
				to.Server, to.Space, scope.Session, scope.Project, time.Now().UnixMilli()))
	})
}

// restartShares must come before conversations move between two projects. It queues what is due, and lets the shares of both
// go on from now, so that what was said in an unshared project stays private.
func (tx *Tx) restartShares(from, into string) error {
	return cmp.Or(tx.exec(enqueue+unqueued+resend),
		tx.exec("UPDATE shares SET after_record = (SELECT coalesce(max(id), 0) FROM records) WHERE project IN (?, ?)", from, into))
}

// ShareNote sends a project's note.
func (a *Archive) ShareNote(ctx context.Context, to Destination, project string, ref conversation.Ref) error {
	return a.Update(ctx, func(tx *Tx) error {
		return tx.exec(enqueue+"SELECT ?3, ?4, id, conversation, '', ?1 FROM records WHERE id = "+noteRow+resend, project, int64(ref), to.Server, to.Space)
	})
}

// ShareNoteLike sends a note wherever the one that it is about to replace was sent.
func (tx *Tx) ShareNoteLike(project string, ref, old conversation.Ref) error {
	return tx.exec(enqueue+"SELECT server, space, (SELECT id FROM records WHERE conversation = outbox.conversation AND ref = ?3), conversation, '', ?1 "+
		"FROM outbox WHERE state != 'remove' AND record = "+noteRow+resend, project, int64(old), int64(ref))
}

// UnshareNote takes a note back from every server.
func (a *Archive) UnshareNote(ctx context.Context, project string, ref conversation.Ref) error {
	return a.Update(ctx, func(tx *Tx) error { return tx.exec(withdraw+"record = "+noteRow, project, int64(ref)) })
}

// Unshare takes back from every server what is in scope, notes too, and ends its sharing. A session's messages also leave
// the forks that inherited them, except one that is shared by name.
func (a *Archive) Unshare(ctx context.Context, scope Scope) error {
	const inherited = `session != '' AND record IN (SELECT twin.id FROM conversations AS c CROSS JOIN records AS own ON own.conversation = c.id
		CROSS JOIN records AS twin ON twin.ref = own.ref AND twin.time = own.time WHERE c.session = ?)
		AND NOT EXISTS (SELECT 1 FROM shares AS s WHERE NOT s.excluded AND (s.session, s.server, s.space) = (outbox.session, outbox.server, outbox.space))`
	return a.Update(ctx, func(tx *Tx) error { return cmp.Or(tx.unshare(scope), tx.exec(withdraw+inherited, scope.Session)) })
}

func (tx *Tx) unshare(scope Scope) error {
	const (
		held    = "FROM conversations WHERE ?1 IN ('', session) AND ?2 IN ('', " + ownProject + ")"
		inScope = "?1 IN ('', session) AND ?2 IN ('', project)"
	)
	_, err := tx.sql.Exec(`DELETE FROM shares WHERE `+inScope+` OR session IN (SELECT session `+held+`)
			OR session != '' AND session IN (SELECT session FROM outbox WHERE `+inScope+`);
		INSERT OR IGNORE INTO shares SELECT server, space, ?1, '', 0, 0, 1 FROM shares WHERE session = '' AND ?1 != '';
		`+withdraw+`(`+inScope+` OR conversation IN (SELECT id `+held+`))`, scope.Session, scope.Project)
	return err
}

// What FillOutbox looks for.
const (
	// An excluded session's messages stay out of its forks too, where they have the same id and time.
	unqueued = `SELECT server, space, records.id, c.id, c.session, c.project FROM shares AS s
		CROSS JOIN conversations AS c ON iif(s.session = '', c.project = s.project, c.session = s.session)
		CROSS JOIN records ON conversation = c.id AND seq IS NOT NULL
		WHERE NOT excluded AND c.project != '' AND records.id > iif(s.session = '', after_record, 0) AND kind IN ('user', 'assistant') AND octet_length(text) > 0
		AND NOT EXISTS (SELECT 1 FROM outbox WHERE record = records.id AND server = s.server AND space = s.space AND outbox.state != 'remove')
		AND (s.session != '' OR iif(time > 0, time, created) >= since AND NOT EXISTS (SELECT 1 FROM records AS twin
			CROSS JOIN conversations AS its ON its.id = twin.conversation CROSS JOIN shares AS x ON x.session = its.session
			WHERE twin.ref = records.ref AND twin.time = records.time AND x.excluded AND x.server = s.server AND x.space = s.space))`
	// A note that is gone was removed. A message that is gone was evicted, and one that has left the history was undone.
	unwanted = `iif(session = '', NOT EXISTS (SELECT 1 FROM records WHERE id = record),
		EXISTS (SELECT 1 FROM records WHERE id = record AND records.conversation = outbox.conversation AND seq IS NULL))`
	newlyEmbedded = "state = 'sent' AND model != (SELECT model FROM embedder) AND record IN (SELECT record FROM vectors)"
	unsendable    = "state = 'send' AND NOT EXISTS (SELECT 1 FROM records WHERE id = record)"
	neverSent     = "hash = '' AND state != 'send'"
)

// FillOutbox brings the outbox in line with the shares and the records. It looks first, so as not to hold up a writer in vain.
func (a *Archive) FillOutbox(ctx context.Context) error {
	behind, err := only(column[bool](a.reader, "SELECT EXISTS ("+unqueued+") OR EXISTS (SELECT 1 FROM outbox WHERE state != 'remove' AND "+
		unwanted+" OR "+newlyEmbedded+" OR "+unsendable+" OR "+neverSent+")"))
	if err != nil || !behind {
		return err
	}
	return a.Update(ctx, func(tx *Tx) error {
		return cmp.Or(tx.exec(withdraw+unwanted), tx.exec(enqueue+unqueued+resend),
			tx.exec("UPDATE outbox SET state = 'send', vectors_only = 1 WHERE "+newlyEmbedded),
			tx.exec("UPDATE outbox SET state = 'sent' WHERE "+unsendable), tx.exec("DELETE FROM outbox WHERE "+neverSent))
	})
}

// Backlog counts a destination's records by their state.
type Backlog struct {
	Destination
	Sent, ToSend, ToRemove int
}

// Backlogs has one for each destination in the outbox.
func (a *Archive) Backlogs() ([]Backlog, error) { return backlogs(a.reader) }

// BacklogsAt is Backlogs for a file that must stay untouched. One that is older or cannot be read has none.
func BacklogsAt(path string) (list []Backlog) {
	if db, _, err := OpenUntouched(path); err == nil {
		defer db.Close()
		list, _ = backlogs(db)
	}
	return list
}

func backlogs(db querier) ([]Backlog, error) {
	return collect(db, func(b *Backlog) []any { return []any{&b.Server, &b.Space, &b.Sent, &b.ToSend, &b.ToRemove} },
		"SELECT server, space, sum(state = 'sent'), sum(state = 'send'), sum(state = 'remove') FROM outbox GROUP BY server, space")
}

// Shares lists what is shared as it goes on: sessions, and projects by their paths.
func (a *Archive) Shares(to Destination) ([]string, error) {
	return column[string](a.reader, `SELECT iif(session != '', session, coalesce((SELECT path FROM projects WHERE project = shares.project), project))
		FROM shares WHERE NOT excluded AND server = ? AND space = ?`, to.Server, to.Space)
}

// Outgoing is a record that waits to be sent.
type Outgoing struct {
	Hit
	Row        Row
	ProjectKey string
	BeforeCall bool   // a tool call comes next
	Hash       string // for the caller to fill in

	Model          string // of its vectors, if it has any
	Sketch, Chunks []byte
	VectorsOnly    bool // the rest has been sent before
}

// Outgoing gives the records to send that follow a row: up to count, and about that many bytes. A short message is embedded with
// the end of the one before it, so it has no vectors here unless that one is shared too. A title tells how a conversation
// began, so it has none unless that is shared.
func (a *Archive) Outgoing(to Destination, after Row, count, bytes int) (list []Outgoing, _ error) {
	const beginningShared = `EXISTS (SELECT 1 FROM shares AS s WHERE s.server = ?1 AND s.space = ?2 AND NOT s.excluded AND (s.session = c.session
		OR s.session = '' AND s.project = c.project AND c.created >= s.since AND EXISTS (SELECT 1 FROM outbox
			WHERE outbox.server = ?1 AND outbox.space = ?2 AND outbox.state != 'remove' AND outbox.record = (SELECT opening.id FROM records AS opening
				WHERE opening.conversation = c.id AND opening.seq IS NOT NULL AND opening.kind IN ('user', 'assistant') AND octet_length(opening.text) > 0
				ORDER BY opening.seq LIMIT 1))))`
	var o Outgoing
	err := scan(a.reader, `SELECT records.id, o.session, c.project, iif(`+beginningShared+`, title, ''), coalesce(seq, 0), records.kind, records.time, source, input, text, vectors_only,
			(SELECT kind FROM records AS next WHERE next.conversation = c.id AND next.seq = records.seq + 1) IS 'tool',
			iif(chunks IS NULL, '', (SELECT model FROM embedder)), coalesce(sketch, x''), iif(coalesce((
				SELECT EXISTS (SELECT 1 FROM outbox WHERE record = other.id AND server = ?1 AND space = ?2 AND outbox.state != 'remove')
				FROM records AS other WHERE other.conversation = c.id AND other.seq < records.seq AND other.kind IN ('user', 'assistant')
				ORDER BY other.seq DESC LIMIT 1), 1), coalesce(chunks, x''), x'')
		FROM outbox AS o CROSS JOIN records ON records.id = o.record CROSS JOIN conversations AS c ON c.id = records.conversation
		LEFT JOIN vectors ON vectors.record = records.id
		WHERE server = ?1 AND space = ?2 AND o.state != 'sent' AND o.state = 'send' AND o.record > ?4 ORDER BY o.record LIMIT ?3`, []any{to.Server, to.Space, count, after},
		[]any{&o.Row, &o.Session, &o.ProjectKey, &o.Title, &o.Seq, (*string)(&o.Kind), &o.Time, &o.Source, &o.Input, &o.Text,
			&o.VectorsOnly, &o.BeforeCall, &o.Model, &o.Sketch, &o.Chunks},
		func() bool {
			list, bytes = append(list, o), bytes-len(o.Text)-len(o.Chunks)
			return bytes > 0
		})
	return list, err
}

// MarkSending notes the names under which records may be on the server from now on. It must come before they are sent.
func (a *Archive) MarkSending(ctx context.Context, to Destination, author string, list []Outgoing) error {
	return a.Update(ctx, func(tx *Tx) (err error) {
		for i, o := range list { // one that has been tried keeps its names, so that one removal covers every attempt
			err = cmp.Or(err, tx.sql.QueryRow(`UPDATE outbox SET hash = iif(hash = '', ?, hash), author = iif(author = '', ?, author)
				WHERE record = ? AND server = ? AND space = ? RETURNING hash, author`, o.Hash, author, o.Row, to.Server, to.Space).Scan(&list[i].Hash, &list[i].Author))
		}
		return err
	})
}

// MarkSent passes over a record that has been taken back meanwhile.
func (a *Archive) MarkSent(ctx context.Context, to Destination, list []Outgoing) error {
	return a.Update(ctx, func(tx *Tx) (err error) {
		for _, o := range list {
			err = cmp.Or(err, tx.exec("UPDATE outbox SET state = 'sent', model = ? WHERE state = 'send' AND record = ? AND server = ? AND space = ?", o.Model, o.Row, to.Server, to.Space))
		}
		return err
	})
}

// Withdrawn gives the hashes of the records to remove, by author.
func (a *Archive) Withdrawn(to Destination) (map[string][]string, error) {
	var author, hash string
	hashes := map[string][]string{}
	return hashes, scan(a.reader, "SELECT author, hash FROM outbox WHERE server = ? AND space = ? AND state != 'sent' AND state = 'remove' AND hash != ''",
		[]any{to.Server, to.Space}, []any{&author, &hash}, func() bool { hashes[author] = append(hashes[author], hash); return true })
}

// MarkRemoved ends the rows that were withdrawn. A row with the same hash that is still wanted is sent again.
func (a *Archive) MarkRemoved(ctx context.Context, to Destination, author string, hashes []string) error {
	const named = "server = ?1 AND space = ?2 AND author = ?3 AND hash IN (SELECT value FROM json_each(?4))"
	return a.Update(ctx, func(tx *Tx) error {
		_, err := tx.sql.Exec("DELETE FROM outbox WHERE state = 'remove' AND "+named+"; UPDATE outbox SET state = 'send', vectors_only = 0 WHERE "+named,
			to.Server, to.Space, author, string(textutil.JSON(hashes)))
		return err
	})
}

// Echoes gives those of a server's hashes that came from this archive, less the ones that it has evicted since.
func (a *Archive) Echoes(hashes []string) ([]string, error) {
	return column[string](a.reader, `SELECT hash FROM outbox WHERE hash IN (SELECT value FROM json_each(?)) AND (session = ''
		OR EXISTS (SELECT 1 FROM records WHERE id = record AND records.conversation = outbox.conversation))`, string(textutil.JSON(hashes)))
}

// HasShared reports whether anything in scope is shared, though the archive may no longer have it.
func (a *Archive) HasShared(scope Scope) bool {
	shared, _ := only(column[bool](a.reader, "SELECT EXISTS (SELECT 1 FROM outbox WHERE state != 'remove' AND ?1 IN ('', session) AND ?2 IN ('', project))",
		scope.Session, scope.Project))
	return shared
}

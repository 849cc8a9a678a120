package archive

import (
	"database/sql"
	"encoding/json"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

const recordColumns = "ref, kind, time, failed, tool, source, input, text, files"

// Hit is a record with where it is.
type Hit struct {
	conversation.Record
	Session string
	Project string
	Title   string
	Seq     int64    // its place in the conversation's history; 0 once it has left that
	Score   float64  // of a ranked search; higher is better
	Terms   []string // the parts of a query that it matched, the rarest first
}

const hitColumns = "session, project, title, coalesce(seq, 0), " + recordColumns

func scanHit(rows *sql.Rows) (Hit, error) {
	var hit Hit
	var files sql.RawBytes
	r := &hit.Record
	err := rows.Scan(&hit.Session, &hit.Project, &hit.Title, &hit.Seq,
		(*int64)(&r.Ref), (*string)(&r.Kind), &r.Time, &r.Failed, &r.Tool, &r.Source, &r.Input, &r.Text, &files)
	if err == nil && len(files) > 0 {
		err = json.Unmarshal(files, &r.Files)
	}
	return hit, err
}

func eachHit(db querier, from string, args []any, visit func(Hit) bool) error {
	return each(db, "SELECT "+hitColumns+" FROM "+from, args, func(rows *sql.Rows) (bool, error) {
		hit, err := scanHit(rows)
		return err == nil && visit(hit), err
	})
}

const withConversation = " CROSS JOIN conversations ON conversations.id = conversation"

// Scope limits a lookup to one session, one project, or both. The zero value is the whole archive.
type Scope struct{ Session, Project string }

// Get gives the record that ref names, and whether there is one in scope. Of equal records it gives the first.
func (a *Archive) Get(scope Scope, ref conversation.Ref) (found Hit, ok bool, err error) {
	err = eachHit(a.reader, "records"+withConversation+" WHERE ref = ?1 AND ?2 IN ('', session) AND ?3 IN ('', project) ORDER BY records.id LIMIT 1",
		[]any{int64(ref), scope.Session, scope.Project}, func(hit Hit) bool { found, ok = hit, true; return false })
	return found, ok, err
}

// History visits a session's records in order, from the one after seq, until visit returns false.
// Visit must not use the archive.
func (a *Archive) History(session string, seq int64, visit func(Hit) bool) error {
	return eachHit(a.reader, "conversations CROSS JOIN records ON conversations.id = conversation WHERE session = ? AND seq > ? ORDER BY seq",
		[]any{session, seq}, visit)
}

// Reasoning gives the ids of the reasoning in the step that made a call.
func (a *Archive) Reasoning(call Hit) ([]conversation.Ref, error) {
	const stepRecords = 64
	message, _, _ := strings.Cut(call.Source, "#")
	return collect(a.reader, func(ref *conversation.Ref) []any { return []any{(*int64)(ref)} },
		`SELECT ref FROM conversations CROSS JOIN records ON conversations.id = conversation
		WHERE session = ?1 AND seq BETWEEN ?2 AND ?3 AND kind = 'reasoning' AND instr(source, ?4) = 1 ORDER BY seq`,
		call.Session, call.Seq-stepRecords, call.Seq, message+"#")
}

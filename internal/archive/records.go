package archive

import (
	"cmp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const (
	recordColumns = "ref, kind, time, failed, tool, source, input, text, files"
	selectHits    = "SELECT session, " + projectPath + ", title, coalesce(seq, 0), " + recordColumns + " FROM "

	// CROSS JOIN makes SQLite start from the table on its left.
	withConversation = " CROSS JOIN conversations ON conversations.id = conversation"
	byConversation   = "conversations CROSS JOIN records ON conversations.id = conversation"
)

// Hit is a record with where it is.
type Hit struct {
	conversation.Record
	Session, Title string
	Project        string // its path, not its key
	Seq            int64  // its sequence number in the conversation's history, from 1; 0 once it is undone or edited away
	Author         string // the teammate who shared it; "" for one of the archive's
}

func (h *Hit) fields() []any {
	return []any{&h.Session, &h.Project, &h.Title, &h.Seq,
		(*int64)(&h.Ref), (*string)(&h.Kind), &h.Time, &h.Failed, &h.Tool, &h.Source, &h.Input, &h.Text, jsonColumn[[]conversation.File]{&h.Files}}
}

func eachHit(db querier, from string, args []any, visit func(Hit) bool) error {
	var hit Hit
	return scan(db, selectHits+from, args, hit.fields(), func() bool { return visit(hit) })
}

// Scope limits a lookup to one session, one project's key, or both. The zero value is the whole archive.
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
	return eachHit(a.reader, byConversation+" WHERE session = ? AND seq > ? ORDER BY seq", []any{session, seq}, visit)
}

// Reasoning gives the ids of the reasoning in the step that made a call.
func (a *Archive) Reasoning(call Hit) ([]conversation.Ref, error) {
	const stepRecords = 64
	message, _, _ := strings.Cut(call.Source, "#")
	return collect(a.reader, func(ref *conversation.Ref) []any { return []any{(*int64)(ref)} },
		"SELECT ref FROM "+byConversation+" WHERE session = ? AND seq BETWEEN ? AND ? AND kind = 'reasoning' AND instr(source, ?) = 1 ORDER BY seq",
		call.Session, call.Seq-stepRecords, call.Seq, message+"#")
}

// Holds reports whether a record is in a session's history.
func (a *Archive) Holds(session string, record conversation.Record) bool {
	_, err := only(column[int64](a.reader, "SELECT seq FROM records"+withConversation+" WHERE ref = ? AND session = ? AND source = ? AND seq IS NOT NULL",
		int64(record.Ref), session, record.Source))
	return err == nil
}

// Around gives a record between up to count messages on each side of it, in order. Calls and reasoning are passed over.
func (a *Archive) Around(hit Hit, count int) (hits []Hit, _ error) {
	if hit.Seq == 0 {
		return []Hit{hit}, nil
	}
	side := func(order string) error {
		return eachHit(a.reader, byConversation+" WHERE session = ? AND kind IN (SELECT value FROM json_each(?)) AND "+order+" LIMIT ?",
			[]any{hit.Session, string(textutil.JSON(SpeechKinds)), hit.Seq, count}, func(other Hit) bool { hits = append(hits, other); return true })
	}
	err := side("seq < ? ORDER BY seq DESC")
	slices.Reverse(hits)
	hits = append(hits, hit)
	err = cmp.Or(err, side("seq > ? ORDER BY seq"))
	return hits, err
}

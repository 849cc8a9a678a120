// Package store reads the conversations that OpenCode has stored: its database, its older folders of JSON, and its exports.
package store

import (
	"cmp"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	_ "modernc.org/sqlite" // the driver

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
)

// Database is OpenCode's. It also holds credentials, so it is never copied, and each query names its tables and columns.
type Database struct {
	*sql.DB
	tables map[string]bool
}

// schema is one version's tables. A database that was migrated has both.
type schema struct {
	table   string // of sessions
	parent  string // an expression on that table
	changes string // an expression that differs once any of session s's messages does
	prompts string // a query that gives a row for each of the user's messages
	read    func(db *Database, t *transcript.Transcript, after string) error
}

// octet_length does not load a long value.
const rowChanges = "SELECT count(*) || ' ' || total(time_updated) || ' ' || total(octet_length(data)) FROM "

var schemas = []schema{{
	table: "session_v2", parent: "coalesce(parent_id, fork_session_id, '')",
	changes: "(" + rowChanges + "session_message WHERE session_id = s.id)",
	prompts: "SELECT 1 FROM session_message WHERE session_id = ? AND type = 'user'",
	read:    (*Database).readV2,
}, {
	table: "session", parent: "coalesce(parent_id, '')",
	changes: "(" + rowChanges + "message WHERE session_id = s.id) || (" + rowChanges + "part WHERE session_id = s.id)",
	prompts: "SELECT 1 FROM message WHERE session_id = ? AND data ->> 'role' = 'user'",
	read:    (*Database).readV1,
}}

// OpenDatabase opens the database at an SQLite URI.
func OpenDatabase(uri string) (*Database, error) {
	handle, err := sql.Open("sqlite", uri)
	if err != nil {
		return nil, err
	}
	db := &Database{DB: handle, tables: map[string]bool{}}
	var table string
	err = db.each("SELECT name FROM sqlite_schema WHERE type = 'table'", nil, []any{&table}, func() { db.tables[table] = true })
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// each scans every row into fields, and then calls visit.
func (db *Database) each(query string, args, fields []any, visit func()) error {
	rows, err := db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}

// sessions lists those that meet a condition. The stamp covers the session's own row, and the expression changes.
func (db *Database) sessions(s schema, changes, where string, args ...any) ([]transcript.Info, error) {
	if !db.tables[s.table] {
		return nil, nil
	}
	var found []transcript.Info
	c := transcript.Info{Host: transcript.OpenCode}
	query := "SELECT id, " + s.parent + ", project_id, directory, coalesce(title, ''), time_created, time_updated, " + changes +
		" FROM " + s.table + " AS s WHERE " + where + " ORDER BY time_created, id"
	err := db.each(query, args, []any{&c.Session, &c.Parent, &c.ProjectID, &c.Directory, &c.Title, &c.Created, &c.Used, &c.Stamp}, func() {
		c.Stamp = conversation.NewRef(c.Session, c.Parent, c.Directory, c.Title, c.Stamp).String()
		found = append(found, c)
	})
	return found, err
}

// List gives the sessions. Errors will call the database name.
func (db *Database) List(name string) ([]transcript.Item, error) {
	if !db.tables["session_v2"] && !db.tables["session"] {
		return nil, fmt.Errorf("%w: the database has no table of OpenCode's sessions", transcript.ErrUnknown)
	}
	var items []transcript.Item
	for _, s := range schemas {
		sessions, err := db.sessions(s, s.changes, "true")
		if err != nil {
			return items, err
		}
		for _, about := range sessions {
			items = append(items, transcript.Item{
				Info: about, Origin: name + ", session " + about.Session,
				Read: func(options transcript.Options) ([]*transcript.Transcript, error) {
					t, err := db.read(s, about, "", options)
					return []*transcript.Transcript{t}, err
				},
				FewerPrompts: func(n int) bool {
					return errors.Is(db.QueryRow(s.prompts+" LIMIT 1 OFFSET ?", about.Session, n-1).Scan(new(int)), sql.ErrNoRows)
				},
			})
		}
	}
	return items, nil
}

// ReadSession reads one session, or what follows the message named after.
func (db *Database) ReadSession(id, after string) (*transcript.Transcript, error) {
	for _, s := range schemas {
		sessions, err := db.sessions(s, "''", "id = ?", id)
		if err != nil {
			return nil, err
		}
		if len(sessions) > 0 {
			sessions[0].Stamp = ""
			return db.read(s, sessions[0], after, transcript.Options{})
		}
	}
	return nil, transcript.ErrNotFound
}

func (db *Database) read(s schema, about transcript.Info, after string, options transcript.Options) (*transcript.Transcript, error) {
	var mediaErr error
	if sink := options.Sink; sink != nil {
		options.Sink = func(t *transcript.Transcript, messages []conversation.Message) {
			mediaErr = cmp.Or(mediaErr, db.resolveMedia(messages))
			sink(t, messages)
		}
	}
	t := transcript.New(about, options)
	err := s.read(db, t, after)
	t.Finish()
	return t, errors.Join(err, mediaErr, db.resolveMedia(t.Messages))
}

func (db *Database) readV2(t *transcript.Transcript, after string) error {
	seq := int64(-1)
	if after != "" {
		err := db.QueryRow("SELECT seq FROM session_message WHERE id = ? AND session_id = ?", after, t.Session).Scan(&seq)
		if errors.Is(err, sql.ErrNoRows) {
			return transcript.ErrNotFound
		} else if err != nil {
			return err
		}
	}
	_ = db.QueryRow("SELECT revert ->> 'messageID' FROM session_v2 WHERE id = ?", t.Session).Scan(&t.Undone) // null for none
	parts := "'[]'"
	if db.tables["session_part"] { // a message with rows there has its content there
		parts = "(SELECT '[' || coalesce(group_concat(data, ',' ORDER BY ordinal), '') || ']' FROM session_part WHERE message_id = m.id)"
	}
	var id, kind, data, content string
	var damage error
	err := db.each("SELECT id, type, data, "+parts+" FROM session_message AS m WHERE session_id = ? AND seq > ? ORDER BY seq",
		[]any{t.Session, seq}, []any{&id, &kind, &data, &content}, func() {
			if content != "[]" { // of two equal keys, the first is read
				data = `{"content":` + content + "," + strings.TrimPrefix(data, "{")
			}
			if value, err := transcript.Parse([]byte(data)); err == nil {
				addV2(t, id, kind, value)
			} else {
				damage = errDamaged(id, err)
			}
		})
	return errors.Join(err, damage)
}

// resolveMedia fetches the files that messages name by hash. One that has gone keeps its name.
func (db *Database) resolveMedia(messages []conversation.Message) error {
	for _, message := range messages {
		for _, part := range message.Parts {
			for i, file := range part.Files {
				hash, named := strings.CutPrefix(file.URI, "media:")
				if !named {
					continue
				}
				var data []byte
				if err := db.each("SELECT data FROM blob WHERE hash = ?", []any{hash}, []any{&data}, func() {
					part.Files[i].URI = conversation.DataURI(file.Mime, base64.StdEncoding.EncodeToString(data))
				}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (db *Database) readV1(t *transcript.Transcript, after string) error {
	if after != "" { // the plugin does not run in 1.x, so no message of it was seen live
		return transcript.ErrNotFound
	}
	var id, data, parts string
	var damage error
	// Ids wrap around every two years, so they only break ties.
	err := db.each(`SELECT id, data, (SELECT '[' || coalesce(group_concat(data, ',' ORDER BY id), '') || ']' FROM part WHERE message_id = m.id)
		FROM message AS m WHERE session_id = ? ORDER BY time_created, id`, []any{t.Session}, []any{&id, &data, &parts}, func() {
		if value, err := transcript.Parse([]byte("[" + data + "," + parts + "]")); err == nil {
			addV1(t, id, value.Get("0"), value.Get("1").Array())
		} else {
			damage = errDamaged(id, err)
		}
	})
	return errors.Join(err, damage)
}

func errDamaged(message string, cause error) error {
	return fmt.Errorf("message %s: %w; the other messages have been read", message, cause)
}

// Package team shares notes and messages through a team's server: the messages of its API, the client, the member's login, and
// the outbox. The server itself is in the package below. docs/team.md describes the whole.
package team

import (
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
)

// The limits of one request.
const (
	MaxBodyBytes  = 8 << 20
	MaxBatch      = 500
	MaxTextBytes  = 256 << 10
	MaxHits       = 1100
	MaxVectors    = 100 // of one record
	MaxDimensions = 4096
)

// KeyPrefix starts every key, so that it can be told for a secret.
const KeyPrefix = "foc_"

// Role says what a key may do in a space. Each may do all that the one before it may.
type Role string

// The roles.
const (
	Reader Role = "reader"
	Writer Role = "writer" // changes only their own records
	Admin  Role = "admin"
)

// Roles has them in rising order.
var Roles = []Role{Reader, Writer, Admin}

// Member is a key's place in a space. Records belong to the name, so a new key of that name takes them over.
type Member struct {
	Space   string     `json:"space"`
	Name    string     `json:"name"`
	Role    Role       `json:"role"`
	Expires *time.Time `json:"expires,omitempty"`
	Key     string     `json:"key,omitempty"` // only in the reply that makes it
}

// Record is a shared note or message.
type Record struct {
	Hash    string                  `json:"hash"` // SHA-256, in hex; one author has one record under it
	Kind    conversation.RecordKind `json:"kind"`
	Session string                  `json:"session,omitempty"`
	Seq     int64                   `json:"seq,omitempty"`
	Title   string                  `json:"title,omitempty"` // a conversation's title, or a note's name
	Time    int64                   `json:"time"`
	Text    string                  `json:"text"`
	Remark  bool                    `json:"remark,omitempty"`  // it leads into a tool call, and so ranks lower if it is short
	Vectors [][]byte                `json:"vectors,omitempty"` // one for each chunk, a signed byte a number

	VectorsOnly bool `json:"vectorsOnly,omitempty"` // it is not stored anew, should it have been removed
}

// Content gives the record as an archive would hold it, with the same id.
func (r Record) Content() conversation.Record {
	content := conversation.Record{Kind: r.Kind, Text: r.Text}
	if r.Kind == conversation.NoteRecord {
		content = conversation.NewNote(r.Title, r.Text)
	}
	content.Ref, content.Time = content.Hash(), r.Time
	return content
}

// Batch is records to store. Storing one again changes only its vectors.
type Batch struct {
	Project project.Identity `json:"project"`
	Author  string           `json:"author,omitempty"` // by default the key's name; only an admin may give another
	Model   string           `json:"model,omitempty"`  // which made the vectors
	Records []Record         `json:"records"`
}

// Removal names an author's records by their hashes, by an id, or all of them.
type Removal struct {
	Author string            `json:"author,omitempty"` // as in Batch
	Hashes []string          `json:"hashes,omitempty"`
	ID     *conversation.Ref `json:"id,omitempty"`
	All    bool              `json:"all,omitempty"`
}

// Count is the reply to a change.
type Count struct {
	Records int64 `json:"records"`
}

// Scope is one project or, only if it says so, every project of the space.
type Scope struct {
	Project project.Identity `json:"project"`
	All     bool             `json:"all,omitempty"`
}

// Query is a search: for the exact text in Literal, or else by Terms and Vector.
type Query struct {
	Scope
	Literal    string                    `json:"literal,omitempty"`
	Terms      [][]string                `json:"terms,omitempty"` // each with the words or phrases that count as it
	WordWeight float64                   `json:"wordWeight"`      // of a score by words, against one by meaning
	Model      string                    `json:"model,omitempty"`
	Vector     []float32                 `json:"vector,omitempty"`
	Kinds      []conversation.RecordKind `json:"kinds,omitempty"`
	Since      int64                     `json:"since,omitempty"`
	Until      int64                     `json:"until,omitempty"`
	Limit      int                       `json:"limit"`
}

// Lookup asks for the record that has an id, with up to Around messages on each side.
type Lookup struct {
	Scope
	ID     conversation.Ref `json:"id"`
	Around int              `json:"around,omitempty"`
}

// Found is a record from the server.
type Found struct {
	Record
	Author  string           `json:"author"`
	Project project.Identity `json:"project"`
	Score   float64          `json:"score,omitempty"`
}

// SessionPrefix keeps a teammate's session from being taken for one of the archive's.
const SessionPrefix = "team:"

// Hit gives the record as the archive gives its own.
func (f Found) Hit() archive.Hit {
	hit := archive.Hit{Record: f.Content(), Author: f.Author, Session: SessionPrefix + f.Session, Project: f.Project.String(), Seq: f.Seq}
	if f.Kind != conversation.NoteRecord {
		hit.Title = f.Title
	}
	return hit
}

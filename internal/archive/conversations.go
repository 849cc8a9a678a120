package archive

import (
	"cmp"
	"context"

	"fast-opencode-compaction/internal/textutil"
)

// Conversation describes one of a host's sessions, or a project's notes or commits.
type Conversation struct {
	Session   string `json:"session"`
	Host      string `json:"host,omitempty"`
	Project   string `json:"project,omitempty"` // its key
	Directory string `json:"directory,omitempty"`
	Title     string `json:"title,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Model     string `json:"model,omitempty"`
	Parent    string `json:"parent,omitempty"`
	Created   int64  `json:"created"`
	Used      int64  `json:"used"`
	Kept      bool   `json:"kept,omitempty"`  // it may exist nowhere else, so it is never evicted
	Stamp     string `json:"stamp,omitempty"` // what an importer, or the proxy, last saw of its source
	State     string `json:"state,omitempty"` // what the sidecar needs of its last request
}

const conversationColumns = "session, host, project, directory, title, agent, model, parent, created, used, kept, stamp, state"

func (c *Conversation) fields() []any {
	return []any{&c.Session, &c.Host, &c.Project, &c.Directory, &c.Title, &c.Agent, &c.Model, &c.Parent, &c.Created, &c.Used, &c.Kept, &c.Stamp, &c.State}
}

// ID names a conversation inside one archive. It is never reused.
type ID int64

// Touch creates the conversation or updates it with the fields that are set. One that stays in its directory stays in its
// project, though another repository may be there by now. Kept counts only for a new one, and a State ends it: what the
// archive had from a host, or has a request of, exists in that host too.
func (tx *Tx) Touch(c Conversation) (ID, error) {
	c.Created = cmp.Or(c.Created, c.Used)
	var id ID
	// The project may have been merged since the caller got its key.
	merged, err := column[string](tx.sql, "SELECT merged_into FROM projects WHERE project = ? AND merged_into != ''", c.Project)
	if err != nil {
		return 0, err
	}
	c.Project = append(merged, c.Project)[0]
	err = tx.sql.QueryRow(`INSERT INTO conversations (`+conversationColumns+`) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
		ON CONFLICT (session) DO UPDATE SET
			host = iif(?2 = '', host, ?2), project = iif(?3 = '' OR project != '' AND directory = ?4 AND ?4 != '', project, ?3),
			directory = iif(?4 = '', directory, ?4),
			title = iif(?5 = '', title, ?5), agent = iif(?6 = '', agent, ?6), model = iif(?7 = '', model, ?7),
			parent = iif(?8 = '', parent, ?8), created = iif(?9 > 0 AND (created = 0 OR ?9 < created), ?9, created),
			used = max(used, ?10), kept = kept AND ?13 = '', stamp = iif(?12 = '', stamp, ?12), state = iif(?13 = '', state, ?13)
		RETURNING id`, c.fields()...).Scan(&id)
	return id, err
}

// State gives a session's State, which is empty if the archive does not have it.
func (tx *Tx) State(session string) (string, error) {
	states, err := column[string](tx.sql, "SELECT state FROM conversations WHERE session = ?", session)
	return append(states, "")[0], err
}

// Keep exempts a conversation from eviction, if the archive has it.
func (a *Archive) Keep(ctx context.Context, session string) error {
	return a.Update(ctx, func(tx *Tx) error { return tx.Keep(session) })
}

// Keep is for a conversation that its host has deleted, so it has no origin from now on.
func (tx *Tx) Keep(session string) error {
	return cmp.Or(tx.exec("UPDATE conversations SET kept = 1 WHERE session = ?", session), tx.SetOrigin(session, ""))
}

// Conversation gives a session's description, and whether the archive has it.
func (a *Archive) Conversation(session string) (Conversation, bool, error) {
	found, err := collect(a.reader, (*Conversation).fields, "SELECT "+conversationColumns+" FROM conversations WHERE session = ?", session)
	return append(found, Conversation{})[0], len(found) > 0, err
}

// Conversations lists every conversation, the most recently used first.
func (a *Archive) Conversations() ([]Conversation, error) {
	return collect(a.reader, (*Conversation).fields, "SELECT "+conversationColumns+" FROM conversations ORDER BY used DESC, id DESC")
}

// Stamped gives the stamps of a host's conversations in a directory that have one of these, by session.
func (a *Archive) Stamped(host, directory string, stamps []string) (map[string]string, error) {
	var session, stamp string
	found := map[string]string{}
	err := scan(a.reader, "SELECT session, stamp FROM conversations WHERE host = ? AND directory = ? AND stamp IN (SELECT value FROM json_each(?))",
		[]any{host, directory, string(textutil.JSON(stamps))}, []any{&session, &stamp}, func() bool { found[session] = stamp; return true })
	return found, err
}

// Overview is what a list of conversations shows of one.
type Overview struct {
	Conversation
	ProjectPath string
	Opening     string // the start of the user's first message
	Records     int
	Hidden      bool // from models, since its host no longer has it
}

// Overviews describes the conversations in scope, hidden ones too, the most recently used first.
func (a *Archive) Overviews(scope Scope) ([]Overview, error) {
	return collect(a.reader, func(o *Overview) []any { return append(o.fields(), &o.ProjectPath, &o.Opening, &o.Records, &o.Hidden) },
		"SELECT "+conversationColumns+", "+projectPath+`,
			coalesce((SELECT substr(text, 1, 200) FROM records WHERE conversation = conversations.id AND seq > 0 AND kind = 'user' ORDER BY seq LIMIT 1), ''),
			(SELECT count(*) FROM records WHERE conversation = conversations.id AND kind != 'fold'),
			(SELECT hidden_from FROM origins WHERE conversation = conversations.id) IS NOT NULL
		FROM conversations WHERE ?1 IN ('', session) AND ?2 IN ('', `+ownProject+`) ORDER BY used DESC, id DESC`, scope.Session, scope.Project)
}

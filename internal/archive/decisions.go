package archive

import (
	"encoding/json"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// AddPrune stores a prune. Root names the start of the history, by which a fork finds it.
func (tx *Tx) AddPrune(id ID, root conversation.Ref, p prune.Prune) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return tx.exec("INSERT INTO prunes (conversation, root, body) VALUES (?, ?, ?)", id, int64(root), string(body))
}

// Prunes gives a session's prunes, oldest first.
func (a *Archive) Prunes(session string) ([]prune.Prune, error) {
	found, err := a.prunes("session = ?", session)
	return found[session], err
}

// Relatives gives, by session, the prunes of a project's conversations that start from root.
func (a *Archive) Relatives(project string, root conversation.Ref) (map[string][]prune.Prune, error) {
	return a.prunes("root = ? AND project = ?", int64(root), project)
}

func (a *Archive) prunes(where string, args ...any) (map[string][]prune.Prune, error) {
	found := map[string][]prune.Prune{}
	query := "SELECT session, body FROM prunes JOIN conversations ON conversations.id = conversation WHERE " + where + " ORDER BY prunes.id"
	var session string
	var p prune.Prune
	return found, scan(a.reader, query, args, []any{&session, jsonColumn[prune.Prune]{&p}}, func() bool {
		found[session] = append(found[session], p)
		return true
	})
}

// Request is the size of one outgoing request.
type Request struct {
	Time         int64         `json:"time"`
	TokensBefore int           `json:"tokensBefore"`
	TokensAfter  int           `json:"tokensAfter"`
	Trigger      prune.Trigger `json:"trigger,omitempty"` // set when this request pruned
	CacheBroken  bool          `json:"cacheBroken,omitempty"`
}

func (r *Request) fields() []any {
	return []any{&r.Time, &r.TokensBefore, &r.TokensAfter, &r.Trigger, &r.CacheBroken}
}

// AddRequest stores a request's size.
func (tx *Tx) AddRequest(id ID, r Request) error {
	return tx.exec("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)", append([]any{id}, r.fields()...)...)
}

// Requests gives a session's requests, oldest first.
func (a *Archive) Requests(session string) ([]Request, error) {
	return collect(a.reader, (*Request).fields, `SELECT time, tokens_before, tokens_after, cause, cache_broken
		FROM requests JOIN conversations ON id = conversation WHERE session = ? ORDER BY requests.rowid`, session)
}

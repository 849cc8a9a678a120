package search

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/embedding/embeddingtest"
)

var local = archive.Embedder{Model: embedding.LocalModel}

func embedWith(t *testing.T, a *archive.Archive, e archive.Embedder) {
	t.Helper()
	embeddingtest.Use(t)
	require.NoError(t, a.SetEmbedder(t.Context(), e))
	require.NoError(t, Embed(t.Context(), a, nil))
}

func storedVectors(t *testing.T, dir string) (chunks []string) {
	db, err := sql.Open("sqlite", archive.URI(filepath.Join(dir, archive.FileName), "mode=ro"))
	require.NoError(t, err)
	defer db.Close()
	var joined string
	require.NoError(t, db.QueryRow("SELECT coalesce(group_concat(hex(chunks), ' '), '') FROM vectors").Scan(&joined))
	return strings.Fields(joined)
}

func TestAParaphraseIsFound(t *testing.T) {
	answers := map[string]string{
		"which tool did we pick to detect leaked credentials?": "We'll go with gitleaks for secret scanning in CI.",
		"why was the website sluggish?":                        "Pages took eight seconds to load because the images were not compressed.",
		"what pet does she own?":                               "My golden retriever puppy chewed the sofa again.",
	}
	a := archivetest.Open(t, t.TempDir())
	for i, text := range []string{"Let me pick up where I left off.", "Now let me run the formatting tool.", "The invoices are sent on Mondays."} {
		archivetest.Add(t, a, archive.Conversation{Session: fmt.Sprint(i), Project: "/p"}, said(conversation.AssistantRecord, text))
	}
	for question, answer := range answers {
		archivetest.Add(t, a, archive.Conversation{Session: question, Project: "/p"}, conversation.Record{Kind: conversation.UserRecord, Text: answer, Time: 50})
	}
	embedWith(t, a, local)
	for question, answer := range answers {
		for _, q := range []Query{{}, {Scope: archive.Scope{Project: "/p"}}, {Since: 50}, {Kinds: []conversation.RecordKind{"user"}}} {
			q.Text, q.Limit = question, 1
			assert.Equal(t, []string{answer}, foundTexts(t, whole(a), q))
		}
		for _, q := range []Query{{Scope: archive.Scope{Project: "/q"}}, {Scope: archive.Scope{Session: "0"}}, {Since: 51}, {Until: 49}, {Kinds: []conversation.RecordKind{"note"}}, {Literal: true}} {
			q.Text = question
			assert.NotContains(t, foundTexts(t, whole(a), q), answer)
		}
	}
	assert.Empty(t, foundTexts(t, whole(a), Query{Text: "volcanic eruptions in Iceland"}))

	const note = "Releases go out on Thursdays."
	archivetest.Add(t, a, archive.Conversation{Session: archive.NotesPrefix + "/p", Project: "/p"}, said(conversation.NoteRecord, note))
	assert.Equal(t, []string{note}, foundTexts(t, whole(a), Query{Text: "weekday for shipping new versions", Limit: 1}), "a search embeds the little that is new")
}

func TestAVectorOwesNothingToASecret(t *testing.T) {
	var vectors [][]string
	for _, secret := range []string{"Giraffe-Violin-42x9", "Volcano-Muffin-77q1"} {
		dir := t.TempDir()
		a := archivetest.Open(t, dir)
		archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said("Log in with\nDB_PASSWORD="+secret, "Done.")...)
		embedWith(t, a, local)
		vectors = append(vectors, storedVectors(t, dir))
	}
	assert.Len(t, vectors[0], 2)
	assert.Equal(t, vectors[0], vectors[1])
}

func TestVectorsLeaveWithTheirRecords(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	for _, session := range []string{"forgotten", "evicted", "kept"} {
		archivetest.Add(t, a, archive.Conversation{Session: session, Kept: session == "kept"}, said(conversation.UserRecord, "A story of "+session), archivetest.Call("shell", "{}", "output"))
	}
	embedWith(t, a, local)
	vectors := storedVectors(t, dir)
	require.Len(t, vectors, 3, "tool output has none")

	_, err := a.Forget(t.Context(), archive.Scope{Session: "forgotten"})
	require.NoError(t, err)
	assert.Equal(t, vectors[1:], storedVectors(t, dir))
	_, err = a.Evict(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, vectors[2:], storedVectors(t, dir))
	_, err = a.Forget(t.Context(), archive.Scope{})
	require.NoError(t, err)
	assert.Empty(t, storedVectors(t, dir))
	file, err := os.ReadFile(filepath.Join(dir, archive.FileName))
	require.NoError(t, err)
	for _, vector := range vectors {
		assert.False(t, strings.Contains(fmt.Sprintf("%X", file), vector), "it is overwritten")
	}
}

func TestARecordThatIsForgottenWhileItIsEmbeddedLeavesNoVector(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said("text")...)
	require.NoError(t, a.SetEmbedder(t.Context(), local))
	require.NoError(t, a.Embed(t.Context(), local, 1000, func(passages []archive.Passage) error {
		assert.ErrorIs(t, Embed(t.Context(), archivetest.Open(t, dir), nil), archive.ErrEmbedding)
		passages[0].Sketch, passages[0].Chunks = []byte{1}, []byte{1}
		_, err := a.Forget(t.Context(), archive.Scope{Session: "s"})
		return err
	}))
	assert.Empty(t, storedVectors(t, dir))
}

func TestAnEndpointGetsNoSecretAndMayFail(t *testing.T) {
	var mu sync.Mutex
	var sent []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		mu.Lock()
		defer mu.Unlock()
		var data []string
		for _, text := range request.Input {
			sent = append(sent, text)
			data = append(data, fmt.Sprintf(`{"embedding":[%d,%d,0.01]}`, strings.Count(text, "cat")+strings.Count(text, "feline"), strings.Count(text, "dog")))
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(data, ","))
	}))
	defer server.Close()
	const secret = "DB_PASSWORD=Giraffe-Violin-42x9"
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	archivetest.Add(t, a, archive.Conversation{Session: "a"}, archivetest.Said("a cat")...)
	archivetest.Add(t, a, archive.Conversation{Session: "b"}, append(archivetest.Said("a dog\n"+secret), archivetest.Call("shell", "{}", "output"))...)
	embedWith(t, a, local)
	before := storedVectors(t, dir)

	embedWith(t, a, archive.Embedder{Model: "m", URL: server.URL})
	assert.NotSubset(t, before, storedVectors(t, dir), "another model embeds everything again")
	assert.Equal(t, []string{"a cat"}, foundTexts(t, whole(a), Query{Text: "feline"}))
	foundTexts(t, whole(a), Query{Text: secret})
	embedWith(t, a, archive.Embedder{Model: "m", URL: server.URL})
	assert.Len(t, sent, 4, "the same model embeds nothing again")
	assert.NotRegexp(t, "Giraffe|output", strings.Join(sent, ""))

	server.Close()
	var notices []string
	assert.Equal(t, []string{"a cat"}, foundTexts(t, whole(a), Query{Text: "cat", Notice: func(message string) { notices = append(notices, message) }}))
	require.Len(t, notices, 1)
	assert.Contains(t, notices[0], "by words alone: the embeddings endpoint at")
}

func TestAHiddenConversationIsEmbeddedOnceItIsBack(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	for _, session := range []string{"hidden", "later"} {
		archivetest.Add(t, a, archive.Conversation{Session: session, Project: "/p"}, archivetest.Said(session)...)
	}
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return errors.Join(tx.SetOrigin("hidden", "here"), tx.Hide("hidden")) }))
	embedWith(t, a, local)
	assert.Len(t, storedVectors(t, dir), 1)
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return tx.SetOrigin("hidden", "here") }))
	embedded := 0
	require.NoError(t, Embed(t.Context(), a, func(records int) { embedded += records }))
	assert.Equal(t, 1, embedded)
	assert.Len(t, storedVectors(t, dir), 2)
}

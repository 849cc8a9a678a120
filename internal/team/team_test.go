package team_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zalando/go-keyring"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/embedding/embeddingtest"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/team/server"
	"fast-opencode-compaction/internal/team/teamtest"
)

func TestMain(m *testing.M) {
	keyring.MockInit()
	for _, name := range []string{team.ServerVariable, team.KeyVariable, team.SpaceVariable} {
		os.Unsetenv(name)
	}
	m.Run()
}

func logIn(t *testing.T, dir, server, space, key string, keychain bool) team.Login {
	c, err := team.NewClient(server, space, key)
	require.NoError(t, err)
	login, err := team.ReadLogin(dir)
	require.NoError(t, err)
	require.NoError(t, login.Store(c, keychain))
	return login
}

func TestAKeyGoesOnlyToItsServer(t *testing.T) {
	var got []string
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") }))
	defer elsewhere.Close()
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got = append(got, r.Header.Get("Authorization"))
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	}))
	defer own.Close()
	dir := t.TempDir()
	for _, keychain := range []bool{false, true} {
		login := logIn(t, dir, own.URL, "s", "foc_secret", keychain)
		file, err := os.ReadFile(login.Path())
		require.NoError(t, err)
		assert.Equal(t, !keychain, strings.Contains(string(file), "foc_secret"))
		info, _ := os.Stat(login.Path())
		assert.EqualValues(t, 0o600, info.Mode())
		c, err := team.Connect(dir)
		require.NoError(t, err)
		_, err = c.Me(t.Context())
		assert.ErrorContains(t, err, "307")
		assert.ErrorContains(t, login.Use(elsewhere.URL, ""), "logout")
	}
	assert.Equal(t, []string{"Bearer foc_secret", "Bearer foc_secret"}, got)

	t.Setenv(team.ServerVariable, elsewhere.URL)
	_, err := team.Connect(dir)
	assert.ErrorContains(t, err, "another server")
	t.Setenv(team.ServerVariable, "")
	t.Setenv(team.KeyVariable, "foc_other")
	_, err = team.Connect(dir)
	assert.ErrorContains(t, err, "is set without")
	for _, address := range []string{"http://example.com", "http://localhost.example.com", "ftp://localhost", "https://a:b@example.com", "example.com"} {
		_, err := team.NewClient(address, "", "key")
		assert.Error(t, err, address)
	}
}

func TestASilentServerCostsOneNotice(t *testing.T) {
	stop := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-stop }))
	defer silent.Close()
	defer close(stop)
	a := archivetest.Open(t, t.TempDir())
	logIn(t, a.Dir(), silent.URL, "s", "key", false)
	archivetest.Add(t, a, archive.Conversation{Session: "s", Project: "/shop"}, archivetest.Said("the migrations are slow")...)
	var notices []string
	source := &team.Source{StateDir: a.Dir(), Failed: func(notice string) { notices = append(notices, notice) }}
	hits, err := search.Run(t.Context(), search.Query{Text: "migrations", Limit: 5, Team: source}, a) // a word that could be an id
	require.NoError(t, err)
	assert.Len(t, hits, 1)
	assert.Len(t, notices, 1)
}

// member is someone with an archive and a login, who works in the project /shop.
type member struct {
	*archive.Archive
	t  *testing.T
	to archive.Destination
}

func (m member) say(session string, texts ...string) []conversation.Record {
	records := archivetest.Said(texts...)
	for i := range records {
		records[i].Time = time.Now().UnixMilli()
	}
	return archivetest.Add(m.t, m.Archive, archive.Conversation{Session: session, Project: "/shop", Host: "pi"}, records...)
}

func (m member) share(scope archive.Scope) { require.NoError(m.t, m.Share(m.t.Context(), m.to, scope)) }

func (m member) update(change func(*archive.Tx) error) {
	require.NoError(m.t, m.Update(m.t.Context(), change))
}

func (m member) recall(request recall.Request) string {
	reply, err := recall.Reader{Archives: []*archive.Archive{m.Archive}, Session: "own", Project: "/shop", StateDir: m.Dir()}.Recall(m.t.Context(), request)
	require.NoError(m.t, err)
	return reply.Text
}

func TestSharing(t *testing.T) {
	db := teamtest.StartPostgres(t)
	s := db.Serve(1000)
	join := func(t *testing.T, space, name string) member {
		a := archivetest.Open(t, t.TempDir())
		logIn(t, a.Dir(), s.URL, space, s.Key(space, name, team.Writer), false)
		return member{a, t, archive.Destination{Server: s.URL, Space: space}}
	}
	// synced gives all that the member's space has after a sync.
	synced := func(m member) string {
		_, err := search.Outbox(m.Archive).Sync(m.t.Context(), time.Second)
		require.NoError(m.t, err)
		return db.Value("SELECT coalesce(string_agg(text, '|' ORDER BY text), '') FROM records JOIN spaces ON spaces.id = space WHERE name = '" + m.to.Space + "'").(string)
	}

	t.Run("only what was asked for goes, redacted", func(t *testing.T) {
		m := join(t, "asked", "one")
		m.say("a", "key foc_A1B2C3D4E5F6G7H2J3K4L5M6N7", "nul \x00 \xff")
		archivetest.Add(t, m.Archive, archive.Conversation{Session: "a"}, archivetest.Call("read", "{}", "output"), conversation.Record{Kind: conversation.ReasoningRecord, Text: "thought"})
		m.say("b", "private")
		assert.Empty(t, synced(m))
		m.share(archive.Scope{Session: "a"})
		m.say("a", "later")
		assert.Equal(t, "key [REDACTED]|later|nul \uFFFD \uFFFD", synced(m))
		require.NoError(t, m.Unshare(t.Context(), archive.Scope{Session: "a"}))
		m.say("a", "after")
		assert.Empty(t, synced(m))
	})

	t.Run("a project is shared from now on", func(t *testing.T) {
		m := join(t, "project", "one")
		m.say("a", "before")
		m.share(archive.Scope{Project: "/shop"})
		m.say("a", "a1")
		m.say("b", "b1")
		m.say("c", "c1")
		archivetest.Add(t, m.Archive, archive.Conversation{Session: "imported", Project: "/shop", Created: 5}, archivetest.Said("old")...)
		archivetest.Add(t, m.Archive, archive.Conversation{Session: "other", Project: "/blog", Used: time.Now().UnixMilli()}, archivetest.Said("blog")...)
		assert.Equal(t, "a1|b1|c1", synced(m))

		_, err := m.Forget(t.Context(), archive.Scope{Session: "a"})
		require.NoError(t, err)
		archivetest.Add(t, m.Archive, archive.Conversation{Session: "fork", Project: "/shop"}, m.say("a", "stored again")...)
		assert.Equal(t, "b1|c1", synced(m))

		m.update(func(tx *archive.Tx) error { return tx.SetOrigin("b", "host") })
		m.update(func(tx *archive.Tx) error { return tx.Hide("b") })
		assert.Equal(t, "c1", synced(m), "its host has deleted it")
		m.update(func(tx *archive.Tx) error { return tx.SetOrigin("b", "host") })
		assert.Equal(t, "b1|c1", synced(m))

		m.update(func(tx *archive.Tx) error {
			id, _ := tx.Touch(archive.Conversation{Session: "c"})
			edited := conversation.Record{Ref: 1, Kind: conversation.UserRecord, Source: "new", Text: "c2", Time: time.Now().UnixMilli()}
			_, err := tx.Merge(id, archive.Batch{Records: []conversation.Record{edited}, Live: true})
			return err
		})
		assert.Equal(t, "b1|c2", synced(m), "what is undone leaves")

		m.say("c", "waiting")
		require.NoError(t, m.FillOutbox(t.Context()))
		evicted, err := m.Evict(t.Context(), 1)
		require.NoError(t, err)
		assert.Equal(t, 5, evicted, "all but the one that has something to send")
		assert.Equal(t, "b1|c2|waiting", synced(m))
		_, err = m.Forget(t.Context(), archive.Scope{Project: "/shop"})
		require.NoError(t, err)
		m.say("d", "afterwards")
		assert.Empty(t, synced(m))
	})

	t.Run("a title goes only with the beginning of its conversation", func(t *testing.T) {
		m := join(t, "titles", "one")
		begin := func(session string, records ...conversation.Record) {
			archivetest.Add(t, m.Archive, archive.Conversation{Session: session, Project: "/shop", Title: "about " + session, Used: time.Now().UnixMilli()}, records...)
		}
		begin("continued")
		begin("named")
		begin("compacted")
		old := m.say("continued", "old")
		time.Sleep(2 * time.Millisecond)
		m.share(archive.Scope{Project: "/shop"})
		m.share(archive.Scope{Session: "named"})
		begin("new")
		begin("fork", old...)
		for _, session := range []string{"continued", "named", "compacted", "new", "fork"} {
			m.say(session, session)
		}
		assert.Equal(t, "compacted|continued|fork|named|new", synced(m))
		assert.Equal(t, "about named|about new", db.Value("SELECT string_agg(title, '|' ORDER BY title) FROM records WHERE title LIKE 'about %'"))
	})

	t.Run("what the server refuses holds up nothing else", func(t *testing.T) {
		m := join(t, "refused", "one")
		var limit atomic.Int64 // of a proxy before the server
		limit.Store(20_000)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > limit.Load() {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			} else {
				s.Handler(server.Config{Rate: 1000}).ServeHTTP(w, r)
			}
		}))
		defer proxy.Close()
		m.Archive, m.to.Server = archivetest.Open(t, t.TempDir()), proxy.URL
		logIn(t, m.Dir(), proxy.URL, "refused", s.Key("refused", "two", team.Writer), false)
		m.share(archive.Scope{Session: "a"})
		sync := func(count, dimensions int) (team.Synced, error) {
			vectors := func(_, _ []byte) [][]byte { return slices.Repeat([][]byte{bytes.Repeat([]byte{1}, dimensions)}, count) }
			return team.Outbox{Archive: m.Archive, Vectors: vectors}.Sync(t.Context(), time.Second)
		}
		for i, size := range [][2]int{{1, team.MaxDimensions + 1}, {team.MaxVectors + 1, 8}, {10, team.MaxDimensions}} {
			m.say("a", fmt.Sprint("vectors", i))
			_, err := sync(size[0], size[1])
			require.NoError(t, err, size)
		}
		source := team.Source{StateDir: m.Dir(), Failed: func(notice string) { assert.NotContains(t, notice, "answers 4") }}
		source.Search(t.Context(), m.Archive, team.Query{Terms: [][]string{{"vectors0"}}, Vector: make([]float32, team.MaxDimensions+1), Limit: 1})

		long := m.say("a", "before", strings.Repeat("long ", 120_000/5), "after")[1]
		done, err := sync(0, 0)
		assert.ErrorContains(t, err, "refuses the record "+long.Ref.String())
		assert.Equal(t, 2, done.Sent)
		limit.Store(team.MaxBodyBytes)
		assert.Equal(t, "after|before|"+long.Text+"|vectors0|vectors1|vectors2", synced(m))
	})

	t.Run("an application searches the team only if its memory is shared", func(t *testing.T) {
		one, two, dir := join(t, "app", "one"), join(t, "app", "two"), filepath.Join(t.TempDir(), "shop")
		require.NoError(t, os.Mkdir(dir, 0o700))
		one.say("a", "We chose wombat queues.")
		one.share(archive.Scope{Session: "a"})
		synced(one)
		found := func(isolated bool, session string) []search.Found {
			k := keeper.New(keeper.Config{Options: config.Default(), Host: "sdk", Directory: dir, StateDir: two.Dir(), Notify: func(keeper.Notice) {}, Isolated: isolated})
			defer k.Close()
			hits, err := k.Search(search.Query{Scope: archive.Scope{Session: session}, Text: "wombat", Limit: 5})
			require.NoError(t, err)
			return hits
		}
		require.Eventually(t, func() bool { return len(found(false, "")) == 1 }, 30*time.Second, time.Millisecond) // a busy server misses a search
		assert.Empty(t, found(true, ""))
		assert.Empty(t, found(false, "own"))
	})

	t.Run("a note follows its user's edits, and not a model's", func(t *testing.T) {
		m := join(t, "notes", "one")
		book := notes.Book{Archive: m.Archive, Project: "/shop"}
		note, err := book.Add(t.Context(), notes.Note{Name: "deploy", Text: "first"})
		require.NoError(t, err)
		require.NoError(t, m.ShareNote(t.Context(), m.to, "/shop", note.ID))
		assert.Equal(t, "first", synced(m))
		_, err = book.Edit(t.Context(), "deploy", "second")
		require.NoError(t, err)
		_, err = book.Answer(t.Context(), notes.Request{Name: "deploy", Text: "the model's"})
		assert.ErrorContains(t, err, "only the user")
		assert.Equal(t, "second", synced(m))
		_, err = book.Remove(t.Context(), "deploy")
		require.NoError(t, err)
		assert.Contains(t, m.recall(recall.Request{Query: "second", Scope: recall.ProjectScope}), "No match", "even before the server knows")
		assert.Empty(t, synced(m))
	})

	t.Run("late vectors do not bring back what was removed on the server", func(t *testing.T) {
		embeddingtest.Use(t)
		m := join(t, "late", "one")
		said := m.say("a", "Lunch is at noon.", "The door code is seven swans.")
		m.share(archive.Scope{Session: "a"})
		synced(m)
		c, err := team.Connect(m.Dir())
		require.NoError(t, err)
		_, err = c.Remove(t.Context(), team.Removal{ID: &said[1].Ref})
		require.NoError(t, err)
		require.NoError(t, m.SetEmbedder(t.Context(), archive.Embedder{Model: embedding.LocalModel}))
		require.NoError(t, search.Embed(t.Context(), m.Archive, nil))
		assert.Equal(t, "Lunch is at noon.", synced(m))

		require.NoError(t, m.Unshare(t.Context(), archive.Scope{Session: "a"}))
		m.share(archive.Scope{Session: "a"})
		assert.Equal(t, "Lunch is at noon.|The door code is seven swans.", synced(m), "the user has asked again")
	})

	t.Run("an unshared conversation leaves its forks too", func(t *testing.T) {
		m := join(t, "forks", "one")
		m.share(archive.Scope{Project: "/shop"})
		time.Sleep(2 * time.Millisecond)
		inherited := m.say("a", "inherited")
		archivetest.Add(t, m.Archive, archive.Conversation{Session: "fork", Project: "/shop"}, inherited...)
		m.say("fork", "own")
		assert.Equal(t, "inherited|inherited|own", synced(m))
		require.NoError(t, m.Unshare(t.Context(), archive.Scope{Session: "a"}))
		assert.Equal(t, "own", synced(m))
		m.share(archive.Scope{Session: "fork"})
		require.NoError(t, m.Unshare(t.Context(), archive.Scope{Session: "a"}))
		assert.Equal(t, "inherited|own", synced(m), "it is shared by name")
	})

	t.Run("what joins a shared project stays private, and what was shared stays so", func(t *testing.T) {
		m := join(t, "joined", "one")
		m.share(archive.Scope{Project: "/shop"})
		elsewhere := func(session, key, dir string) {
			archivetest.Add(t, m.Archive, archive.Conversation{Session: session, Project: key, Directory: dir, Used: time.Now().UnixMilli()}, archivetest.Said(session)...)
		}
		m.say("a", "a1")
		elsewhere("moved", "/blog", "/tree")
		require.NoError(t, m.ChangeProjects(t.Context(), project.Change{
			Checkout: project.Checkout{Project: "/shop", Path: "/tree"}, Home: "/shop", Left: "/blog", Visits: []project.Visit{{Path: "/tree"}},
		}))
		assert.Equal(t, "a1", synced(m))

		m.say("a", "a2")
		elsewhere("merged", "/copy", "/copy")
		var note notes.Note
		for _, key := range []string{"/shop", "/copy"} {
			var err error
			note, err = notes.Book{Archive: m.Archive, Project: key}.Add(t.Context(), notes.Note{Text: "note"})
			require.NoError(t, err)
		}
		require.NoError(t, m.ShareNote(t.Context(), m.to, "/copy", note.ID))
		require.NoError(t, m.MergeProject(t.Context(), "/copy", "/shop"))
		assert.Equal(t, "a1|a2|note", synced(m))
	})

	t.Run("a note that its name marks as a secret sends no vector", func(t *testing.T) {
		embeddingtest.Use(t)
		m := join(t, "named", "one")
		require.NoError(t, m.SetEmbedder(t.Context(), archive.Embedder{Model: embedding.LocalModel}))
		for name, text := range map[string]string{"password": "Tr0ub4dor9x", "lunch": "At noon."} {
			note, err := notes.Book{Archive: m.Archive, Project: "/shop"}.Add(t.Context(), notes.Note{Name: name, Text: text})
			require.NoError(t, err)
			require.NoError(t, m.ShareNote(t.Context(), m.to, "/shop", note.ID))
		}
		require.NoError(t, search.Embed(t.Context(), m.Archive, nil))
		assert.NotContains(t, synced(m), "Tr0ub4dor9x")
		assert.Equal(t, "lunch", db.Value("SELECT string_agg(title, '|') FROM records JOIN chunks ON record = id WHERE kind = 'note'"))
	})

	t.Run("a teammate's model finds it by meaning, marked", func(t *testing.T) {
		embeddingtest.Use(t)
		one, two := join(t, "meaning", "one"), join(t, "meaning", "two")
		said := one.say("own", "Lunch is at noon.", "The puppy kept barking at the mailman, and would not stop growling.")
		one.share(archive.Scope{Session: "own"})
		synced(one) // the vectors follow
		for _, m := range []member{one, two} {
			require.NoError(t, m.SetEmbedder(t.Context(), archive.Embedder{Model: embedding.LocalModel}))
			require.NoError(t, search.Embed(t.Context(), m.Archive, nil))
		}
		synced(one)
		ask := recall.Request{Query: "noisy dog", Scope: recall.ProjectScope}
		assert.Regexp(t, `^id=`+said[1].Ref.String()+` user, \d{4}-\S+, shared by the teammate "one"`, two.recall(ask))
		assert.NotContains(t, one.recall(ask), "teammate", "the original stands for it")
		assert.Contains(t, two.recall(recall.Request{Query: "puppy"}), "No match", "not in the conversation's own scope")
		assert.Equal(t, 2, strings.Count(two.recall(recall.Request{ID: said[1].Ref.String(), Around: 1}), "teammate"))
	})
}

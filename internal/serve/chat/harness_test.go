package chat

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/textutil"
)

const testKey = "open-sesame/42"

// server is a scripted model.
type server struct {
	mu       sync.Mutex
	requests []gjson.Result
	pages    sync.Map // what the other paths give; "loaded" is Ollama's /api/ps once it has the model
}

type script func(w http.ResponseWriter, request gjson.Result)

// scripted gives a chat in new folders, whose model is answer.
func scripted(t testing.TB, answer script) (Config, *server) {
	s := &server{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, completions) {
			if key := r.Header.Get("Authorization"); strings.HasPrefix(r.URL.Path, "/v1/") != (key != "") {
				t.Errorf("%s was asked with the key %q", r.URL, key)
			}
			if loaded, ok := s.pages.Load("loaded"); ok && r.URL.Path == "/api/generate" {
				s.pages.Store("/api/ps", loaded)
			}
			page, _ := s.pages.Load(r.URL.Path)
			fmt.Fprint(w, page)
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests = append(s.requests, gjson.ParseBytes(body))
		s.mu.Unlock()
		if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+testKey {
			t.Errorf("a request to %s with %v", r.URL, r.Header)
		}
		answer(w, gjson.ParseBytes(body))
	}))
	t.Cleanup(listener.Close)
	endpoint, err := NewEndpoint(listener.URL+"/v1/", "m", testKey+"\n")
	require.NoError(t, err)
	return Config{Endpoint: endpoint, Keeper: keeper.Config{StateDir: t.TempDir(), Directory: t.TempDir(), Notify: func(keeper.Notice) {}}}, s
}

func (s *server) all() []gjson.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *server) last() gjson.Result { return s.all()[len(s.all())-1] }

func stream(w http.ResponseWriter, deltas ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, delta := range deltas {
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func text(content string) string { return `{"content":` + string(textutil.JSON(content)) + "}" }

func calling(tool, input string) string {
	return fmt.Sprintf(`{"tool_calls":[{"id":"c","function":{"name":%q,"arguments":%s}}]}`, tool, textutil.JSON(input))
}

func agree(w http.ResponseWriter, _ gjson.Result) { stream(w, text("Noted.")) }

func lastMessage(request gjson.Result) gjson.Result { return request.Get("messages|@reverse|0") }

// running is a chat that closes with the test.
type running struct {
	*Chat
	t     testing.TB
	close func()
}

func start(t testing.TB, cfg Config) running {
	c, err := Open(cfg)
	require.NoError(t, err)
	r := running{c, t, sync.OnceFunc(c.Close)}
	t.Cleanup(r.close)
	return r
}

func (c running) request(method, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.Handler().ServeHTTP(w, httptest.NewRequest(method, "/api/"+path, strings.NewReader(body)))
	return w
}

func (c running) post(message string) (id string) {
	id = rand.Text()
	w := c.request("POST", "turns/"+id, message)
	require.Equal(c.t, http.StatusOK, w.Code, w.Body)
	return id
}

// settled gives the last turn, once that has ended.
func (c running) settled() (last turnView) {
	require.Eventually(c.t, func() bool {
		turns, err := c.thread.Turns(c.t.Context(), 0, archive.End, 1)
		if err != nil || len(turns) == 0 || !turns[len(turns)-1].State.Finished() {
			return false
		}
		last = describe(turns)[len(turns)-1]
		return true
	}, 2*time.Minute, time.Millisecond)
	return last
}

func (c running) say(message string) turnView {
	c.post(message)
	return c.settled()
}

func (v turnView) reply() string {
	if len(v.Parts) == 0 {
		return ""
	}
	return v.Parts[len(v.Parts)-1].Text
}

// firstUpdate gives what a page gets when it opens.
func (c running) firstUpdate() gjson.Result {
	ctx, cancel := context.WithCancel(c.t.Context())
	w := onFlush{httptest.NewRecorder(), cancel}
	c.Handler().ServeHTTP(w, httptest.NewRequestWithContext(ctx, "GET", "/api/events", nil))
	return gjson.ParseBytes(bytes.TrimPrefix(w.Body.Bytes(), []byte("data: ")))
}

type onFlush struct {
	*httptest.ResponseRecorder
	do func()
}

func (w onFlush) Flush() { w.do() }

// fill adds finished turns, as the chat stores them, that make up a number of messages.
func (c running) fill(messages int, write func(i int) string) {
	a, err := c.thread.Queue.Archive()
	require.NoError(c.t, err)
	about := archive.Conversation{Session: c.thread.ID}
	require.NoError(c.t, a.Update(c.t.Context(), func(tx *archive.Tx) error {
		id, err := tx.Touch(about)
		var records []conversation.Record
		for i := range messages {
			turn := "filled-" + strconv.Itoa(i/2)
			record := conversation.Record{Kind: conversation.AssistantRecord, Text: write(i), Source: turn + "#0", Time: time.Now().UnixMilli()}
			if i%2 == 0 {
				record.Kind, record.Source = conversation.UserRecord, turn+"#u"
				require.NoError(c.t, tx.AddJob(about, turn, record.Text))
				require.NoError(c.t, tx.SetJob(archive.Job{Session: about.Session, ID: turn, State: archive.Done, Worker: "gone"}))
			}
			record.Ref = record.Hash()
			records = append(records, record)
		}
		require.NoError(c.t, err)
		return tx.Append(id, records...)
	}))
	require.NoError(c.t, memory.Grow(c.t.Context(), a, c.thread.ID))
}

func prose() func(int) string {
	words := archivetest.NewProse()
	return func(i int) string { return words.Text(80 + i%2*220) }
}

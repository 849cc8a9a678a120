package web_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/serve/web"
)

var middle = "\n" + strings.Repeat("in between ", 72) + "middle.\n"

func keyOf(call conversation.Record) conversation.Ref {
	_, id, _ := strings.Cut(call.Source, "#")
	return conversation.NewRef(call.Hash().String(), id)
}

func pruneAt(message string, decisions ...prune.Decision) prune.Prune {
	return prune.Prune{Time: 10, Anchor: prune.Anchor{Step: conversation.Mark{ID: message}}, Decisions: decisions}
}

var session = archive.Conversation{Session: "s", Project: "/p", State: "private"}

func serve(t testing.TB, dir string) string {
	open := func() (*archive.Archive, error) { return archive.Open(dir) }
	ready, done := make(chan string), make(chan error)
	go func() { done <- web.Serve(t.Context(), web.Page(open), 0, func(address string) { ready <- address }) }()
	select {
	case address := <-ready:
		t.Cleanup(func() { assert.NoError(t, <-done) })
		return address
	case err := <-done:
		t.Fatal(err)
		return ""
	}
}

func fetch(t testing.TB, method, address, host string) (*http.Response, string) {
	request, err := http.NewRequest(method, address, nil)
	require.NoError(t, err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, string(body)
}

func get(t testing.TB, address string) string {
	response, body := fetch(t, "GET", address, "")
	require.Equal(t, http.StatusOK, response.StatusCode, body)
	return body
}

func store(t testing.TB, a *archive.Archive, requests []archive.Request, prunes ...prune.Prune) {
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		id, err := tx.Touch(session)
		for _, request := range requests {
			err = errors.Join(err, tx.AddRequest(id, request))
		}
		for _, p := range prunes {
			err = errors.Join(err, tx.AddPrune(id, 0, p))
		}
		return err
	}))
}

func TestOnlyThePrintedAddressIsServed(t *testing.T) {
	dir := t.TempDir()
	address := serve(t, dir)
	page, err := url.Parse(address)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1", page.Hostname())
	assert.NotContains(t, serve(t, dir), page.Path)
	origin := "http://" + page.Host

	for _, c := range []struct {
		method, address, host string
		status                int
	}{
		{"GET", address, "", 200},
		{"GET", strings.TrimSuffix(address, "/"), "", 200},
		{"GET", address + "api/conversations", "localhost:8080", 200},
		{"GET", address + "api/conversations", "other.example:" + page.Port(), 403},
		{"GET", address + "api/conversations", "127.0.0.1.other.example", 403},
		{"GET", origin + "/", "", 403},
		{"GET", origin + "/api/conversations", "", 403},
		{"GET", address[:len(address)-2] + "/api/conversations", "", 403},
		{"POST", address + "api/conversations", "", 405},
		{"GET", address + "api/conversation", "", 404},
		{"GET", address + "api/conversation?session=absent", "", 404},
		{"GET", address + "api/record?id=0000000000", "", 404},
		{"GET", address + "api/record?id=x", "", 404},
	} {
		response, _ := fetch(t, c.method, c.address, c.host)
		assert.Equal(t, c.status, response.StatusCode, c)
		assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
	}
	assert.JSONEq(t, "[]", get(t, address+"api/conversations"))
	assert.JSONEq(t, `{"hits":[]}`, get(t, address+"api/search?q=%22"))
}

func TestCallsShowTheirNewestDecision(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	cut, dropped := archivetest.Call("read", `{"path":"a.go"}`, "头部"+middle+"尾"), archivetest.Call("shell", `{"command":"ls"}`, "a.go")
	cut.Source, dropped.Source = "m1#a", "m2#b"
	rerun := dropped
	rerun.Source = "m3#b" // some providers use a call's id again
	archivetest.Add(t, a, session, archivetest.Said("Fix\nthe bug")[0], cut, dropped, rerun, archivetest.Said(strings.Repeat("x", 1<<20+7))[0])
	store(t, a, []archive.Request{{TokensBefore: 9, TokensAfter: 4, Trigger: prune.Cold}},
		pruneAt("m2", prune.Decision{Key: keyOf(cut), Action: prune.Truncate, Score: 0.25, Shows: []prune.Span{{0, 6}, {807, 810}}}),
		pruneAt("m3", prune.Decision{Key: keyOf(dropped), Action: prune.Truncate}),
		pruneAt("m3", prune.Decision{Key: keyOf(dropped), Action: prune.Drop, Answer: &prune.Answer{Call: 0.125}}),
		pruneAt("undone", prune.Decision{Key: keyOf(cut), Action: prune.Keep}))
	address := serve(t, dir) + "api/"

	assert.JSONEq(t, `[{"session":"s","title":"Fix the bug","project":"/p", "projectName": "p","model":"","used":0,"records":5,"tokens":9,"tokensSaved":5}]`, get(t, address+"conversations"))
	view := get(t, address+"conversation?session=s")
	assert.Equal(t, `["cold","truncate",0.25,"drop",0.125,"ls"]`, gjson.Get(view,
		"[requests.0.trigger,rows.1.action,rows.1.decision.score,rows.2.action,rows.2.decision.answer.call,rows.3.subject,rows.3.decision]").Raw)

	record := get(t, address+"record?session=s&id="+cut.Hash().String())
	assert.Equal(t, `["头部","尾"]`, gjson.Get(record, "segments.#(inStub==true)#.text").Raw)
	assert.Equal(t, `["","头部",`+strconv.Quote(middle)+`,"尾",""]`, gjson.Get(record, "segments.#.text").Raw)
	assert.JSONEq(t, `[{"name":"path","value":"a.go"}]`, gjson.Get(record, "input").Raw)
	assert.Contains(t, get(t, address+"record?seq=3&id="+dropped.Hash().String()), "decision")
	assert.NotContains(t, get(t, address+"record?seq=4&id="+dropped.Hash().String()), "decision")
	assert.Equal(t, `["a.go"]`, gjson.Get(get(t, address+"search?q="+cut.Hash().String()), "hits.#.subject").Raw)
	assert.EqualValues(t, 7, gjson.Get(get(t, address+"record?id="+gjson.Get(view, "rows.4.id").Str), "omitted").Int())

	assert.Equal(t, `["the bug","Fix"]`, gjson.Get(get(t, address+"search?q=bugs+fixed"), "hits.0.lines").Raw)
	assert.JSONEq(t, `{"hits":[]}`, get(t, address+"search?literal=1&q=bugs+fixed"))
	assert.JSONEq(t, `{"hits":[]}`, get(t, address+"search?session=other&q=bug"))
}

func BenchmarkConversation(b *testing.B) {
	for _, size := range []int{20, 2000} {
		b.Run(fmt.Sprint(size, "-calls"), func(b *testing.B) {
			dir := b.TempDir()
			a := archivetest.Open(b, dir)
			var all prune.Prune
			for _, call := range archivetest.Add(b, a, session, archivetest.NewProse().Calls(size, 4000)...) {
				all.Anchor.Step.ID = call.Ref.String()
				all.Decisions = append(all.Decisions, prune.Decision{Key: keyOf(call), Action: prune.Truncate, Shows: []prune.Span{{0, 80}, {3900, 4000}}})
			}
			store(b, a, make([]archive.Request, size), all)
			for b.Loop() { // a server keeps the last history
				get(b, serve(b, dir)+"api/conversation?session=s")
			}
		})
	}
}

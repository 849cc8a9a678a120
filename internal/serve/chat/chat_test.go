package chat

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/textutil"
)

func TestTheRequestStaysWithinTheViewsBudget(t *testing.T) { checkBudget(t, 5000) }

func checkBudget(t *testing.T, messages int) {
	cfg, model := scripted(t, agree)
	first := start(t, cfg)
	first.say("Hello")
	fixed := len(model.last().Raw)
	first.fill(messages, prose())
	first.close()

	records := messages + 2
	for _, cfg.Window = range []int{largeWindow, smallWindow, 32_000} {
		c, budget, extended := start(t, cfg), engine.ViewBudget(memory.Turn, prune.Model{Window: cfg.Window}), 0
		var front string
		for i := range 40 {
			message := strings.Repeat("word ", i*3) + strconv.Itoa(i)
			turn := c.say(message)
			require.Equal(t, archive.Done, turn.State, turn.Error)
			view := gjson.Parse(c.request("GET", "turns/"+turn.ID+"/view", "").Body.String())
			sent, prompt := view.Get("text").Str, lastMessage(model.last()).Get("content")
			require.Equal(t, sent+"\n\n"+message, prompt.Str)
			require.LessOrEqual(t, len(sent), budget)
			require.LessOrEqual(t, len(model.last().Raw)-len(prompt.Raw), fixed)
			require.EqualValues(t, records, view.Get("records").Int())
			if records += 2; front != "" && strings.HasPrefix(sent, front) {
				extended++
			}
			front = sent[:len(sent)/2]
		}
		assert.Greater(t, extended, 20, "the start of the view seldom changes")
		assert.Len(t, c.firstUpdate().Get("turns").Array(), turnsPerPage)
		c.close()
	}
}

func TestTheModelRecallsAndTakesNotes(t *testing.T) {
	const secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	cfg, model := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		if lastMessage(request).Get("role").Str == "tool" || !strings.HasSuffix(lastMessage(request).Get("content").Str, "look") {
			agree(w, request)
			return
		}
		stream(w, `{"reasoning_content":"Hm."}`, text("Looking."),
			`{"tool_calls":[{"index":0,"id":"a","function":{"name":"recall","arguments":"{\"query\":\"deploy"},"extra_content":{"signature":"s"}}]}`,
			`{"tool_calls":[{"index":1,"function":{"name":"note","arguments":{"text":"Likes tea."}}}]}`,
			`{"tool_calls":[{"index":0,"function":{"arguments":" token\",\"scope\":\"project\"}"}}]}`,
			`{"tool_calls":[{"index":0,"id":"b","function":{"name":"shell","arguments":"{}"}}]}`,
			`{"tool_calls":[{"index":0,"id":"c","function":{"name":"recall","arguments":"{broken"}}]}`)
	})
	c := start(t, cfg)
	a := archivetest.Open(t, cfg.Keeper.StateDir)
	key, err := c.thread.Queue.Project()
	require.NoError(t, err)
	archivetest.Add(t, a, archive.Conversation{Session: "agent", Project: key}, archivetest.Said("The deploy token is "+secret)...)
	archivetest.Add(t, a, archive.Conversation{Session: "foreign", Project: "other"}, archivetest.Said("Another project's deploy token")...)

	turn := c.say("Have a look")
	require.Len(t, turn.Parts, 6, turn.Error)
	assert.Contains(t, turn.Parts[1].Text, "The deploy token is")
	assert.NotContains(t, model.last().Raw, secret)
	assert.NotContains(t, model.last().Raw, "Another project")
	assert.Contains(t, turn.Parts[2].Text, "Saved as")
	assert.True(t, turn.Parts[3].Failed && turn.Parts[4].Failed)

	sent := model.last()
	assert.Equal(t, `["recall","note"]`, sent.Get("tools.#.function.name").Raw)
	assert.Equal(t, sent.Get("messages.2.tool_calls.#.id").Raw, sent.Get("messages.#.tool_call_id").Raw)
	assert.Equal(t, `["Hm.","s"]`, sent.Get("messages.2.[reasoning_content,tool_calls.0.extra_content.signature]").Raw)
	assert.Equal(t, turn.Parts[1].Text, sent.Get("messages.3.content").Str)

	saved, err := c.thread.Notes()
	require.NoError(t, err)
	require.Len(t, saved, 1)
	_, err = c.thread.Memory("", "pin "+saved[0].ID.String())
	require.NoError(t, err)
	c.say("Next")
	assert.Contains(t, model.last().Get("messages.0.content").Str, "Likes tea.")
}

func TestASmallContextGetsALongRecordInPages(t *testing.T) {
	long := conversation.Record{Kind: conversation.UserRecord}
	for i := range 900 {
		long.Text += "é" + strconv.Itoa(i) + " "
	}
	next := regexp.MustCompile(`\n\[cut .* offset=(\d+)\]$`)
	cfg, _ := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		last := lastMessage(request).Get("content").Str
		if cut := next.FindStringSubmatch(last); cut != nil {
			stream(w, calling("recall", fmt.Sprintf(`{"id":"%s","offset":%s}`, long.Hash(), cut[1])))
		} else if strings.HasSuffix(last, "Read it") {
			stream(w, calling("recall", fmt.Sprintf(`{"id":"%s"}`, long.Hash())))
		} else {
			agree(w, request)
		}
	})
	c := start(t, cfg)
	c.say(long.Text)
	turn, read := c.say("Read it"), ""
	require.Greater(t, len(turn.Parts), 2)
	for _, part := range turn.Parts[:len(turn.Parts)-1] {
		_, body, _ := strings.Cut(next.ReplaceAllString(part.Text, ""), "\n")
		read += body
	}
	assert.Equal(t, long.Text, read)
}

func TestASearchReachesTheStartOfAHistoryOfAnyLength(t *testing.T) {
	cfg, _ := scripted(t, agree)
	c, a := start(t, cfg), archivetest.Open(t, cfg.Keeper.StateDir)
	archivetest.Add(t, a, archive.Conversation{Session: "agent"}, archivetest.Said("Their project is Aurora")...)
	c.say("My project is Aurora")
	for _, messages := range []int{0, 2100} {
		c.fill(messages, strconv.Itoa)
		require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
		reply, err := c.thread.Recall(c.thread.ID, recall.Request{Query: "Aurora"})
		require.NoError(t, err)
		assert.Contains(t, reply.Text, "My project")
		assert.NotContains(t, reply.Text, "Their project")
	}
}

func TestASmallContextGetsASearchInPages(t *testing.T) {
	next := regexp.MustCompile(`this query and offset=(\d+)\]$`)
	cfg, _ := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		last := lastMessage(request).Get("content").Str
		if cut := next.FindStringSubmatch(last); cut != nil {
			stream(w, calling("recall", `{"query":"needle","offset":`+cut[1]+"}"))
		} else if strings.HasSuffix(last, "Find them") {
			stream(w, calling("recall", `{"query":"needle"}`))
		} else {
			agree(w, request)
		}
	})
	c := start(t, cfg)
	c.say("Hello")
	c.fill(16, func(i int) string {
		return strings.Repeat("hay ", 30) + "needle " + strconv.Itoa(i) + strings.Repeat(" hay", 30)
	})
	turn := c.say("Find them")
	require.Greater(t, len(turn.Parts), 2, turn.Error)
	for i := range 16 {
		assert.Contains(t, fmt.Sprint(turn.Parts), fmt.Sprintf("needle %d ", i))
	}
}

func TestAReplyThatWasCutShortIsInTheHistoryAtOnce(t *testing.T) {
	var piece atomic.Value
	cfg, _ := scripted(t, func(w http.ResponseWriter, _ gjson.Result) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", text(piece.Load().(string)))
	})
	c := start(t, cfg)
	finds := func(text string) bool {
		reply, err := c.thread.Recall(c.thread.ID, recall.Request{Query: text})
		return err == nil && strings.Contains(reply.Text, text)
	}
	piece.Store("First try")
	id := c.say("Hello").ID
	assert.True(t, finds("First try"))
	for _, retry := range [][2]string{{"Second try", "Second try"}, {"\n\n", "Second try"}} {
		piece.Store(retry[0])
		require.Equal(t, http.StatusOK, c.request("POST", "turns/"+id+"/retry", "").Code)
		require.Len(t, c.settled().Parts, 1)
		assert.Equal(t, retry[1], c.settled().reply())
	}
	assert.False(t, finds("First try"))

	a := archivetest.Open(t, cfg.Keeper.StateDir)
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		return errors.Join(tx.AddJob(archive.Conversation{Session: c.thread.ID}, "claimed", "Go on"),
			tx.SetJob(archive.Job{Session: c.thread.ID, ID: "claimed", State: archive.Running, Worker: "killed", Output: "Before the kill"}))
	}))
	require.Eventually(t, func() bool { return finds("Before the kill") }, 2*time.Minute, 10*time.Millisecond)

	var exported bytes.Buffer
	_, err := a.Export(t.Context(), &exported)
	require.NoError(t, err)
	cfg.Keeper.StateDir = t.TempDir()
	_, err = archivetest.Open(t, cfg.Keeper.StateDir).Restore(t.Context(), bytes.NewReader(exported.Bytes()), false)
	require.NoError(t, err)
	assert.Equal(t, `[["Hello",true,["Second try"]],["Go on",true,["Before the kill"]]]`, start(t, cfg).firstUpdate().Get("turns.#.[message,cutShort,parts.#.text]").Raw)
}

func TestAFullDiskIsShownAndLosesNothing(t *testing.T) {
	var db *sql.DB
	cfg, _ := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		_, err := db.Exec("CREATE TRIGGER refuse BEFORE UPDATE ON jobs BEGIN SELECT raise(ABORT, 'the disk is full'); END")
		assert.NoError(t, err)
		agree(w, request)
	})
	db, err := sql.Open("sqlite", filepath.Join(cfg.Keeper.StateDir, archive.FileName)+"?_pragma=busy_timeout(120000)")
	require.NoError(t, err)
	defer db.Close()
	c := start(t, cfg)
	c.post("Hello")
	require.Eventually(t, func() bool { return strings.Contains(c.firstUpdate().Get("error").Str, "the disk is full") }, 2*time.Minute, 10*time.Millisecond)
	_, err = db.Exec("DROP TRIGGER refuse")
	require.NoError(t, err)
	assert.Equal(t, "Noted.", c.settled().reply())
}

func TestAModelThatOnlyCallsToolsIsStopped(t *testing.T) {
	cfg, model := scripted(t, func(w http.ResponseWriter, _ gjson.Result) { stream(w, calling("recall", `{"query":"x"}`)) })
	assert.Contains(t, start(t, cfg).say("Hello").Error, "no answer in 12 steps")
	assert.Len(t, model.all(), maxSteps)
	assert.Equal(t, "none", model.last().Get("tool_choice").Str)
}

func TestASmallModelWithoutToolsJustWorks(t *testing.T) {
	cfg, model := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		switch {
		case request.Get("tools").Exists():
			http.Error(w, `{"error":{"message":"m does not support tools"}}`, http.StatusBadRequest)
		case len(request.Raw) > 7000:
			http.Error(w, `{"error":{"message":"the request exceeds the available context size"}}`, http.StatusBadRequest)
		default:
			agree(w, request)
		}
	})
	cfg.Window = largeWindow
	c := start(t, cfg)
	c.say("Hello")
	c.fill(400, prose())
	assert.Equal(t, "Noted.", c.say("And now?").reply())
	asked := len(model.all())
	assert.Equal(t, "Noted.", c.say("Again").reply())
	assert.Len(t, model.all(), asked+1, "it has learnt what the model takes")

	assert.Contains(t, c.say(strings.Repeat("long ", 2000)).Error, "shorten the message")
	assert.Equal(t, "Noted.", c.say("Sorry").reply())
}

func TestFailuresAreNamedAndHoldNoKey(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	const events, half = "text/event-stream", `data: {"choices":[{"delta":{"content":"Half"}}]}` + "\r\n\r\n"
	cases := []struct {
		status                   int
		kind, body, cause, reply string
	}{
		{401, "", `{"error":{"message":"Wrong key: ` + testKey + `"}}`, "401 Unauthorized: Wrong key: [key]", ""},
		{500, "", strings.Repeat(".", errorBytes-8) + testKey, "500", ""},
		{504, "text/html", "<!DOCTYPE html><html><head><title>It took too long &amp; failed</title><style>p{}</style>", "Gateway Timeout: It took too long & failed", ""},
		{429, "", `[{"error":{"message":"Slow down"}}]`, "Too Many Requests: Slow down", ""},
		{307, "", "", "redirects are not followed", ""},
		{200, "text/html", "<h1>Welcome</h1>", "sent no chat completion", ""},
		{200, events, half, "before the reply was complete", "Half"},
		{200, events, half + `data: {"error":{"message":"` + testKey + ` context length"}}` + "\n\n", "failed: [key]", "Half"},
		{200, events, half + `data: {"choices":[{"finish_reason":"length"}]}` + "\n\n", "limit of length", "Half"},
		{200, events, ": waiting\n\ndata: [DONE]\n\n", "empty", ""},
		{200, events, half + "data: [DONE]", "", "Half"},
		{200, "application/json", `{"choices":[{"message":{"content":"Whole"}}]}`, "", "Whole"},
	}
	cfg, model := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		prompt := lastMessage(request).Get("content").Str
		i, _ := strconv.Atoi(prompt[strings.LastIndex(prompt, "\n")+1:])
		w.Header().Set("Content-Type", cases[i].kind)
		w.Header().Set("Location", elsewhere.URL)
		w.WriteHeader(cases[i].status)
		fmt.Fprint(w, cases[i].body)
	})
	c := start(t, cfg)
	for i, want := range cases {
		turn := c.say(strconv.Itoa(i))
		assert.Contains(t, turn.Error, want.cause)
		assert.NotContains(t, turn.Error, "style")
		assert.Equal(t, strings.Contains(want.body, "context length"), strings.HasPrefix(turn.Error, errTooLong.Error()), turn.Error)
		assert.Equal(t, want.cause == "", turn.State == archive.Done, "%q: %s", want.body, turn.Error)
		assert.Equal(t, want.reply, turn.reply())
	}
	assert.Len(t, model.all(), len(cases))
	c.close()
	require.NoError(t, filepath.WalkDir(cfg.Keeper.StateDir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		assert.False(t, strings.Contains(string(data), testKey[:4]+"-"), path)
		return err
	}))
}

func TestBadInputIsRefused(t *testing.T) {
	for _, base := range []string{"localhost:11434", "ftp://host", "http://", "https://me:" + "pw@host/v1"} {
		_, err := NewEndpoint(base, "m", "")
		assert.ErrorContains(t, err, "the base URL", base)
	}
	cfg, model := scripted(t, agree)
	c := start(t, cfg)
	first := c.say("Once").ID
	assert.Equal(t, http.StatusOK, c.request("POST", "turns/"+first, "Once").Code)
	c.say("Twice")
	for path, body := range map[string]string{"turns/a": " \n", "turns/a%23b": "Hello", "turns/" + first + "/retry": ""} {
		assert.Equal(t, http.StatusBadRequest, c.request("POST", path, body).Code, path)
	}
	assert.Len(t, model.all(), 2)

	cfg.Keeper.MayArchive = func(string) error { return errors.New("forbidden") }
	_, err := Open(cfg)
	assert.ErrorContains(t, err, "forbidden")
	cfg.Endpoint = nil
	_, err = Open(cfg)
	assert.ErrorContains(t, err, "forbidden", "the demo stores what is typed too")
}

func TestTwoProcessesShareAChat(t *testing.T) {
	cfg, model := scripted(t, agree)
	both := []running{start(t, cfg), start(t, cfg)}
	for i := range 16 {
		both[i%2].post("message " + strconv.Itoa(i))
	}
	both[0].settled()
	require.Len(t, model.all(), 16)
	for i, turn := range both[1].firstUpdate().Get("turns").Array() {
		assert.Equal(t, fmt.Sprintf(`["message %d",["Noted."]]`, i), turn.Get("[message,parts.#.text]").Raw)
	}

	other := cfg
	other.Endpoint = &Endpoint{base: cfg.Endpoint.base, model: "another"}
	_, err := Open(other)
	assert.ErrorContains(t, err, "already running with another model")
	both[0].close()
	both[1].close()
	assert.Len(t, start(t, other).firstUpdate().Get("turns").Array(), 16)
}

func TestAMessageOutlivesAKillBeforeItWasStored(t *testing.T) {
	cfg, model := scripted(t, agree)
	a := archivetest.Open(t, cfg.Keeper.StateDir)
	c := start(t, cfg)
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		return errors.Join(tx.AddJob(archive.Conversation{Session: c.thread.ID}, "claimed", "Do not lose me"),
			tx.SetJob(archive.Job{Session: c.thread.ID, ID: "claimed", State: archive.Running, Worker: "killed"}))
	}))
	c.say("Next")
	assert.Contains(t, model.last().Raw, "user: Do not lose me")
	assert.Equal(t, `["interrupted","done"]`, c.firstUpdate().Get("turns.#.state").Raw)
}

func TestTheChatIsNeverEvictedButCanBeForgotten(t *testing.T) {
	release := make(chan struct{})
	cfg, model := scripted(t, func(w http.ResponseWriter, request gjson.Result) {
		if strings.HasSuffix(lastMessage(request).Get("content").Str, "Slowly") {
			<-release
		}
		agree(w, request)
	})
	c := start(t, cfg)
	c.say("Keep this")
	a := archivetest.Open(t, cfg.Keeper.StateDir)
	archivetest.Add(t, a, archive.Conversation{Session: "agent"}, archivetest.Said("Evict this")...)
	evicted, err := a.Evict(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, 1, evicted)
	assert.Equal(t, `["Keep this"]`, c.firstUpdate().Get("turns.#.message").Raw)

	c.post("Slowly")
	require.Eventually(t, func() bool { return len(model.all()) == 2 }, time.Minute, time.Millisecond)
	if _, err = a.Forget(t.Context(), archive.Scope{Session: c.thread.ID}); !errors.Is(err, archive.ErrStillRead) {
		assert.NoError(t, err)
	}
	close(release)
	c.say("Afresh")
	assert.Equal(t, "Afresh", lastMessage(model.last()).Get("content").Str)
	assert.Equal(t, `[["Noted."]]`, c.firstUpdate().Get("turns.#.parts.#.text").Raw)
}

func TestTheDemoAnswersFromMemory(t *testing.T) {
	cfg, _ := scripted(t, agree)
	cfg.Endpoint = nil
	c := start(t, cfg)
	c.say("My project is Aurora")
	facts := map[int]string{100: "The cat is called Miso.", 200: "We deploy on Fridays", 300: "Der Schlüssel liegt im *Keller*", 400: "Now we deploy on Tuesdays",
		402: "My sister's name is Ingrid.", 404: "What a day! I parked on level 4.", 406: "When I travel I take the blue suitcase.",
		408: "My lucky number is 42. Can you remember that?", 410: strings.Repeat("so on ", 3000) + "The vault code is 7731. " + strings.Repeat("so forth ", 3000),
		412: "我的猫叫小白", 414: "My laptop is a Dell", 416: "I swapped my laptop for a Mac",
	}
	c.fill(700, func(i int) string {
		switch {
		case i%2 == 1:
			return simulated + "Stored."
		case facts[i] != "":
			return facts[i]
		case i%10 == 0:
			return fmt.Sprintf("Step %d of the project went well.", i)
		}
		return fmt.Sprintf("Filler message %d, about nothing much.", i)
	})
	for question, answer := range map[string]string{
		"What is my project's name?":      "> My project is Aurora",
		"what is my cat called":           "> The cat is called Miso.",
		"When do we deploy?":              "> Now we deploy on Tuesdays",
		"Wo liegt der Schlüssel?":         `> Der Schlüssel liegt im \*Keller\*`,
		"Where did I park?":               "I parked on level 4.",
		"Thanks. Which suitcase is mine?": "the blue suitcase",
		"whats my lucky number":           "is 42",
		"Remind me of the vault code.":    "7731",
		"我的猫叫什么？":                         "小白",
		"What is my laptop?":              "for a Mac",
		"Who is my dentist?":              "Neither my view nor a search",
	} {
		for range 2 { // its own answer must not get in the way
			turn := c.say(question)
			assert.Contains(t, turn.reply(), answer, turn.Parts)
			assert.True(t, strings.HasPrefix(turn.reply(), simulated))
			assert.Equal(t, "recall", turn.Parts[0].Tool)
		}
	}
}

func TestMarkdownLoadsNothingAndRunsNothing(t *testing.T) {
	const attributes = `"rel":"noreferrer","target":"_blank"`
	for source, want := range map[string]string{
		"<script>x</script> &amp; `<b>`":   `["<script>x</script> & ",{"tag":"code","children":["<b>"]}]`,
		"a <img src=x onerror=y>":          `["a <img src=x onerror=y>"]`,
		"[a](JaVa&#83;cript:x)":            `[{"tag":"span","children":["a"]}]`,
		"[a](//host) [b](api/events)":      `[{"tag":"span","children":["a"]}," ",{"tag":"span","children":["b"]}]`,
		"<data:text/html,x>":               `[{"tag":"span","children":["data:text/html,x"]}]`,
		"![a](https://h/p)":                `[{"tag":"a","attributes":{"href":"https://h/p",` + attributes + `,"title":"https://h/p"},"children":["Image: a"]}]`,
		strings.Repeat(">", 2000) + " low": `["` + strings.Repeat(">", 2000) + ` low"]`,
	} {
		assert.JSONEq(t, want, gjson.GetBytes(textutil.JSON(render(source)), "0.children").Raw, source)
	}
}

func TestMarkdownThatWouldSwellStaysPlain(t *testing.T) {
	for _, source := range []string{
		strings.Repeat("|a", 5000) + "\n" + strings.Repeat("|-", 5000) + strings.Repeat("\nb", 9000),
		"[a]: http://h/" + strings.Repeat("x", 9000) + "\n\n" + strings.Repeat("[a] ", 500),
	} {
		assert.Less(t, len(textutil.JSON(render(source))), 2*len(source))
	}
}

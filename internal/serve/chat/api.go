package chat

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/queue"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/serve/web"
	"fast-opencode-compaction/internal/textutil"
)

const (
	maxMessageBytes = 256 << 10
	turnsPerPage    = 20
	subjectBytes    = 200
	idlePoll        = 150 * time.Millisecond // another process may write, so there is nothing to wait on
)

//go:embed static
var static embed.FS

var turnID = regexp.MustCompile(`^[\w-]{1,64}$`)

// Handler serves the chat's page, for [web.Serve].
func (c *Chat) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /", web.Files())
	files, _ := static.ReadDir("static") // the name is valid
	for _, file := range files {
		mux.HandleFunc("GET /"+strings.Replace(file.Name(), "chat.html", "{$}", 1), func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, static, "static/"+file.Name())
		})
	}
	mux.HandleFunc("GET /api/events", c.events)
	mux.Handle("GET /api/turns", api(c.earlier))
	mux.Handle("GET /api/turns/{id}/view", api(c.view))
	mux.Handle("GET /api/records/{id}", api(c.open))
	mux.Handle("POST /api/turns/{id}", api(c.send))
	mux.Handle("POST /api/turns/{id}/stop", api(func(r *http.Request) (any, error) {
		_, err := c.thread.Queue.Cancel(r.Context(), c.thread.ID, r.PathValue("id"))
		return nil, err
	}))
	mux.Handle("POST /api/turns/{id}/retry", api(func(r *http.Request) (any, error) {
		return nil, c.thread.Queue.Retry(r.Context(), c.thread.ID, r.PathValue("id"))
	}))
	return mux
}

// badRequest is an error that is the caller's.
type badRequest struct{ error }

func api(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch value, err := answer(r); {
		case errors.Is(err, archive.ErrAbsent):
			http.Error(w, err.Error(), http.StatusNotFound)
		case errors.As(err, new(badRequest)), errors.Is(err, queue.ErrNotLast):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // it fails only when the browser has gone
		}
	}
}

// send queues the body as a message. The page chooses the id, so sending again after a lost answer adds nothing.
func (c *Chat) send(r *http.Request) (any, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxMessageBytes+1))
	switch text := strings.ToValidUTF8(string(body), "\uFFFD"); {
	case err != nil:
	case len(body) > maxMessageBytes:
		err = badRequest{fmt.Errorf("a message has at most %d KB", maxMessageBytes>>10)}
	case strings.TrimSpace(text) == "":
		err = badRequest{errors.New("the message is empty")}
	case !turnID.MatchString(r.PathValue("id")):
		err = badRequest{errors.New("an id has up to 64 letters, digits and dashes")}
	default:
		_, err = c.thread.Queue.Add(r.Context(), c.thread.ID, r.PathValue("id"), text)
	}
	return nil, err
}

// turnView is a message with its reply.
type turnView struct {
	ID       string           `json:"id"`
	Seq      int64            `json:"seq"` // of the message; 0 while it is only queued
	Time     int64            `json:"time,omitempty"`
	Message  string           `json:"message"`
	Parts    []partView       `json:"parts"`
	State    archive.JobState `json:"state"`
	Error    string           `json:"error,omitempty"`
	CutShort bool             `json:"cutShort,omitempty"` // all that a restored turn has of its state
}

// partView is some text of a reply, or a call.
type partView struct {
	Text     string `json:"text"`
	Rendered []any  `json:"rendered,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Input    string `json:"input,omitempty"`
	Subject  string `json:"subject,omitempty"` // of the input
	Failed   bool   `json:"failed,omitempty"`
}

func describe(turns []archive.Turn) []turnView {
	views := make([]turnView, len(turns))
	for i, turn := range turns {
		view := turnView{ID: turn.ID, Message: turn.Input, Parts: []partView{}, State: turn.State, Error: turn.Error}
		for _, record := range turn.Records {
			switch record.Kind {
			case conversation.UserRecord:
				view.Seq, view.Time, view.Message = record.Seq, record.Time, record.Text
			case conversation.ToolRecord:
				subject := textutil.Line(gjson.Get(record.Input, `[query,text,name,id].#(!="")`).String(), subjectBytes)
				view.Parts = append(view.Parts, partView{Text: record.Text, Tool: cmp.Or(record.Tool, "tool"), Input: record.Input, Subject: subject, Failed: record.Failed})
			default:
				view.CutShort = record.Failed
				view.Parts = append(view.Parts, partView{Text: record.Text, Rendered: render(record.Text)})
			}
		}
		if turn.Output != "" {
			view.Parts = append(view.Parts, partView{Text: turn.Output, Rendered: render(turn.Output)})
		}
		views[i] = view
	}
	return views
}

// update replaces the page's turns from the first of these on, or all of them if the page lacks that one.
type update struct {
	Turns []turnView `json:"turns"`
	About about      `json:"about"`
	Error string     `json:"error,omitempty"` // why the archive cannot be read or written
}

// events sends the latest turns, and then the last of them and all later ones whenever they change.
func (c *Chat) events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	var shown []archive.Turn // from the last that has records
	var trouble string
	for first := true; r.Context().Err() == nil; first = false {
		var from int64
		if len(shown) > 0 && shown[0].Records != nil {
			from = shown[0].Records[0].Seq
		}
		turns, err := c.thread.Turns(r.Context(), from, archive.End, turnsPerPage)
		if err == nil && from > 0 && (len(turns) == 0 || turns[0].ID != shown[0].ID) { // it has been forgotten
			turns, err = c.thread.Turns(r.Context(), 0, archive.End, turnsPerPage)
		}
		next := update{About: c.about}
		if err != nil {
			turns = shown
		}
		if err = cmp.Or(err, c.thread.Trouble()); err != nil {
			next.Error = err.Error()
		}
		if first || next.Error != trouble || !reflect.DeepEqual(turns, shown) {
			next.Turns = describe(turns)
			fmt.Fprintf(w, "data: %s\n\n", textutil.JSON(next))
			_ = http.NewResponseController(w).Flush() // it fails only when the browser has gone
		}
		for shown, trouble = turns, next.Error; len(shown) > 1 && shown[1].Records != nil; {
			shown = shown[1:]
		}
		pause := idlePoll
		if slices.ContainsFunc(shown, func(turn archive.Turn) bool { return !turn.State.Finished() }) {
			pause = saveEvery
		}
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
		}
	}
}

func (c *Chat) earlier(r *http.Request) (any, error) {
	before, err := strconv.ParseInt(r.FormValue("before"), 10, 64)
	if err != nil {
		return nil, badRequest{errors.New("before must be a number")}
	}
	turns, err := c.thread.Turns(r.Context(), 0, before, turnsPerPage)
	return describe(turns), err
}

type sentView struct {
	Text    string `json:"text"`
	Records int    `json:"records"`
	Tokens  int    `json:"tokens"`
}

func (c *Chat) view(r *http.Request) (any, error) {
	view, err := c.thread.SentView(r.PathValue("id"))
	return sentView{view.Text, view.Count, conversation.Tokens(len(view.Text))}, err
}

// opened is a summary's halves, or an original.
type opened struct {
	Halves []memory.Part `json:"halves,omitempty"`
	Text   string        `json:"text"`
	Time   int64         `json:"time,omitempty"`
}

func (c *Chat) open(r *http.Request) (any, error) {
	ref, err := conversation.ParseRef(r.PathValue("id"))
	if err != nil {
		return nil, badRequest{err}
	}
	halves, record, err := c.thread.Open(ref)
	return opened{halves, recall.Body(record), record.Time}, err
}

package proxy

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/recall"
)

// How much of a response is looked at. More passes all the same.
const (
	maxEventBytes = 4 << 20 // of one event, of a response that is no stream, or of what the model said
	maxErrorBytes = 64 << 10
)

// watcher reads a response as it passes. It acts on each event before the client has it, and so before the client does.
type watcher struct {
	io.ReadCloser
	proxy *Proxy
	turn  *turn

	line     []byte // that has yet to end
	whole    bool   // the response is one JSON document
	started  bool
	overlong bool
	usage    conversation.Usage
	said     strings.Builder
	call     *call // nil until the model names the recall tool
}

func (p *Proxy) watch(t *turn, body io.ReadCloser) io.ReadCloser {
	if t.hook == engine.StepHook {
		p.calls.forget(t.session)
	}
	return &watcher{ReadCloser: body, proxy: p, turn: t}
}

func (w *watcher) Read(to []byte) (n int, err error) {
	n, err = w.ReadCloser.Read(to)
	defer w.proxy.recovered()
	w.scan(to[:n])
	if err == io.EOF {
		w.endLine()
	}
	return n, err
}

func (w *watcher) scan(data []byte) {
	if first := bytes.TrimSpace(data); !w.started && len(first) > 0 { // some servers send no Content-Type
		w.started, w.whole = true, first[0] == '{'
	}
	for line := range bytes.Lines(data) {
		if w.overlong = w.overlong || len(w.line)+len(line) > maxEventBytes; !w.overlong {
			w.line = append(w.line, line...)
		}
		if !w.whole && line[len(line)-1] == '\n' {
			w.endLine()
		}
	}
}

func (w *watcher) endLine() {
	if data, isEvent := bytes.CutPrefix(w.line, []byte("data:")); !w.overlong && (isEvent || w.whole) {
		w.event(string(data))
	}
	w.line, w.overlong = w.line[:0], false
}

func (w *watcher) event(data string) {
	t := w.turn
	if w.call == nil && strings.Contains(data, recall.ToolName) {
		w.call = w.proxy.calls.open(t.session)
	}
	if w.call != nil {
		w.proxy.calls.add(w.call, data)
	}
	if t.history == nil {
		return
	}
	if path := t.saying; t.hook == engine.StepHook && w.said.Len() < maxEventBytes {
		if w.whole {
			path = t.said
		}
		for _, text := range gjson.Get(data, path).Array() {
			w.said.WriteString(text.Str)
		}
	}
	event := conversation.Event{Session: t.session, Refusal: wire.Refusal(data)}
	if t.ReadUsage(data, &w.usage) && t.hook == engine.StepHook {
		event.Usage = new(w.usage)
	}
	if event.Usage != nil || event.Refusal != "" {
		w.report(func() { w.proxy.keeper.Event(event) })
	}
}

// report gives up on a keeper that has once kept the response waiting.
func (w *watcher) report(work func()) {
	if ok, _ := w.proxy.patiently(work); !ok {
		w.turn = &turn{sender: w.turn.sender}
	}
}

func (w *watcher) Close() error {
	if t, said := w.turn, w.said.String(); t.history != nil && said != "" {
		w.report(func() { w.proxy.keeper.Replied(t.session, t.history.exchange.Revision, said) })
	}
	return w.ReadCloser.Close()
}

// refusalIn gives the error that a response holds. The body can still be read.
func refusalIn(response *http.Response) string {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the next read fails too
	response.Body = readCloser{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return wire.Refusal(string(start))
}

type readCloser struct {
	io.Reader
	io.Closer
}

// unpack is for a server that compresses although it was asked not to.
func unpack(response *http.Response) error {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return nil
	}
	plain, err := gzip.NewReader(response.Body)
	if err != nil {
		response.Body.Close()
		return err
	}
	response.Body, response.ContentLength = readCloser{plain, response.Body}, -1
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	return nil
}

// Package gemini reads Gemini CLI's session files. Older releases rewrite one JSON document. Newer ones append to a log, in
// which a message is written again each time that it changes.
package gemini

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/transcript"
)

// Members are the members of a document that its readers need.
var Members = []string{"sessionId", "projectHash", "startTime", "summary", "kind", "directories"}

// IsDocument reports whether a document is a whole session.
func IsDocument(head gjson.Result) bool { return isHeader(head) && head.Get("messages").IsArray() }

// IsEntry reports whether a line belongs in a log.
func IsEntry(entry gjson.Result) bool {
	kind := entry.Get("type").Str
	return isHeader(entry) || entry.Get("$set").IsObject() || entry.Get("$patch").IsObject() || (kind == "user" || kind == "gemini") && entry.Get("id").Exists() && entry.Get("content").Exists()
}

func isHeader(entry gjson.Result) bool {
	return entry.Get("sessionId").Str != "" && entry.Get("projectHash").Exists()
}

// ReadDocument reads a session that is one document.
func ReadDocument(file *transcript.File, head gjson.Result, options transcript.Options) ([]*transcript.Transcript, error) {
	r := newReader(file, options)
	r.describe(head)
	r.Partial = true // these releases went on in a new file, with the same id, after a compaction
	file.Elements("messages", r.add)
	return r.finish()
}

// ReadLog reads a session that is a log.
func ReadLog(file *transcript.File, options transcript.Options) ([]*transcript.Transcript, error) {
	r, history := newReader(file, options), newHistory()
	line := 0
	for entry := range file.Lines() {
		if update := entry.Get("$set"); update.IsObject() {
			r.describe(update)
		} else if isHeader(entry) {
			r.describe(entry)
		}
		history.apply(line, entry)
		line++
	}
	wanted := history.places()
	line = 0
	for entry := range file.Lines() {
		for i, message := range messagesIn(entry) {
			if wanted[place{line, i}] {
				r.add(message)
			}
		}
		line++
	}
	return r.finish()
}

// messagesIn gives the message on a line, or the messages of a line that restates them all.
func messagesIn(entry gjson.Result) []gjson.Result {
	if entry.Get("id").Exists() {
		return []gjson.Result{entry}
	}
	if restated := entry.Get("$set.messages"); restated.IsArray() {
		return restated.Array()
	}
	return entry.Get("messages").Array()
}

type reader struct {
	*transcript.Transcript
	file     *transcript.File
	finder   finder
	subagent bool
	started  string
	answered map[string]bool // the calls of the newest step
}

func newReader(file *transcript.File, options transcript.Options) *reader {
	r := &reader{Transcript: transcript.New(transcript.Info{Host: transcript.Gemini}, options), file: file, answered: map[string]bool{}}
	r.Unwrap, r.finder.folders = unwrap, options.Folders
	return r
}

func (r *reader) describe(fields gjson.Result) {
	for name, value := range map[string]*string{"sessionId": &r.Session, "projectHash": &r.finder.hash, "startTime": &r.started, "summary": &r.Title} {
		*value = cmp.Or(strings.Clone(fields.Get(name).Str), *value)
	}
	r.Created = cmp.Or(r.Created, transcript.Time(fields.Get("startTime")))
	r.subagent = r.subagent || fields.Get("kind").Str == "subagent"
	if fields.Get("projectHash").Exists() {
		r.finder.look(r.file.Path)
	}
	for _, dir := range fields.Get("directories").Array() {
		r.finder.try(dir.Str)
	}
}

func (r *reader) finish() ([]*transcript.Transcript, error) {
	r.Directory = r.finder.directory()
	if folder := filepath.Base(filepath.Dir(r.file.Path)); r.subagent && r.Session != "" {
		if strings.HasPrefix(transcript.Stem(r.file.Path), filePrefix) { // the first releases gave it its parent's id
			r.Session, r.Parent = r.Session+":"+r.started, r.Session
		} else if filepath.Base(filepath.Dir(filepath.Dir(r.file.Path))) == chatsFolder {
			r.Parent = folder
		}
	}
	return []*transcript.Transcript{r.Finish()}, r.file.Damage
}

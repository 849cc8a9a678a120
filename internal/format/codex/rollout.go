// Package codex reads Codex's rollouts: the logs of its threads, which hold the items of its Responses requests.
package codex

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/responses"
	"fast-opencode-compaction/internal/format/transcript"
)

var lineTypes = []string{"session_meta", "response_item", "event_msg", "turn_context", "compacted"}

// IsEntry reports whether a line belongs in a rollout.
func IsEntry(entry gjson.Result) bool {
	kind, payload := unpack(entry)
	return slices.Contains(lineTypes, kind) && entry.Get("payload").IsObject() || entry.Get("record_type").Str == "state" ||
		kind == "session_meta" && payload.Get("instructions").Exists()
}

// unpack gives a line's type and payload. The first releases wrote the payload alone.
func unpack(entry gjson.Result) (kind string, payload gjson.Result) {
	switch kind, payload = entry.Get("type").Str, entry.Get("payload"); {
	case payload.Exists():
		return kind, payload
	case kind != "":
		return "response_item", entry
	case entry.Get("id").Exists() && entry.Get("timestamp").Exists():
		return "session_meta", entry
	}
	return "", payload
}

// Reader reads rollouts, and lists each Codex folder once. The zero value is ready.
type Reader struct{ homes map[string]*home }

// Read gives the thread in a file. A fork has the history that it began with; a subagent has only its own.
func (r *Reader) Read(file *transcript.File, options transcript.Options) ([]*transcript.Transcript, error) {
	meta, home := metaOf(file), r.homeOf(file.Path)
	if meta.Get("id").Str == "" {
		return nil, fmt.Errorf("the rollout's first line is missing: %w", cmp.Or(file.Damage, transcript.ErrUnknown))
	}
	t := thread{Transcript: transcript.New(describe(meta), options), meta: meta}
	if options.Skips != nil && options.Skips(t.Info) {
		return []*transcript.Transcript{t.Transcript}, nil
	}
	t.Title, t.Unwrap = cmp.Or(home.titles[t.Session], meta.Get("agent_path").Str), unwrap

	files, whole := home.lineage(file, meta)
	defer func() {
		for _, base := range files[:len(files)-1] {
			base.Close()
		}
	}()
	t.Partial = !whole
	left := t.leftOut(lines(files))
	for number, entry := range lines(files) {
		for len(left) > 0 && left[0].to <= number {
			left = left[1:]
		}
		if len(left) == 0 || number < left[0].from {
			t.add(entry)
		}
	}
	var damage error
	for _, f := range files {
		damage = errors.Join(damage, f.Damage)
	}
	return []*transcript.Transcript{t.Finish()}, damage
}

func metaOf(file *transcript.File) gjson.Result {
	for entry := range file.Lines() {
		if kind, payload := unpack(entry); kind == "session_meta" {
			return payload
		}
	}
	return gjson.Result{}
}

func describe(meta gjson.Result) transcript.Info {
	return transcript.Info{
		Host: transcript.Codex, Session: meta.Get("id").Str, Created: transcript.Time(meta.Get("timestamp")),
		Directory: meta.Get("cwd").Str, Branch: meta.Get("git.branch").Str, Agent: meta.Get("agent_role").Str,
		Remote: meta.Get("git.repository_url").Str, Commit: meta.Get("git.commit_hash").Str,
		Parent: cmp.Or(meta.Get("parent_thread_id").Str, meta.Get("source.subagent.thread_spawn.parent_thread_id").Str, meta.Get("forked_from_id").Str),
	}
}

// stretch is a file's lines up to an ordinal.
type stretch struct {
	*transcript.File
	end int64
}

// lineage gives the files that hold a thread, oldest first: after a fork or a revert, a file only points to the lines that
// it goes on from. It reports whether all of them could be opened.
func (h *home) lineage(file *transcript.File, meta gjson.Result) (files []stretch, whole bool) {
	files = []stretch{{file, math.MaxInt64}}
	for base := meta.Get("history_base"); base.IsObject(); base = metaOf(file).Get("history_base") {
		path, end := h.files[cmp.Or(base.Get("rollout_id").Str, base.Get("thread_id").Str)], base.Get("end_ordinal_exclusive").Int()
		if path == "" || end >= files[0].end { // which also ends a cycle
			return files, false
		}
		var err error
		if file, err = transcript.Open(path); err != nil {
			return files, false
		}
		files = slices.Insert(files, 0, stretch{file, end})
	}
	return files, true
}

func lines(files []stretch) iter.Seq2[int, gjson.Result] {
	return func(yield func(int, gjson.Result) bool) {
		number := 0
		for _, file := range files {
			for entry := range file.Lines() {
				if file.end < math.MaxInt64 && entry.Get("ordinal").Int() >= file.end {
					break
				} else if !yield(number, entry) {
					return
				}
				number++
			}
		}
	}
}

type thread struct {
	*transcript.Transcript
	meta gjson.Result
}

// span is a range of lines.
type span struct{ from, to int }

// leftOut gives, in order, the lines that are no part of the thread: turns that were rolled back, the model's answer to the
// request for a summary, and what a subagent inherited.
func (t *thread) leftOut(all iter.Seq2[int, gjson.Result]) (spans []span) {
	leave := func(from, to int) {
		for len(spans) > 0 && spans[len(spans)-1].from >= from {
			spans = spans[:len(spans)-1]
		}
		spans = append(spans, span{from, to})
	}
	var (
		turns     []int // the lines of the prompts
		reply     gjson.Result
		replyAt   int
		firstOwn  = t.meta.Get("subagent_history_start_ordinal")
		inherited = t.meta.Get("source.subagent").Exists() && t.meta.Get("forked_from_id").Exists() || firstOwn.Exists()
	)
	for number, entry := range all {
		kind, payload := unpack(entry)
		// Without ordinals, its own part begins at the first turn that is younger than it. Both ids start with the time.
		if inherited && (firstOwn.Exists() && entry.Get("ordinal").Int() >= firstOwn.Int() || !firstOwn.Exists() && payload.Get("turn_id").Str > t.Session) {
			leave(0, number)
			inherited = false
		}
		switch item := payload.Get("type").Str; {
		case kind == "response_item" && entry.Get("metadata.compaction_output").Bool():
			leave(number, number+1)
		case kind == "response_item" && item == "message" && payload.Get("role").Str == "user":
			if !(responses.Format{}).Decode(payload.Raw).Synthetic {
				turns = append(turns, number)
			}
		case kind == "response_item":
			reply, replyAt = payload, number
		case kind == "compacted":
			if text := reply.Get("content.0.text").Str; text != "" && strings.HasSuffix(payload.Get("message").Str, text) {
				leave(replyAt, replyAt+1)
			}
		case item == "thread_rolled_back":
			if n := int(min(payload.Get("num_turns").Int(), int64(len(turns)))); n > 0 {
				leave(turns[len(turns)-n], number)
				turns = turns[:len(turns)-n]
			}
		}
	}
	return spans
}

func (t *thread) add(entry gjson.Result) {
	switch kind, payload := unpack(entry); kind {
	case "turn_context":
		t.Model = cmp.Or(strings.Clone(payload.Get("model").Str), t.Model)
	case "compacted": // the history that it carries repeats earlier lines
		t.Add(transcript.Compaction)
	case "event_msg":
		if payload.Get("type").Str == "thread_name_updated" && payload.Get("thread_id").Str == t.Session {
			t.Title = strings.Clone(payload.Get("thread_name").Str)
		}
	case "response_item":
		message := responses.Format{}.Decode(payload.Raw)
		if message.Time = transcript.Time(entry.Get("timestamp")); message.Role == conversation.User {
			t.markUser(message)
		}
		t.Add(message)
	}
}

var workingDirectory = regexp.MustCompile(`(?:<cwd>|Current working directory: )([^<\n]+)`)

// markUser leaves the message as it is, so that its records are those which the proxy stores.
func (t *thread) markUser(message conversation.Message) {
	// A model's messages to a subagent come in the user's role, except in the second version of Codex's subagents.
	delegated := t.meta.Get("source.subagent").Exists() &&
		!(t.meta.Get("source.subagent.thread_spawn").Exists() && t.meta.Get("multi_agent_version").Str == "v2")
	for _, part := range message.Parts {
		switch context := responses.IsContext(part.Text); {
		case context && strings.HasPrefix(part.Text, "<user_shell_command>"):
			t.Mark(message.ID, part.Text, transcript.Command)
		case context, delegated, imageTag.MatchString(part.Text):
			t.Mark(message.ID, part.Text, transcript.Injected)
		}
		if t.Directory == "" && strings.HasPrefix(part.Text, "<environment_context>") {
			if found := workingDirectory.FindStringSubmatch(part.Text); found != nil {
				t.Directory = strings.Clone(found[1])
			}
		}
	}
}

var (
	imageTag = regexp.MustCompile(`^(?:<image(?: name=[^>]*)?>|</image>)$`)
	// editorContext is what the IDE extension and the app put before a prompt.
	editorContext = regexp.MustCompile(`(?s)^\s*(?:# .*?\n)?## My request(?: for Codex)?:\s*`)
)

func unwrap(text string) string { return text[len(editorContext.FindString(text)):] }

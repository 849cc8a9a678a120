// Package claudecode reads Claude Code's session files.
package claudecode

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
)

// Home gives Claude Code's own folder, or "" for a user who has no home folder.
func Home() string { return transcript.Home("CLAUDE_CONFIG_DIR", ".claude") }

// StateFile gives the file with the user's MCP servers and trusted projects. By default it lies beside Home, not in it.
func StateFile() string {
	return filepath.Join(transcript.Home("CLAUDE_CONFIG_DIR", ""), ".claude.json")
}

// Folders lists the folders that hold the user's sessions.
func Folders() []string {
	if Home() == "" {
		return nil
	}
	return []string{filepath.Join(Home(), "projects")}
}

// IsEntry reports whether a line belongs in a session file.
func IsEntry(entry gjson.Result) bool {
	kind := entry.Get("type").Str
	return kind != "" && entry.Get("sessionId").Str != "" || kind == "summary" && entry.Get("leafUuid").Exists() || kind == "file-history-snapshot"
}

// thread is a chain of lines: a conversation of the user's, or a subagent's.
type thread struct {
	*transcript.Transcript
	agent    string
	sessions []session // that its lines name, in order
	command  string    // the id of the newest slash command
}

type session struct {
	id, directory, branch string
	lines                 int
}

type reader struct {
	file    *transcript.File
	options transcript.Options

	threads            []*thread
	main               *thread // the user's newest
	byEntry            map[conversation.Ref]*thread
	bySession, byAgent map[string]*thread
	titles             []gjson.Result
	queue              queue
}

// Read gives the conversations in a file, each subagent's apart.
func Read(file *transcript.File, options transcript.Options) ([]*transcript.Transcript, error) {
	r := reader{file: file, options: options, byEntry: map[conversation.Ref]*thread{}, bySession: map[string]*thread{}, byAgent: map[string]*thread{}}
	asked := options.Skips == nil
	for entry := range file.Lines() {
		if !asked {
			if own, known := describe(entry, file); known && options.Skips(own) {
				return []*transcript.Transcript{transcript.New(own, options)}, nil
			} else if known {
				asked = true
			}
		}
		switch kind := entry.Get("type").Str; kind {
		case "summary", "ai-title", "custom-title":
			r.titles = append(r.titles, entry)
		case "queue-operation":
			r.queue.apply(entry)
		default:
			r.add(kind, entry)
		}
	}
	r.addQueued(true)

	var found []*transcript.Transcript
	for _, t := range r.threads {
		t.name(transcript.Stem(file.Path))
		found = append(found, t.Transcript)
	}
	r.setTitles()
	return slices.DeleteFunc(file.Finish(found), func(t *transcript.Transcript) bool { return t.Length == 0 }), file.Damage
}

// describe gives the session that a file is named after, and its directory, if this line has them.
func describe(entry gjson.Result, file *transcript.File) (transcript.Info, bool) {
	own := transcript.Info{Host: transcript.ClaudeCode, Session: transcript.Stem(file.Path), Directory: entry.Get("cwd").Str}
	return own, own.Directory != "" && entry.Get("sessionId").Str == own.Session && entry.Get("uuid").Exists() && !entry.Get("isSidechain").Bool()
}

func (r *reader) add(kind string, entry gjson.Result) {
	id, time := entry.Get("uuid").Str, transcript.Time(entry.Get("timestamp"))
	queued := kind == "attachment" && entry.Get("attachment.type").Str == "queued_command"
	if id == "" && queued { // the first releases that wrote these gave them no id
		id = queuedID(entry, entry.Get("attachment.prompt").String())
	}
	key := conversation.NewRef(id)
	if id == "" || r.byEntry[key] != nil {
		return
	}
	t := r.threadOf(id, entry)
	r.byEntry[key] = t
	switch {
	case kind == "assistant":
		if t == r.main {
			r.addQueued(false)
		}
		t.addStep(id, time, entry.Get("message"))
	case kind == "user" && entry.Get("isCompactSummary").Bool():
		t.Add(transcript.Compaction)
	case kind == "user":
		r.addUser(t, id, time, entry, entry.Get("message.content"))
	case queued:
		r.addUser(t, id, time, entry.Get("attachment"), entry.Get("attachment.prompt"))
	case kind == "system" && entry.Get("subtype").Str == "local_command":
		r.addUser(t, id, time, entry, entry.Get("content"))
	}
}

// threadOf follows a line's parent before its session id, since a resumed session goes on from its ancestor's lines.
func (r *reader) threadOf(id string, entry gjson.Result) *thread {
	link, name := entry.Get("parentUuid"), entry.Get("sessionId").Str
	parentID := link.Str
	if parentID == "" { // as at a compaction
		parentID = entry.Get("logicalParentUuid").Str
	}
	t, agent := r.byEntry[conversation.NewRef(parentID)], ""
	if entry.Get("isSidechain").Bool() {
		agent = cmp.Or(entry.Get("agentId").Str, id)
		if t = cmp.Or(r.byAgent[agent], t); t != nil && t.agent == "" {
			t = nil
		}
	} else if t == nil || t.agent != "" {
		if t = r.bySession[name]; t == nil && (parentID != "" || !link.Exists()) {
			t = r.main
		}
	}
	if t == nil {
		t = &thread{Transcript: transcript.New(transcript.Info{Host: transcript.ClaudeCode}, r.options), agent: strings.Clone(agent)}
		if t.Unwrap, r.threads = unwrap, append(r.threads, t); agent != "" {
			r.byAgent[t.agent] = t
		}
	}
	if t.agent == "" {
		r.main = t
	}
	if name != "" {
		s := t.session(name)
		if s.lines++; s.directory == "" {
			s.directory, s.branch = strings.Clone(entry.Get("cwd").Str), strings.Clone(entry.Get("gitBranch").Str)
		}
		if t.agent == "" && r.bySession[name] == nil {
			r.bySession[s.id] = t
		}
	}
	return t
}

func (t *thread) session(id string) *session {
	// Only the newest few are searched, so that a file with an id on each line takes linear time.
	for i := len(t.sessions) - 1; i >= max(0, len(t.sessions)-8); i-- {
		if t.sessions[i].id == id {
			return &t.sessions[i]
		}
	}
	t.sessions = append(t.sessions, session{id: strings.Clone(id)})
	return &t.sessions[len(t.sessions)-1]
}

// name picks the thread's session: the one that the file is named after, or else the last that has more than a stray line.
func (t *thread) name(file string) {
	var own session
	for _, s := range t.sessions {
		if own.id != file && (s.id == file || s.lines > 1 || own.lines < 2) {
			own = s
		}
	}
	t.Session, t.Directory, t.Branch = own.id, own.directory, own.branch
	t.Partial = t.Partial || own.id != file && len(t.sessions) > 1 // the choice may be wrong
	if t.agent != "" && own.id != "" {
		t.Session, t.Parent = own.id+":"+t.agent, own.id
	}
}

// setTitles prefers the title that the user gave. A file can hold the summaries of other sessions.
func (r *reader) setTitles() {
	for _, field := range []string{"summary", "aiTitle", "customTitle"} {
		for _, entry := range r.titles {
			t, title := r.main, entry.Get(field).Str
			if leaf := entry.Get("leafUuid"); leaf.Exists() {
				t = r.byEntry[conversation.NewRef(leaf.Str)]
			} else if name := entry.Get("sessionId").Str; name != "" {
				t = r.bySession[name]
			}
			if t != nil && title != "" && !isEcho(title) {
				t.Title = title
			}
		}
	}
}

// addStep joins the lines of one step. Each block has its own, and results can come between them.
func (t *thread) addStep(uuid string, time int64, data gjson.Result) {
	model := data.Get("model").Str
	if model == "<synthetic>" { // which marks an error of the host's
		return
	}
	if model != "" && model != t.Model {
		t.Model = strings.Clone(model)
	}
	id, parts := cmp.Or(data.Get("id").Str, uuid), readParts(data.Get("content"))
	if step := t.Step(); step != nil && step.ID == id {
		step.Parts = append(step.Parts, parts...)
	} else {
		t.Add(conversation.Message{ID: id, Role: conversation.Assistant, Time: time, Parts: parts})
	}
}

// readParts reads the blocks of a message or of a result, other than results.
func readParts(content gjson.Result) []conversation.Part {
	if content.Type == gjson.String {
		return []conversation.Part{transcript.TextPart(conversation.Text, content.Str)}
	}
	var parts []conversation.Part
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			parts = append(parts, transcript.TextPart(conversation.Text, block.Get("text").Str))
		case "thinking":
			parts = append(parts, transcript.TextPart(conversation.Reasoning, block.Get("thinking").Str))
		case "image", "document":
			mime := block.Get("source.media_type").Str
			uri := cmp.Or(block.Get("source.url").Str, conversation.DataURI(mime, block.Get("source.data").Str))
			parts = append(parts, conversation.Part{Kind: conversation.Media, Files: []conversation.File{{Mime: mime, URI: uri}}})
		case "tool_use":
			parts = append(parts, transcript.CallPart(block.Get("id").Str, block.Get("name").Str, block.Get("input")))
		}
	}
	return parts
}

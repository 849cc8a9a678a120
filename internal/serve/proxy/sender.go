package proxy

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/tool/replay"
)

// SessionHeader names a conversation, for a client that has no header of its own.
const SessionHeader = "X-Session-Id"

// claudeWindow makes the planner's ceiling fall just short of where Claude Code compacts a model with a larger window.
const claudeWindow = 400_000

// sender is what a request's headers say of it.
type sender struct {
	*protocol
	format          wire.API
	host            string
	session, parent string // as the importers name them; "" if the headers do not
	unnamed         bool
	hook            string
	subscription    bool
	labelled        bool // the agent says what kind of request it is
	main            bool // Claude Code says that it is a step of the user's own conversation
	recalls         bool // its body offers the recall tool
}

var plainID = regexp.MustCompile(`^[\w.@-]{1,128}$`) // a colon could name a project's notes

// idIn gives a header's value, or its hash if that is not fit to be a session's name.
func idIn(header http.Header, name string) string {
	value := header.Get(name)
	if value == "" || plainID.MatchString(value) {
		return value
	}
	return conversation.NewRef(value).String()
}

func senderOf(header http.Header, api *protocol, hook string) sender {
	id := func(name string) string { return idIn(header, name) }
	s := sender{protocol: api, format: api.API, host: Host}
	var kind string
	switch {
	case id("X-Claude-Code-Session-Id") != "" && api.provider == "anthropic":
		s.host, s.session, kind = transcript.ClaudeCode, id("X-Claude-Code-Session-Id"), header.Get("X-Claude-Code-Request-Class")
		if agent := id("X-Claude-Code-Agent-Id"); agent != "" {
			s.session, s.parent = s.session+":"+agent, s.session
		}
		s.format, s.main = claudecode.Format{Subagent: s.parent != ""}, kind == "main" && hook == ""
	case id("Thread-Id") != "":
		s.host, s.session, s.parent = transcript.Codex, id("Thread-Id"), id("X-Codex-Parent-Thread-Id")
		kind = gjson.Get(header.Get("X-Codex-Turn-Metadata"), "request_kind").Str
	case id(SessionHeader) != "":
		s.session = Host + "-" + id(SessionHeader)
	}
	s.unnamed, s.labelled = s.session == "", kind != ""
	s.hook = cmp.Or(hook, hooks[kind], engine.StepHook)
	s.subscription = header.Get("Chatgpt-Account-Id") != "" || strings.Contains(header.Get("Anthropic-Beta"), "oauth-")
	return s
}

// hooks has the agents' kinds of request that are no step.
var hooks = map[string]string{"compaction": engine.CompactionHook, "auxiliary": engine.GenerateHook, "prewarm": engine.GenerateHook}

// modelOf gives what is listed for a model, since a request names no prices and no window. A subscription pays no prices.
func (s sender) modelOf(id string, window int) prune.Model {
	model := replay.ModelOf(id, prune.Model{Window: window})
	if window == 0 && s.host == transcript.ClaudeCode {
		model.Window = min(model.Window, claudeWindow)
	}
	if s.subscription {
		model.Prices = prune.Prices{}
	}
	return model
}

// decode reads the last of a request's messages, or all.
func (s sender) decode(raw []string) []message {
	messages := conversation.DecodeAll(s.format, raw)
	if end := len(messages) - 1; s.hook == engine.CompactionHook && end >= 0 && messages[end].IsPrompt() { // it asks for the summary
		messages[end].Synthetic = true
	}
	return messages
}

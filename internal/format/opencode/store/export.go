package store

import (
	"cmp"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/format/transcript"
)

// IsExport reports whether a document is what `opencode session export` prints, or `opencode export` in 1.x.
func IsExport(head gjson.Result) bool {
	return head.Get("messages").IsArray() && head.Get("info.id").Str != ""
}

// ReadExport reads such a document.
func ReadExport(file *transcript.File, head gjson.Result, options transcript.Options) ([]*transcript.Transcript, error) {
	t := transcript.New(describeSession(head.Get("info")), options)
	file.Elements("messages", func(message gjson.Result) {
		if info := message.Get("info"); info.Exists() {
			addV1(t, info.Get("id").Str, info, message.Get("parts").Array())
		} else {
			addV2(t, message.Get("id").Str, message.Get("type").Str, message)
		}
	})
	return []*transcript.Transcript{t.Finish()}, file.Damage
}

// IsRecording reports whether a document is {messages}, in the shape of OpenCode's context event.
func IsRecording(head gjson.Result) bool {
	return head.Get("messages").IsArray() && head.Get("messages.0.content").IsArray() && head.Get("messages.0.role").Exists()
}

// ReadRecording reads such a document.
func ReadRecording(file *transcript.File, head gjson.Result, options transcript.Options) ([]*transcript.Transcript, error) {
	decode := func(message gjson.Result) conversation.Message {
		return opencode.Host{}.Decode(message.Get("@ugly").Raw)
	}
	model := transcript.ModelName(head.Get("model.providerID").Str, head.Get("model.id").Str)
	t := transcript.New(transcript.Info{
		Session: head.Get("sessionID").Str, Host: transcript.OpenCode, Agent: head.Get("agent").Str, Model: cmp.Or(model, head.Get("source.model").Str),
	}, options)
	if t.Session == "" { // with an id, the host has a better title
		t.Title = transcript.Stem(file.Path)
		t.Session = t.Title + "-" + conversation.New(decode(head.Get("messages.0"))).Messages[0].Key.String()
	}
	file.Elements("messages", func(message gjson.Result) { t.Add(decode(message)) })
	return []*transcript.Transcript{t.Finish()}, file.Damage
}

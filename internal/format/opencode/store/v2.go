package store

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/textutil"
)

// describeSession reads a session's JSON, of either version.
func describeSession(info gjson.Result) transcript.Info {
	return transcript.Info{
		Session: info.Get("id").Str, Host: transcript.OpenCode, Title: info.Get("title").Str,
		Directory: cmp.Or(info.Get("location.directory").Str, info.Get("directory").Str),
		ProjectID: info.Get("projectID").Str,
		Parent:    cmp.Or(info.Get("parentID").Str, info.Get("fork.sessionID").Str),
		Created:   info.Get("time.created").Int(), Used: info.Get("time.updated").Int(),
	}
}

// addV2 turns a stored message into what the host sends for it. A record's id comes from its index among its message's parts,
// so the parts must be the host's, in the host's order.
func addV2(t *transcript.Transcript, id, kind string, data gjson.Result) {
	time, text := data.Get("time.created").Int(), data.Get("text").Str
	switch kind {
	case "assistant":
		addV2Step(t, id, time, data)
	case "user":
		addV2Prompt(t, id, time, data)
	case "compaction":
		t.Add(transcript.Compaction)
	case "system":
		t.Add(conversation.Message{Role: conversation.System, Time: time, Parts: []conversation.Part{transcript.TextPart(conversation.Text, text)}})
	case "location-switched":
		text = "The working directory has been changed to " + data.Get("location.directory").Str + "."
		fallthrough
	case "synthetic", "skill":
		t.Mark(id, text, transcript.Injected)
		addV2User(t, id, time, transcript.TextPart(conversation.Text, text))
	case "shell":
		if !data.Get("metadata.background").Bool() {
			text = "The following shell command was executed by the user:\n\nCommand:\n" + data.Get("command").Str + "\n\nOutput:\n" + data.Get("output.output").Str
			t.Mark(id, text, transcript.Command)
			addV2User(t, id, time, transcript.TextPart(conversation.Text, text))
		}
	}
}

// addV2User lets the request's decoder say what kind of message it is, since the kind is part of a record's id.
func addV2User(t *transcript.Transcript, id string, time int64, parts ...conversation.Part) {
	message := opencode.Host{}.Decode(`{"role":"user","content":[{"type":"text","text":` + string(textutil.JSON(parts[0].Text)) + `}]}`)
	message.ID, message.Time, message.Parts = id, time, parts
	t.Add(message)
}

func addV2Prompt(t *transcript.Transcript, id string, time int64, data gjson.Result) {
	var parts []conversation.Part
	inject := func(text string) {
		t.Mark(id, text, transcript.Injected)
		parts = append(parts, transcript.TextPart(conversation.Text, text))
	}
	for _, text := range data.Get("skills.#.text").Array() {
		inject(text.Str)
	}
	if text := data.Get("text").Str; text != "" {
		parts = append(parts, transcript.TextPart(conversation.Text, text))
	}
	for _, file := range data.Get("files").Array() {
		mime, name, uri := file.Get("mime").Str, file.Get("name").Str, file.Get("source.uri").Str
		switch mime {
		case "text/plain":
			inject(attachedText("file", cmp.Or(name, uri, "inline attachment"), file))
		case "application/x-directory":
			inject(attachedText("directory", cmp.Or(localPath(uri), name, uri, "directory"), file))
		case "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf":
			if path := localPath(uri); path != "" {
				inject("Attached file: " + path)
			}
			content := cmp.Or(file.Get("uri").Str, conversation.DataURI(mime, file.Get("data").Str))
			parts = append(parts, conversation.Part{Kind: conversation.Media, Files: []conversation.File{{Mime: mime, Name: name, URI: content}}})
		}
	}
	if len(parts) > 0 {
		addV2User(t, id, time, parts...)
	}
}

func attachedText(what, name string, file gjson.Result) string {
	text := "\n\nAttached " + what + ": " + name
	if description := file.Get("description"); description.Exists() {
		text += "\nDescription: " + description.Str
	}
	content, _ := base64.StdEncoding.DecodeString(file.Get("data").Str) // as much as can be read
	return text + "\n\n" + strings.ToValidUTF8(string(content), "\ufffd")
}

func localPath(uri string) string {
	if parsed, err := url.Parse(uri); err == nil && parsed.Scheme == "file" {
		return filepath.FromSlash(parsed.Path)
	}
	return ""
}

func addV2Step(t *transcript.Transcript, id string, time int64, data gjson.Result) {
	t.Agent = cmp.Or(data.Get("agent").Str, t.Agent)
	t.Model = cmp.Or(transcript.ModelName(data.Get("model.providerID").Str, data.Get("model.id").Str), t.Model)
	step := conversation.Message{ID: id, Role: conversation.Assistant, Time: time}
	var results []conversation.Message
	for _, item := range data.Get("content").Array() {
		switch item.Get("type").Str {
		case "text":
			step.Parts = append(step.Parts, transcript.TextPart(conversation.Text, item.Get("text").Str))
		case "reasoning":
			step.Parts = append(step.Parts, transcript.TextPart(conversation.Reasoning, item.Get("text").Str))
		case "tool":
			state := item.Get("state")
			status := state.Get("status").Str
			if status != "completed" && status != "error" {
				continue
			}
			call := transcript.CallPart(item.Get("id").Str, item.Get("name").Str, state.Get("input"))
			result := conversation.Part{Kind: conversation.ToolResult, CallID: call.CallID, Tool: call.Tool, Failed: status == "error"}
			if result.Failed {
				result.Text = state.Get("error.message").Str
			}
			opencode.ReadContent(&result, state.Get("content"))
			if item.Get("executed").Bool() { // by the provider
				call.Kind, result.Kind = conversation.Opaque, conversation.Opaque
				step.Parts = append(step.Parts, call, result)
			} else {
				step.Parts = append(step.Parts, call)
				results = append(results, transcript.ResultMessage(result, cmp.Or(item.Get("time.completed").Int(), time)))
			}
		}
	}
	t.Add(step)
	t.Add(results...)
}

package gemini

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/textutil"
)

// referenced comes between a prompt and the files that it named with @.
const referenced = "--- Content from referenced files ---"

var (
	// hostText is the start of what Gemini CLI writes in the user's role.
	hostText = regexp.MustCompile(`^\s*(?:<(?:session|hook)_context>|This is the Gemini CLI\. |System: (?:Potential loop|Please continue)|Please continue\.$|` +
		`Here is (?:a summary of changes in )?the user's editor context)`)
	command = regexp.MustCompile("^(?:/[\\w:-]+$|I ran the following shell command:\n```)")
	// hint is what the user typed while the model worked.
	hint = regexp.MustCompile(`(?s)^User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>`)

	// hostReplies are what it writes in the model's.
	hostReplies = []string{"Got it. Thanks for the additional context!", "Got it. Thanks for the context!",
		"[The previous response was interrupted before it completed.]", "Binary content received. Proceeding with analysis."}
)

func unwrap(text string) string {
	if typed := hint.FindStringSubmatch(text); typed != nil {
		return typed[1]
	}
	if typed, _, found := strings.Cut(text, "\n"+referenced); found {
		return strings.TrimSpace(typed)
	}
	return text
}

func isSummary(text string) bool {
	text = strings.TrimSpace(text)
	return strings.Contains(text, "<state_snapshot>") && strings.HasSuffix(strings.TrimRight(text, "`\n"), "</state_snapshot>")
}

// textOf takes a part, which may be a bare string.
func textOf(part gjson.Result) string { return cmp.Or(part.Str, part.Get("text").Str) }

func firstText(message gjson.Result) string {
	for _, part := range message.Get("content").Array() {
		return textOf(part)
	}
	return ""
}

// add leaves out the notices that only the terminal showed.
func (r *reader) add(fields gjson.Result) {
	message := conversation.Message{ID: fields.Get("id").Str, Time: transcript.Time(fields.Get("timestamp"))}
	switch kind, model := fields.Get("type").Str, fields.Get("model").Str; {
	case kind == "user" && isSummary(firstText(fields)):
		r.Add(transcript.Compaction)
	case kind == "user":
		r.addUser(message, fields)
	case kind == "gemini" && (model != "" || !slices.Contains(hostReplies, firstText(fields))):
		r.Model = cmp.Or(strings.Clone(model), r.Model)
		r.addStep(message, fields)
	}
}

func (r *reader) addUser(message conversation.Message, fields gjson.Result) {
	var typed string // only there if it differs from what the model was sent
	for _, part := range fields.Get("displayContent").Array() {
		typed += textOf(part)
	}
	if typed != "" {
		message.Parts = append(message.Parts, transcript.TextPart(conversation.Text, typed))
	}
	own, added, hasResults := typed != "", typed != "", false
	for _, part := range fields.Get("content").Array() {
		text := textOf(part)
		if response := part.Get("functionResponse"); response.Exists() {
			r.addResult(response.Get("id").Str, part, false, message.Time)
			hasResults = true
			continue
		} else if file, ok := fileOf(part); ok && !hasResults {
			message.Parts = append(message.Parts, conversation.Part{Kind: conversation.Media, Files: []conversation.File{file}})
		}
		if text == "" || text == typed {
			continue
		}
		message.Parts = append(message.Parts, transcript.TextPart(conversation.Text, text))
		switch added = added || strings.HasPrefix(strings.TrimSpace(text), referenced); {
		case added, hostText.MatchString(text), hasResults && !hint.MatchString(text):
			r.Mark(message.ID, text, transcript.Injected)
		case r.subagent, command.MatchString(text):
			if r.Mark(message.ID, text, transcript.Command); r.subagent && r.Title == "" {
				r.Title = textutil.Line(text, 80)
			}
		default:
			own = true
		}
	}
	if message.Synthetic = !own && message.Holds(conversation.Text); len(message.Parts) > 0 {
		r.Add(message)
	}
}

func (r *reader) addStep(message conversation.Message, fields gjson.Result) {
	message.Role = conversation.Assistant
	var thoughts []string
	for _, thought := range fields.Get("thoughts").Array() {
		thoughts = append(thoughts, strings.TrimSpace(thought.Get("subject").Str+"\n"+thought.Get("description").Str))
	}
	if len(thoughts) > 0 {
		message.Parts = append(message.Parts, transcript.TextPart(conversation.Reasoning, strings.Join(thoughts, "\n\n")))
	}
	// Once the host has restated a message, its content repeats the thoughts and the calls.
	calls := fields.Get("toolCalls").Array()
	listed := len(calls) > 0
	for _, part := range fields.Get("content").Array() {
		switch call, text := part.Get("functionCall"), textOf(part); {
		case call.Exists() && !listed:
			calls = append(calls, call)
		case text == "":
		case !part.Get("thought").Bool():
			message.Parts = append(message.Parts, transcript.TextPart(conversation.Text, text))
		case len(thoughts) == 0:
			message.Parts = append(message.Parts, transcript.TextPart(conversation.Reasoning, text))
		}
	}
	clear(r.answered)
	for _, call := range calls {
		message.Parts = append(message.Parts, transcript.CallPart(call.Get("id").Str, call.Get("name").Str, call.Get("args")))
		r.answered[call.Get("id").Str] = false
		for _, path := range []string{"args.file_path", "args.absolute_path", "args.path", "args.dir_path", "resultDisplay.filePath"} {
			r.finder.try(call.Get(path).Str)
		}
	}
	r.Add(message)
	for _, call := range calls {
		if result := call.Get("result"); result.Type != gjson.Null {
			r.addResult(call.Get("id").Str, result, call.Get("status").Str != "success", transcript.Time(call.Get("timestamp")))
		}
	}
}

// addResult takes a result once, though the next message repeats it. The parts may hold the results of the step's other calls too.
func (r *reader) addResult(id string, parts gjson.Result, failed bool, time int64) {
	if answered, asked := r.answered[id]; answered || !asked {
		return
	}
	r.answered[id] = true
	result := conversation.Part{Kind: conversation.ToolResult, CallID: id, Failed: failed}
	var texts []string
	for _, part := range parts.Array() {
		response, others := part.Get("functionResponse.response"), part.Get("functionResponse.parts").Array()
		if owner := part.Get("functionResponse.id").Str; owner != "" && owner != id {
			continue
		}
		result.Failed = result.Failed || response.Get("error").Exists()
		if text := textOf(part); response.Exists() {
			texts = append(texts, response.Get("[output,error,@ugly].0").String())
		} else if text != "" {
			texts = append(texts, text)
		}
		for _, other := range append(others, part) {
			if file, ok := fileOf(other); ok {
				result.Files = append(result.Files, file)
			}
		}
	}
	result.Text = strings.Join(texts, "\n")
	r.Add(transcript.ResultMessage(result, time))
}

func fileOf(part gjson.Result) (conversation.File, bool) {
	if data := part.Get("inlineData"); data.IsObject() {
		mime := data.Get("mimeType").Str
		return conversation.File{Mime: mime, URI: conversation.DataURI(mime, data.Get("data").Str)}, true
	}
	file := conversation.File{Mime: part.Get("fileData.mimeType").Str, URI: part.Get("fileData.fileUri").Str}
	return file, file.URI != ""
}

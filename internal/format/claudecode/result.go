package claudecode

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/textutil"
)

// ResultsFolder is where Claude Code saves a large result, in the folder named after its session.
const ResultsFolder = "tool-results"

var (
	// savedAt finds the session and the file in the first lines of a preview.
	savedAt = regexp.MustCompile(`^(?:<persisted-output>\s*|Error: result \()[^\n]*saved to[^\n]*?([^/\\\s]*)[/\\]?` + ResultsFolder + `[/\\]([^/\\\s]*[^/\\\s.])`)
	// refusal is the start of the result of a call that the user turned down with a reason.
	refusal = regexp.MustCompile(`^(?:The user doesn't want to|Permission for this tool use was denied)[^\n]* (?:the user said|reason for the rejection):\s*`)
)

// addResults adds the results among a line's blocks. It gives what the user typed into them.
func (r *reader) addResults(t *thread, time int64, entry, content gjson.Result) (typed []conversation.Part) {
	words := []string{entry.Get("userFeedback").Str}
	for _, block := range content.Array() {
		if block.Get("type").Str != "tool_result" {
			continue
		}
		result := conversation.Part{Kind: conversation.ToolResult, CallID: block.Get("tool_use_id").Str, Failed: block.Get("is_error").Bool()}
		var texts []string
		for _, part := range readParts(block.Get("content")) {
			if result.Files = append(result.Files, part.Files...); part.Kind == conversation.Text {
				texts = append(texts, part.Text)
			}
		}
		result.Text = strings.Join(texts, "\n")
		start := textutil.Head(result.Text, 4096)
		if said := refusal.FindString(start); result.Failed && said != "" {
			words[0] = cmp.Or(words[0], unwrap(result.Text[len(said):]))
		}
		if saved := savedAt.FindStringSubmatch(start); saved != nil && r.options.WholeResults {
			whole := cmp.Or(r.readSaved(saved[1], saved[2]), r.readSaved(entry.Get("sessionId").Str, saved[2]))
			result.Text, t.Partial = cmp.Or(whole, result.Text), t.Partial || whole == ""
		}
		t.Add(transcript.ResultMessage(result, time))
	}
	for _, text := range append(words, ownAnswers(entry.Get("toolUseResult"))...) {
		if text != "" {
			typed = append(typed, transcript.TextPart(conversation.Text, text))
		}
	}
	return typed
}

// ownAnswers gives what the user wrote in reply to the model's questions, and not the options that they chose.
func ownAnswers(outcome gjson.Result) (answers []string) {
	if !outcome.IsObject() || !outcome.Get("questions").IsArray() {
		return nil
	}
	var labels []string
	for _, label := range outcome.Get("questions.#.options.#.label|@flatten").Array() {
		labels = append(labels, label.Str)
	}
	for _, answer := range outcome.Get("answers.@values").Array() {
		chosen := func(text string) bool { return slices.Contains(labels, text) }
		if !chosen(answer.Str) {
			answers = append(answers, strings.Join(slices.DeleteFunc(strings.Split(answer.Str, ", "), chosen), ", "))
		}
	}
	for _, note := range outcome.Get("annotations.@values.#.notes").Array() {
		answers = append(answers, note.Str)
	}
	return answers
}

// readSaved gives a saved result, or "". It looks only beside the transcript: the folder may have been moved, and a transcript
// must not be able to name any other file on the machine.
func (r *reader) readSaved(session, name string) string {
	dir := filepath.Dir(r.file.Path)
	if at := strings.LastIndex(filepath.ToSlash(dir)+"/", "/subagents/"); at >= 0 {
		dir = filepath.Join(dir[:at], "..")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	path := filepath.Join(session, ResultsFolder, name)
	info, err := root.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > transcript.MaxFileBytes {
		return ""
	}
	file, err := root.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(info.Size()))
	if _, err := io.Copy(&text, file); err != nil {
		return ""
	}
	return strings.ToValidUTF8(text.String(), "\ufffd")
}

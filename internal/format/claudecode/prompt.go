package claudecode

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/textutil"
)

// hostTags name the blocks that Claude Code writes in the user's role.
const hostTags = `system-reminder|local-command-[a-z]+|bash-(?:stdout|stderr|exit-code)|task-notification|ide_[a-z_]+|` +
	`(?:teammate|cross-session)-message|(?:user-prompt-submit|session-start)-hook`

var (
	hostOpen    = regexp.MustCompile(`^<(` + hostTags + `)(?: [^<>\n]*)?>`)
	hostClose   = regexp.MustCompile(`^</(` + hostTags + `)>$`)
	interrupted = regexp.MustCompile(`^\[Request interrupted by user[^\]\n]*\]`)
	pasteTag    = regexp.MustCompile(`(?m)^</?pasted_content id="[^"\n]*">(?:\n|$)`)
)

// unwrap takes the host's blocks off both ends of a text. One in the middle of it, or with no end, is the user's own quotation.
func unwrap(text string) string {
	rest := strings.TrimSpace(text)
	whole := len(rest)
	for _, cut := range []func(string) string{cutFirst, cutLast} {
		for before := 0; len(rest) != before; {
			before, rest = len(rest), strings.TrimSpace(cut(rest))
		}
	}
	if strings.Contains(rest, "<pasted_content ") {
		rest = strings.TrimSpace(pasteTag.ReplaceAllString(rest, ""))
	}
	if rest != "" && len(rest) == whole {
		return text
	}
	return rest
}

func cutFirst(text string) string {
	if open := hostOpen.FindStringSubmatch(text); open != nil {
		if _, rest, closed := strings.Cut(text, "</"+open[1]+">"); closed {
			return rest
		}
	}
	return text[len(interrupted.FindString(text)):]
}

func cutLast(text string) string {
	if !strings.HasSuffix(text, ">") {
		return text
	}
	if end := hostClose.FindStringSubmatch(text[max(0, strings.LastIndexByte(text, '<')):]); end != nil {
		if at := strings.LastIndex(text, "<"+end[1]); at > 0 && text[at-1] != ' ' { // after a space it is part of a sentence
			return text[:at]
		}
	}
	return text
}

// isEcho reports whether a title was made from a command or a notice. It may have been cut short.
func isEcho(title string) bool {
	return hostOpen.MatchString(title) || strings.HasPrefix(title, "<command-") || strings.HasPrefix(title, "<bash-input>") ||
		strings.HasPrefix(title, "Caveat: The messages below")
}

// readCommand gives a command as it was typed, and whether it is a slash command with words for the model.
func readCommand(text string) (command string, hasWords bool) {
	inner := func(tag string) string {
		_, rest, _ := strings.Cut(text, "<"+tag+">")
		return rest[:max(0, strings.LastIndex(rest, "</"+tag+">"))]
	}
	switch {
	case strings.HasPrefix(text, "<command-") && inner("command-name") != "":
		words := strings.TrimSpace(inner("command-args"))
		return strings.TrimSpace("/" + strings.TrimPrefix(inner("command-name"), "/") + " " + words), words != ""
	case strings.HasPrefix(text, "<bash-input>") && strings.HasSuffix(text, "</bash-input>"):
		return "!" + inner("bash-input"), false
	case strings.HasPrefix(text, "<user-memory-input>") && strings.HasSuffix(text, "</user-memory-input>"):
		return "#" + inner("user-memory-input"), false
	}
	return "", false
}

// addUser adds a line in the user's role. Fields has what the host says of it.
func (r *reader) addUser(t *thread, id string, time int64, fields, content gjson.Result) {
	parts := readParts(content)
	if content.IsArray() {
		parts = append(parts, r.addResults(t, time, fields, content)...)
	}
	if len(parts) == 0 {
		return
	}
	origin, mode := fields.Get("origin.kind").Str, fields.Get("commandMode").Str
	meta := fields.Get("isMeta").Bool()
	machine := origin != "" && origin != "human" || mode == "task-notification" || fields.Get("promptSource").Str == "system"
	// A subagent's task, and a plan that was accepted into a new session, are a model's words.
	task := t.agent != "" && origin != "human" || fields.Get("planContent").Exists()

	message := conversation.Message{ID: id, Role: conversation.User, Time: time, Synthetic: true, Parts: parts}
	for i := range parts {
		part := &parts[i]
		if strings.HasPrefix(part.Text, "<local-command-std") && t.Last() != nil && t.Last().ID == t.command {
			t.Last().Synthetic = true // the host answered the command, so it was no prompt
		}
		typed := unwrap(part.Text)
		command, hasWords := readCommand(typed)
		r.queue.delivered(command + typed)
		switch {
		case meta, typed == "" && strings.HasPrefix(part.Text, "<system-reminder>"):
			t.Mark(id, part.Text, transcript.Injected)
		case machine, typed == "" && part.Kind == conversation.Text:
		case command != "":
			part.Text, t.command = command, id
			t.Mark(id, command, transcript.Command)
			message.Synthetic = message.Synthetic && (!hasWords || fields.Get("type").Str == "system" || fields.Get("rowSource").Str == "local")
		case task:
			if t.Mark(id, part.Text, transcript.Command); t.agent != "" && t.Title == "" {
				t.Title = textutil.Line(typed, 80)
			}
		default:
			message.Synthetic = false
		}
	}
	t.Add(message)
}

// queue follows the prompts that were typed while the model worked. Most get a line of their own once they are sent; older
// releases wrote none for those that were sent in the middle of a turn, and none is written if the session ends first.
type queue []queued

type queued struct {
	entry gjson.Result
	text  string
	sent  bool
}

// maxQueued is far more than anyone queues. It bounds the work for each prompt.
const maxQueued = 256

func (q *queue) apply(entry gjson.Result) {
	text := entry.Get("content").Str
	at := slices.IndexFunc(*q, func(waiting queued) bool { return !waiting.sent && (text == "" || text == waiting.text) })
	switch operation := entry.Get("operation").Str; {
	case operation == "enqueue":
		if len(*q) < maxQueued {
			*q = append(*q, queued{entry: entry, text: text})
		}
	case at < 0:
	case operation == "remove" && !entry.Get("reason").Exists():
		(*q)[at].sent = true
	default: // it gets a line of its own, or the user took it back
		*q = slices.Delete(*q, at, at+1)
	}
}

func (q *queue) delivered(text string) {
	*q = slices.DeleteFunc(*q, func(waiting queued) bool { return waiting.text != "" && strings.Contains(text, waiting.text) })
}

// addQueued adds the queued prompts that have been sent, or all of them.
func (r *reader) addQueued(all bool) {
	waiting := r.queue
	r.queue = nil // so that one is not taken for the delivery of another
	r.queue = slices.DeleteFunc(waiting, func(q queued) bool {
		t := r.bySession[q.entry.Get("sessionId").Str]
		if t == nil || !q.sent && !all {
			return false
		}
		if unwrap(q.text) != "" {
			r.addUser(t, queuedID(q.entry, q.text), transcript.Time(q.entry.Get("timestamp")), q.entry, q.entry.Get("content"))
		}
		return true
	})
}

func queuedID(entry gjson.Result, text string) string {
	return "queued-" + conversation.NewRef(entry.Get("timestamp").Str, text).String()
}

package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/words"
)

const (
	simulated  = "*Simulated reply.* "
	demoWindow = 8192 // small, so that summaries soon appear
	demoPages  = 4    // of a search
	demoPace   = 12 * time.Millisecond
	quoted     = 600 // bytes
)

var (
	asking    = regexp.MustCompile(`(?i)[?？؟]\s*$|^\s*(what|what's|who|when|where|which|why|how|tell me|remind me|do you|did i)\b`)
	viewLine  = regexp.MustCompile(`(?m)^id=(\w+) (?:\[(\d+)\] )?(.*)$`)
	searchHit = regexp.MustCompile(`(?m)^id=(\w+) user, (\S+).*((?:\n  .*)+)`)
	nextPage  = regexp.MustCompile(`offset=(\d+)\]$`)
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>&~#]")
)

// simulate is a model that needs no account. It knows only its request. To a question it quotes the user's earlier
// statement that shares the most of its rarer words, from the view or from what recall finds.
func simulate(ctx context.Context, request string, write func(string)) (message, error) {
	var body struct{ Messages []message }
	if err := json.Unmarshal([]byte(request), &body); err != nil {
		return message{}, err
	}
	step := think(body.Messages[1].Content, body.Messages[2:])
	for piece := range strings.SplitAfterSeq(step.Content, " ") {
		select {
		case <-time.After(demoPace):
			write(piece)
		case <-ctx.Done():
			return message{}, ctx.Err()
		}
	}
	return step, nil
}

// statement is something that the user said.
type statement struct {
	id   string // "" for one inside a summary
	text string
	time string // "" for one in the view
}

func think(prompt string, live []message) message {
	var view string
	if before, after, found := strings.Cut(prompt, "</history-view>\n\n"); found && strings.HasPrefix(prompt, "<history-view>") {
		view, prompt = before, after
	}
	known, records := inView(view)
	if !asking.MatchString(prompt) {
		return say("Stored as record %d. Ask about it whenever you like.", records+1)
	}
	query := recall.Request{Query: textutil.Head(prompt, search.MaxQueryBytes), Scope: recall.ProjectScope}
	if len(live) == 0 {
		return recalling(query, 0)
	}

	var found []statement
	for _, m := range live {
		for _, hit := range searchHit.FindAllStringSubmatch(m.Content, -1) {
			found = append(found, statement{hit[1], hit[3], hit[2]})
		}
	}
	asked, result := live[len(live)-2].Calls[0].Function.Arguments, live[len(live)-1].Content
	if _, original, _ := strings.Cut(result, "\n"); !strings.Contains(asked, `"query"`) {
		return quote("I recalled this from what you said earlier:", original)
	}
	// Of equally good ones the last counts, since it may correct the others.
	slices.SortStableFunc(found, func(a, b statement) int { return strings.Compare(a.time, b.time) })
	best, ok := closest(prompt, append(found, known...))
	more := nextPage.FindStringSubmatch(result)
	switch {
	case ok && best.id != "":
		return recalling(recall.Request{ID: best.id}, len(live))
	case ok:
		return quote("A summary in my view says that you said:", best.text)
	case more != nil && len(live) < 2*demoPages:
		query.Offset, _ = strconv.Atoi(more[1])
		return recalling(query, len(live))
	}
	return say("Neither my view nor a search found anything that you said about that. I only match words; for real answers, start the chat with `--base-url` and `--model`.")
}

func inView(view string) (said []statement, records int) {
	for _, line := range viewLine.FindAllStringSubmatch(view, -1) {
		count, _ := strconv.Atoi(line[2])
		if records += max(1, count); count > 0 {
			line[1] = ""
		}
		for item := range strings.SplitSeq(line[3], " ¦ ") {
			if text, ok := strings.CutPrefix(item, "user: "); ok {
				said = append(said, statement{id: line[1], text: text})
			}
		}
	}
	return said, records
}

// closest weighs each word of the question by how few of the statements have it. Stop words only break ties.
func closest(question string, all []statement) (best statement, ok bool) {
	var said []statement
	for _, s := range all {
		if s.text = strings.TrimSpace(s.text); !asking.MatchString(s.text) {
			if at := slices.IndexFunc(said, func(other statement) bool { return other.text == s.text }); at >= 0 {
				s.id = max(s.id, said[at].id)
				said = slices.Delete(said, at, at+1)
			}
			said = append(said, s)
		}
	}
	scores := make([]float64, len(said))
	for _, word := range stems(question) {
		var holders []int
		for i, s := range said {
			if slices.Contains(stems(s.text), word) {
				holders = append(holders, i)
			}
		}
		for _, i := range holders {
			scores[i] += 1 + 1/float64(len(holders))
		}
	}
	top, wording := 0.0, words.Plain(question)
	for i, score := range scores {
		if score == 0 {
			continue
		}
		for _, word := range words.Plain(said[i].text) {
			if search.IsStopWord(word) && slices.Contains(wording, word) {
				score += 0.01
			}
		}
		if score >= top {
			best, top, ok = said[i], score, true
		}
	}
	return best, ok
}

func stems(text string) (all []string) {
	for _, word := range words.Plain(text) {
		if stem := words.Stem(word); !search.IsStopWord(word) && !slices.Contains(all, stem) {
			all = append(all, stem)
		}
	}
	return all
}

func say(format string, args ...any) message {
	return message{Role: "assistant", Content: simulated + fmt.Sprintf(format, args...)}
}

func quote(lead, text string) message {
	return say("%s\n\n> %s", lead, markup.ReplaceAllString(textutil.Line(text, quoted), `\$0`))
}

func recalling(request recall.Request, step int) message {
	input := map[string]any{"id": request.ID}
	if request.ID == "" {
		if input = (map[string]any{"query": request.Query, "scope": request.Scope}); request.Offset > 0 {
			input["offset"] = request.Offset
		}
	}
	asked := call{ID: "call" + strconv.Itoa(step), Type: "function"}
	asked.Function.Name, asked.Function.Arguments = recall.ToolName, string(textutil.JSON(input))
	return message{Role: "assistant", Calls: []call{asked}}
}

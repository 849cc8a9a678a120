package chat

import (
	"cmp"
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
	sentence = regexp.MustCompile(`(?s).+?(?:[.!?؟]+(?:\s+|$)|[。！？\n]+|$)`)
	// A question may lack its mark, but then it has no other: "When I travel, I take the train." asks nothing.
	asking    = regexp.MustCompile(`(?i)[?？؟][!\s]*$|^\s*(please )?((tell|remind) me (?:wh|how|my|about|of)|(whats?|who|when|where|which|why|how|is|are|was|do|does|did)\b[^.!,:]*$)`)
	viewLine  = regexp.MustCompile(`(?m)^id=(\w+) (?:\[(\d+)\] )?(.*)$`)
	searchHit = regexp.MustCompile(`(?m)^id=(\w+) user, (\S+).*((?:\n  .*)+)`)
	nextPage  = regexp.MustCompile(`offset=(\d+)\]$`)
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>&~#]")
)

// naming are the words that ask for a name, which "My project is Aurora" gives without any of them.
var naming = strings.Fields("name named names call called")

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

	stems  []string
	score  float64
	shared int // words of the question
}

func think(prompt string, live []message) message {
	var view string
	if before, after, found := strings.Cut(prompt, "</history-view>\n\n"); found && strings.HasPrefix(prompt, "<history-view>") {
		view, prompt = before, after
	}
	known, records := inView(view)
	if prompt, _ = split(prompt); prompt == "" {
		return say("Stored as record %d. Ask about it whenever you like.", records+1)
	}
	query := recall.Request{Query: textutil.Head(prompt, search.MaxQueryBytes), Scope: recall.ProjectScope}
	if len(live) == 0 {
		return recalling(query, 0)
	}

	var found []statement
	for _, m := range live {
		for _, hit := range searchHit.FindAllStringSubmatch(m.Content, -1) {
			found = append(found, statement{id: hit[1], text: hit[3], time: hit[2]})
		}
	}
	asked, result := live[len(live)-2].Calls[0].Function.Arguments, live[len(live)-1].Content
	// Of equally good ones the last counts, since it may correct the others.
	slices.SortStableFunc(found, func(a, b statement) int { return strings.Compare(a.time, b.time) })
	best := closest(prompt, append(found, known...))
	more := nextPage.FindStringSubmatch(result)
	switch _, original, _ := strings.Cut(result, "\n"); {
	case len(best) > 0 && !strings.Contains(asked, `"query"`):
		if len(original) <= quoted { // or else the part that matched says more than its start
			best[0].text = original
		}
		return quote("I recalled this from what you said earlier:", best)
	case len(best) > 0 && best[0].id != "":
		return recalling(recall.Request{ID: best[0].id}, len(live))
	case len(best) > 0:
		return quote("A summary in my view says that you said:", best)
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

// split divides a message into its questions and the rest.
func split(text string) (asked, said string) {
	var questions, rest strings.Builder
	for _, s := range sentence.FindAllString(text, -1) {
		if asking.MatchString(s) {
			questions.WriteString(s)
		} else {
			rest.WriteString(s)
		}
	}
	return strings.TrimSpace(questions.String()), strings.TrimSpace(rest.String())
}

// closest weighs each key word of the question by how few of the statements have it; its other words only break ties.
// It gives the best statement and, since either may correct the other, the next if that has the same key words.
func closest(question string, all []statement) []statement {
	var said []statement
	for _, s := range all {
		if _, s.text = split(s.text); s.text == "" {
			continue
		}
		// The view has only the start of a long one.
		start := strings.TrimSuffix(s.text, "…")
		if at := slices.IndexFunc(said, func(other statement) bool {
			return s.id != "" && s.id == other.id || other.text == s.text || start != s.text && strings.HasPrefix(other.text, start)
		}); at >= 0 {
			s.id, s.text = max(s.id, said[at].id), said[at].text
			said = slices.Delete(said, at, at+1)
		}
		s.stems = stems(words.Plain(s.text))
		said = append(said, s)
	}
	wording := words.Plain(question)
	keys := slices.DeleteFunc(slices.Clone(wording), search.IsStopWord)
	if subjects := slices.DeleteFunc(slices.Clone(keys), func(word string) bool { return slices.Contains(naming, word) }); len(subjects) > 0 {
		keys = subjects
	}
	weigh := func(stems []string, add func(s *statement, holders int)) {
		for _, stem := range stems {
			var holders []int
			for i, s := range said {
				if slices.Contains(s.stems, stem) {
					holders = append(holders, i)
				}
			}
			for _, i := range holders {
				add(&said[i], len(holders))
			}
		}
	}
	weigh(stems(keys), func(s *statement, holders int) { s.score += 1 + 1/float64(holders) })
	weigh(stems(wording), func(s *statement, _ int) { s.shared++ })

	said = slices.DeleteFunc(said, func(s statement) bool { return s.score == 0 })
	slices.Reverse(said)
	slices.SortStableFunc(said, func(a, b statement) int { return cmp.Or(cmp.Compare(b.score, a.score), b.shared-a.shared) })
	if len(said) > 1 && said[1].score == said[0].score {
		return said[:2]
	}
	return said[:min(1, len(said))]
}

func stems(plain []string) (all []string) {
	for _, word := range plain {
		all = append(all, words.Stem(word))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func say(format string, args ...any) message {
	return message{Role: "assistant", Content: simulated + fmt.Sprintf(format, args...)}
}

func quote(lead string, said []statement) message {
	var texts []string
	for _, s := range said {
		texts = append(texts, markup.ReplaceAllString(textutil.Line(s.text, quoted), `\$0`))
	}
	return say("%s\n\n> %s", lead, strings.Join(texts, "\n\nYou also said:\n\n> "))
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

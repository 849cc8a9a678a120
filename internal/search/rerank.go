package search

import (
	"math"
	"regexp"
	"slices"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// reranked is how many of the best candidates are weighed again once their text is read.
const reranked = 50

// kindWeight puts what was noted first, then what was said, and what tools gave or the model only thought last.
func kindWeight(kind conversation.RecordKind) float64 {
	switch {
	case kind == conversation.NoteRecord:
		return 1.25
	case slices.Contains(archive.SpeechKinds, kind):
		return 1
	}
	return 0.5
}

var (
	announcement = regexp.MustCompile(`(?i)^\W*((ok(ay)?|now|next|first|good|great|sure)\W+)*(let me|let['’]s|i['’]ll|i will) `)
	firstPerson  = regexp.MustCompile(`(?i)(^|\s)(i|my)[\s'’]`)
	decisions    = []string{"decided", "decision", "agreed", "chose", "settled on", "went with", "go with", "going with"}
)

// callFollows reports whether the record after a row is a tool call.
type callFollows func(archive.Row) (bool, error)

// rerank orders candidates again, by what only their text and their place in a conversation show.
func rerank(next callFollows, q Query, block []*candidate) error {
	const ownWords = 1.2 // "what did I ask for?" is about the user's messages
	aboutUser := firstPerson.MatchString(q.Text)
	for _, c := range block {
		weight, err := textWeight(next, c)
		if err != nil {
			return err
		}
		if c.Score *= weight; aboutUser && c.Kind == conversation.UserRecord {
			c.Score *= ownWords
		}
	}
	// A question and its answer each hold a part of what is sought, so a message gains from the best one near it.
	const nearby, share = 8, 0.2
	gains := make([]float64, len(block))
	for i, c := range block {
		for _, other := range block {
			if other != c && other.Session == c.Session && isMessage(c) && isMessage(other) && max(other.Seq-c.Seq, c.Seq-other.Seq) <= nearby {
				gains[i] = max(gains[i], share*min(other.Score, 2*c.Score))
			}
		}
	}
	for i, c := range block {
		c.Score += gains[i]
	}
	slices.SortFunc(block, byScore)
	return nil
}

// textWeight raises a decision, and lowers filler and a long text, which has words and a passage for any query.
func textWeight(next callFollows, c *candidate) (float64, error) {
	const (
		decided   = 1.15
		filler    = 0.6 // for the shortest remark between two calls
		substance = 400 // bytes from which such a remark counts in full
		long      = 1500
	)
	weight := min(1, math.Pow(long/float64(len(c.Input)+len(c.Text)+1), 0.15))
	if isMessage(c) && slices.ContainsFunc(decisions, func(cue string) bool { return strcase.Contains(textutil.Head(c.Text, long/2), cue) }) {
		return weight * decided, nil
	}
	if c.Kind != conversation.AssistantRecord || len(c.Text) >= substance {
		return weight, nil
	}
	remark, err := next(c.row)
	if remark || announcement.MatchString(c.Text) {
		weight = filler + (1-filler)*float64(len(c.Text))/substance
	}
	return weight, err
}

func isMessage(c *candidate) bool {
	return c.Kind == conversation.UserRecord || c.Kind == conversation.AssistantRecord
}

// Package judge is the built-in judge. It predicts which names and which blocks of lines in old tool traffic the model will
// need, with boosted trees fitted on what models went on to use in recorded conversations (see ./fit).
package judge

import (
	"bytes"
	_ "embed"
	"errors"
	"io"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/prune"
)

// Weights are the two fitted models.
type Weights struct{ Names, Blocks boost.Forest }

// Write stores the weights as weights.bin holds them.
func (w *Weights) Write(file io.Writer) error {
	return errors.Join(w.Names.Write(file), w.Blocks.Write(file))
}

//go:embed weights.bin
var embedded []byte

// embeddedWeights gives the weights that ship with the program.
var embeddedWeights = sync.OnceValue(func() *Weights {
	var w Weights
	reader := bytes.NewReader(embedded)
	for _, forest := range []*boost.Forest{&w.Names, &w.Blocks} {
		if err := forest.Read(reader); err != nil {
			panic("the embedded weights are damaged: " + err.Error())
		}
	}
	return &w
})

// quoteWeight is what a line missing from an edit counts for, beside a missing name.
const quoteWeight = 5

// inWork raises the need of a file that is edited again and again. Few recordings have one, so the trees know little of it.
func inWork(r *row) float64 {
	const editsToDouble, most, lastSteps = 3, 5, 60
	if r[fileEditAge] > lastSteps {
		return 1
	}
	return min(most, 1+float64(r[fileEdits])/editsToDouble)
}

// Judge implements prune.Judge for one conversation.
type Judge struct {
	Weights *Weights // nil for the embedded ones
	history history
}

// New gives a judge with the embedded weights.
func New() *Judge { return &Judge{} }

// Assess implements prune.Judge.
func (j *Judge) Assess(c *conversation.Conversation, start int, candidates []prune.Candidate) []prune.Assessment {
	weights := j.Weights
	if weights == nil {
		weights = embeddedWeights()
	}
	survey := newSurvey(&j.history, c, start, candidates)
	return iter.Map(candidates, func(call *prune.Candidate) prune.Assessment {
		if survey.skimmed(call.Call) {
			return survey.outline(call.Call)
		}
		return weights.assess(survey, *call)
	})
}

func (w *Weights) assess(survey *survey, call prune.Candidate) (a prune.Assessment) {
	survey.eachOf(call, func(it *item) {
		var need float64
		if it.block {
			need = quoteWeight * inWork(it.features) * w.Blocks.Predict(it.features)
		} else {
			need = w.Names.Predict(it.features)
		}
		n := len(a.Passages)
		switch {
		case it.inInput:
			a.Input += need
		case n > 0 && a.Passages[n-1].Span == it.span:
			a.Passages[n-1].Need += need
		default:
			a.Passages = append(a.Passages, prune.Passage{Span: it.span, Need: need})
		}
	})
	return a
}

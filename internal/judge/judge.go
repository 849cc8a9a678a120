// Package judge is the built-in judge. It predicts which names and which blocks of lines in old tool traffic the model will
// need, with boosted trees fitted on what models went on to use in recorded conversations (see internal/tool/fit).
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

// ReadWeights loads what Write stored.
func ReadWeights(file io.Reader) (*Weights, error) {
	var w Weights
	return &w, errors.Join(w.Names.Read(file), w.Blocks.Read(file))
}

//go:embed weights.bin
var embedded []byte

// embeddedWeights gives the weights that ship with the program.
var embeddedWeights = sync.OnceValue(func() *Weights {
	w, err := ReadWeights(bytes.NewReader(embedded))
	if err != nil {
		panic("the embedded weights are damaged: " + err.Error())
	}
	return w
})

const (
	// What a missing block of lines, and a missing name, count for. An edit without its lines fails, while a name can often
	// be guessed. The ratio is where both kinds of mistake are half of batched clearing's.
	blockWeight, nameWeight = 5, 0.37
	// How far a block's need moves towards the mean of its text.
	pooling = 0.7
)

// Judge implements prune.Judge for one conversation.
type Judge struct {
	Weights *Weights // nil for the embedded ones
	history history
}

// New gives a judge with the embedded weights.
func New() *Judge { return &Judge{} }

// Assess implements prune.Judge.
func (j *Judge) Assess(c *conversation.Conversation, scene prune.Scene) []prune.Assessment {
	weights := j.Weights
	if weights == nil {
		weights = embeddedWeights()
	}
	survey := newSurvey(&j.history, c, scene)
	return iter.Map(scene.Candidates, func(call *prune.Candidate) prune.Assessment { return weights.assess(survey, *call) })
}

func (w *Weights) assess(survey *survey, call prune.Candidate) (a prune.Assessment) {
	survey.eachOf(call, func(it *item) {
		passage := prune.Passage{Source: it.source, Span: it.span, Word: it.word}
		if it.block {
			passage.Need = blockWeight * w.Blocks.Predict(it.features)
		} else {
			passage.Need = nameWeight * w.Names.Predict(it.features)
		}
		if n := len(a); n > 0 && a[n-1].Span == it.span && a[n-1].Source == it.source && a[n-1].Word == it.word {
			a[n-1].Need += passage.Need
		} else {
			a = append(a, passage)
		}
	})
	pool(a)
	return a
}

// pool moves each block's need towards the mean of its text. Which file an edit goes to is far easier to tell than where
// in it, and an edit that spans several blocks needs them all.
func pool(a prune.Assessment) {
	var need, size [sources]float64
	for _, p := range a {
		if !p.Word {
			need[p.Source], size[p.Source] = need[p.Source]+p.Need, size[p.Source]+float64(p.Len())
		}
	}
	for i, p := range a {
		if !p.Word {
			a[i].Need += pooling * (need[p.Source]*float64(p.Len())/max(1, size[p.Source]) - p.Need)
		}
	}
}

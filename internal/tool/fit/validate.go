package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/tool/replay"
)

// crossValidate replays each conversation with weights that were fitted without it.
func crossValidate(w io.Writer, recordings []*recording, folds int) {
	var score replay.Score
	var names, blocks ranking
	for fold := range folds {
		var fitted, held []*recording
		for i, r := range recordings {
			if i%folds == fold {
				held = append(held, r)
			} else {
				fitted = append(fitted, r)
			}
		}
		weights := fit(fitted)
		for _, r := range held {
			score.Add(replay.Run(replay.Setup{Options: config.Default(), Judge: &judge.Judge{Weights: weights}}, r.messages))
			names, blocks = names.with(&weights.Names, r.names), blocks.with(&weights.Blocks, r.blocks)
		}
	}
	fmt.Fprintf(w, "AUC %.2f for names, %.2f for blocks of lines\n\n%s", names.auc(), blocks.auc(), score.Table())
}

type ranking []ranked

type ranked struct{ prediction, needed, unneeded float64 }

func (r ranking) with(forest *boost.Forest, examples []boost.Example) ranking {
	for i := range examples {
		e := &examples[i]
		r = append(r, ranked{forest.Predict(&e.Row), float64(e.Label * e.Weight), float64((1 - e.Label) * e.Weight)})
	}
	return r
}

// auc is the chance that a needed item ranks above an unneeded one.
func (r ranking) auc() float64 {
	slices.SortFunc(r, func(a, b ranked) int { return cmp.Compare(b.prediction, a.prediction) })
	var needed, unneeded, pairs float64
	for _, item := range r {
		needed, unneeded, pairs = needed+item.needed, unneeded+item.unneeded, pairs+needed*item.unneeded
	}
	return pairs / needed / unneeded
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/tool/replay"
)

// crossValidate replays each conversation with weights that were fitted without its repository.
func crossValidate(w io.Writer, recordings []*recording, o options) error {
	folds, err := split(recordings, o)
	if err != nil {
		return err
	}
	var score replay.Score
	var names, blocks ranking
	var index strings.Builder
	for fold, held := range folds {
		weights, file := fit(slices.Concat(slices.Delete(slices.Clone(folds), fold, fold+1)...)), fmt.Sprint(fold, ".bin")
		for _, r := range held {
			score.Add(replay.Run(replay.Setup{Options: config.Default(), Judge: &judge.Judge{Weights: weights}}, r.messages))
			names, blocks = names.with(&weights.Names, r.names), blocks.with(&weights.Blocks, r.blocks)
			fmt.Fprintf(&index, "%s\t%s\n", r.name, file)
		}
		if o.keep != "" {
			if err := errors.Join(write(filepath.Join(o.keep, file), weights), os.WriteFile(filepath.Join(o.keep, "folds.tsv"), []byte(index.String()), 0o644)); err != nil {
				return err
			}
		}
	}
	_, err = fmt.Fprintf(w, "AUC %.3f for names, %.3f for blocks of lines\n\n%s", names.auc(), blocks.auc(), score.Table())
	return err
}

// split deals the repositories out to the folds, the largest first and each to the smallest fold so far.
func split(recordings []*recording, o options) ([][]*recording, error) {
	repositories := map[string]string{}
	if o.groups != "" {
		text, err := os.ReadFile(o.groups)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) >= 2 {
				repositories[fields[0]] = fields[1]
			}
		}
	}
	groups := map[string][]*recording{}
	for _, r := range recordings {
		repository := cmp.Or(repositories[r.name], r.name)
		groups[repository] = append(groups[repository], r)
	}
	bySize := func(a, b []*recording) int { return len(a) - len(b) }
	folds := make([][]*recording, o.folds)
	for _, group := range slices.SortedFunc(maps.Values(groups), func(a, b []*recording) int { return cmp.Or(bySize(b, a), cmp.Compare(a[0].name, b[0].name)) }) {
		slices.SortStableFunc(folds, bySize)
		folds[0] = append(folds[0], group...)
	}
	return folds, nil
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

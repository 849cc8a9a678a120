package main

import (
	"math/rand/v2"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/prune"
)

const (
	fromTokens = 25_000 // well below the default threshold, since there are few examples of need
	// Nearly all items are never needed. A sample of those, weighted up, teaches as much in a fraction of the time.
	unneededShare = 0.1
)

// recording is one conversation with its labelled examples.
type recording struct {
	messages      []conversation.Message
	names, blocks []boost.Example
}

// label stops at some of a conversation's steps, as a prune would, and labels what the judge would be asked there.
func (r *recording) label() {
	random := rand.New(rand.NewPCG(uint64(len(r.messages)), 1))
	teacher := judge.NewHindsight(r.messages).Teacher(func(e judge.Example) {
		example := boost.Example{Label: e.Need, Weight: 1}
		if e.Need == 0 {
			if example.Weight = 1 / unneededShare; random.Float64() > unneededShare {
				return
			}
		}
		if example.Row = *e.Row; e.Block {
			r.blocks = append(r.blocks, example)
		} else {
			r.names = append(r.names, example)
		}
	})
	c := conversation.New()
	planner := prune.NewPlanner(config.Default(), teacher, nil)
	for index := range conversation.Requests(r.messages) {
		c.Append(r.messages[len(c.Messages):index]...)
		chance := 0.25
		if c.BetweenTurns() {
			chance = 1 // where most prunes happen
		}
		if len(c.Steps) >= 2 && c.Tokens >= fromTokens && random.Float64() < chance {
			planner.Update(c, nil, prune.Unbound, false)
			planner.Propose(prune.Moment{Forced: prune.Manual})
		}
	}
}

var (
	nameParams  = boost.Params{Features: judge.NameFeatures, Trees: 40, Rate: 0.25, Ridge: 100, Sampled: 0.5}
	blockParams = boost.Params{Features: judge.BlockFeatures, Trees: 40, Rate: 0.25, Ridge: 100, Sampled: 0.5}
)

func fit(recordings []*recording) *judge.Weights {
	var names, blocks []boost.Example
	for _, r := range recordings {
		names, blocks = append(names, r.names...), append(blocks, r.blocks...)
	}
	return &judge.Weights{Names: boost.Fit(names, nameParams), Blocks: boost.Fit(blocks, blockParams)}
}

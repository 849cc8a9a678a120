package main

import (
	"math/rand/v2"
	"sync"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/prune"
)

const (
	fromTokens = 25_000 // well below the default threshold, since there are few examples of need
	// Nearly all items are never needed. A sample of those, weighted up, teaches as much in a fraction of the time.
	unneededShare = 0.05
)

// recording is one conversation with its labelled examples.
type recording struct {
	name          string
	messages      []conversation.Message
	names, blocks []boost.Example
}

// label stops at some of a conversation's steps, as a prune would, and labels what the judge would be asked there.
func (r *recording) label(group int) {
	random := rand.New(rand.NewPCG(uint64(len(r.messages)), 1))
	teacher := judge.NewHindsight(r.messages).Teacher(func(e judge.Example) {
		example := boost.Example{Label: e.Need, Weight: 1, Group: group}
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

func fit(recordings []*recording) *judge.Weights {
	var names, blocks []*boost.Example
	for _, r := range recordings {
		for i := range r.names {
			names = append(names, &r.names[i])
		}
		for i := range r.blocks {
			blocks = append(blocks, &r.blocks[i])
		}
	}
	var w judge.Weights
	var both sync.WaitGroup
	params := func(features int) boost.Params {
		return boost.Params{Features: features, Trees: 64, Rate: 0.2, Ridge: 300, Sampled: 0.5}
	}
	both.Go(func() { w.Names = boost.Fit(names, params(judge.NameFeatures)) })
	both.Go(func() { w.Blocks = boost.Fit(blocks, params(judge.BlockFeatures)) })
	both.Wait()
	return &w
}

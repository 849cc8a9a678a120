package search

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/embedding/bert"
	"fast-opencode-compaction/internal/embedding/embeddingtest"
)

// BenchmarkHybridSearch runs the real model on each query. The stored vectors are made up, since the model would take half
// an hour over them. Each leans towards the question, so that the search has as many candidates as it can take.
func BenchmarkHybridSearch(b *testing.B) {
	const question = "which tool did we pick to detect leaked credentials? "
	embeddingtest.Use(b)
	a := archivetest.Open(b, b.TempDir())
	archivetest.Fill(b, a, 100_000, "/p")
	embed, err := Open(local)
	require.NoError(b, err)
	lean, err := embed.Query(b.Context(), question)
	require.NoError(b, err)
	random, vector := rand.New(rand.NewPCG(1, 2)), make([]float32, bert.Width)
	require.NoError(b, a.SetEmbedder(b.Context(), local))
	require.NoError(b, a.Embed(b.Context(), local, 1<<20, func(passages []archive.Passage) error {
		for i, p := range passages {
			for j := range vector {
				vector[j] = 0.5*lean[j] + 0.044*float32(random.NormFloat64())
			}
			passages[i].Sketch, passages[i].Chunks = appendSketch(nil, p.Row, vector), appendChunk(nil, 0, vector)
		}
		return nil
	}))
	require.NoError(b, a.Checkpoint(b.Context()))

	words := archivetest.Words
	for _, q := range [][2]string{{"rare", words(3000)}, {"question", words(12, 5, 2, 300, 0, 3000, 1, 800, 30)}, {"common", words(30, 60)}, {"commonest", words(0, 1, 2)}} {
		b.Run(q[0], func(b *testing.B) {
			var times []float64
			for b.Loop() {
				started := time.Now()
				hits, err := Run(b.Context(), Query{Scope: archive.Scope{Project: "/p"}, Text: question + q[1], Limit: 20, Mask: Mask{}.Record}, a)
				require.NoError(b, err)
				require.Len(b, Describe(hits), 20)
				times = append(times, time.Since(started).Seconds()*1000)
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2], "median-ms")
		})
	}
}

// BenchmarkEmbed stores the vectors of messages of 320 bytes, which is their mean length in recorded conversations.
func BenchmarkEmbed(b *testing.B) {
	const messages = 200
	const text = "The tests in `internal/billing` failed because the invoice total was rounded before the tax was added. I moved the rounding " +
		"into formatInvoice, and added a case for a negative discount. Lint is clean, and all tests pass. Do you want the same change in the " +
		"export, or should that stay as it is until the next release?"
	embeddingtest.Use(b)
	a := archivetest.Open(b, b.TempDir())
	archivetest.Add(b, a, archive.Conversation{Session: "s"}, archivetest.Said(slices.Repeat([]string{text}, messages)...)...)
	for b.Loop() {
		require.NoError(b, a.SetEmbedder(b.Context(), archive.Embedder{}))
		require.NoError(b, a.SetEmbedder(b.Context(), local))
		require.NoError(b, Embed(b.Context(), a, nil))
	}
	b.ReportMetric(float64(messages*b.N)/b.Elapsed().Seconds(), "messages/s")
}

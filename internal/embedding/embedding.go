// Package embedding turns text into vectors that are near each other when the texts mean much the same, with a model on
// this machine or at an OpenAI-compatible endpoint. Secrets are removed first, so that no vector stands for one.
package embedding

import (
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

// Embedder gives a vector of length 1 for each text. It is safe for concurrent use.
type Embedder func(ctx context.Context, texts []string) ([][]float32, error)

// Unrelated is the cosine up to which two texts have nothing in common.
const Unrelated = 0.2

// Query gives the vector of a search.
func (embed Embedder) Query(ctx context.Context, text string) ([]float32, error) {
	vectors, err := embed(ctx, []string{textutil.Head(redact.Text(text), 2*chunkBytes)})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

const (
	chunkBytes    = 500      // a vector of more than a paragraph or two blurs
	embeddedBytes = 24 << 10 // of one text; a longer one is a paste
	shortBytes    = 400      // a message that is shorter leans on the one before it
	contextBytes  = 200
)

// Chunk is a part of a text that gets a vector of its own.
type Chunk struct {
	Start int // in bytes, once secrets are removed
	Text  string
}

// decoration is Markdown that costs tokens and means nothing.
var decoration = regexp.MustCompile("[*`#|]+|[-=─_]{3,}")

// Chunks splits a text, at paragraphs or sentences where it can. Before is the message that it follows, if any.
func Chunks(text, before string) (chunks []Chunk) {
	plain := func(text string) string {
		return strings.Join(strings.Fields(decoration.ReplaceAllString(text, " ")), " ")
	}
	text = textutil.Head(redact.Text(text), embeddedBytes)
	size := len(text)/(len(text)/chunkBytes+1) + 1 // even, so that no scrap is left at the end
	for start := 0; start < len(text); {
		part := textutil.Head(text[start:], size*5/4+utf8.UTFMax)
		for _, gap := range []string{"\n\n", "\n", ". ", "。", " "} {
			if at := strings.LastIndex(part, gap); at > size*7/10 && start+len(part) < len(text) {
				part = part[:at+len(gap)]
				break
			}
		}
		if words := plain(part); words != "" {
			chunks = append(chunks, Chunk{start, words})
		}
		start += max(1, len(part))
	}
	if len(chunks) > 0 && before != "" && len(text) < shortBytes {
		chunks[0].Text += "\n" + plain(textutil.Tail(redact.Text(before), min(contextBytes, shortBytes-len(text))))
	}
	return chunks
}

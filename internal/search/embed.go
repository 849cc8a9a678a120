package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/embedding"
)

const (
	embedBatch = 16 << 10 // bytes of text between two writes
	smallWait  = 2 << 10  // bytes of new text that a search embeds itself, so that it finds a note which was just saved
	queryWait  = 3 * time.Second

	indexCommand = "`fast-opencode-compaction index`"
)

// ErrModel marks a fault of the embedder, as against one of the archive.
var ErrModel = errors.New("embedding failed")

// Open gives the embedder that an archive has chosen.
func Open(e archive.Embedder) (embedding.Embedder, error) {
	if e.URL != "" {
		return embedding.Endpoint(e.URL, e.Model, os.Getenv(e.KeyVariable))
	}
	dir, err := embedding.LocalDir()
	if err == nil {
		_, err = os.Stat(dir)
	}
	if errors.Is(err, fs.ErrNotExist) || e.Model != embedding.LocalModel {
		err = errors.New("the embedding model is missing; " + indexCommand + " gets it")
	}
	return embedding.Local(dir), err
}

// Embed gives vectors to the records that have none, and tells progress, if set, how many each batch had. It does nothing
// in an archive that has no embedder. It fails with [archive.ErrEmbedding] while someone else is at it.
func Embed(ctx context.Context, a *archive.Archive, progress func(records int)) error {
	e, err := a.Embedder()
	if err != nil || e.Model == "" {
		return err
	}
	return a.Embed(ctx, e, embedBatch, func(passages []archive.Passage) error {
		var texts []string
		chunks := make([][]embedding.Chunk, len(passages))
		for i, p := range passages {
			chunks[i] = embedding.Chunks(p.Text, p.Before)
			for _, chunk := range chunks[i] {
				texts = append(texts, chunk.Text)
			}
		}
		var vectors [][]float32
		embed, err := Open(e)
		if err == nil {
			vectors, err = embed(ctx, texts)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrModel, err)
		}
		for i := range passages {
			for _, chunk := range chunks[i] {
				p := &passages[i]
				p.Sketch, p.Chunks, vectors = appendSketch(p.Sketch, p.Row, vectors[0]), appendChunk(p.Chunks, chunk.Start, vectors[0]), vectors[1:]
			}
		}
		if progress != nil {
			progress(len(passages))
		}
		return nil
	})
}

// vector is queryVector, made once for all the retrievers of a Run.
func (q Query) vector(ctx context.Context, a *archive.Archive) []float32 {
	if once := q.vectors[a]; once != nil {
		return once()
	}
	return queryVector(ctx, a, q)
}

// queryVector gives nil if there is no model or it fails: words are still worth searching by.
func queryVector(ctx context.Context, a *archive.Archive, q Query) (vector []float32) {
	e, err := a.Embedder()
	if err != nil || e.Model == "" { // an archive that cannot be read fails the search by words
		if err == nil && q.Notice != nil && a.FirstOffer(ctx) {
			q.Notice("This search goes by words alone. To search by meaning too, run " + indexCommand + " once; it downloads a model of 91 MB.")
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryWait)
	defer cancel()
	const many = 50
	if records, bytes, _ := a.Unembedded(many); records == many {
		q.notice("Some records can be found only by their words so far. A running plugin catches up by itself; " + indexCommand + " does so now.")
	} else if records > 0 && bytes <= smallWait {
		_ = Embed(ctx, a, nil) // a fault of the model shows again below
	}
	embed, err := Open(e)
	if err == nil {
		vector, err = embed.Query(ctx, q.Text)
	}
	if err != nil {
		q.notice(fmt.Sprintf("This search goes by words alone: %v.", err))
	}
	return vector
}

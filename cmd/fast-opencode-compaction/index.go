package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/search"
)

type indexOptions struct {
	endpoint   archive.Embedder
	folder     string
	local, off bool
}

func newIndexCommand() *cobra.Command {
	var options indexOptions
	cmd := &cobra.Command{
		Use:   "index",
		Short: "Switch on search by meaning, and index all that is new",
		Long: `Get the embedding model (91 MB) into your cache if it is not there, and index
every project's messages, notes and commits. A running plugin then keeps up.

With --endpoint, an OpenAI-compatible server gets that text and each query in
place of the model, with secrets removed. The choice holds until you make another,
which embeds everything again. You can interrupt this, and go on later.`,
		Example: "  " + name + " index\n  " + name + " index --from ~/Downloads/all-MiniLM-L6-v2\n  " +
			name + " index --endpoint http://localhost:11434/v1 --model nomic-embed-text",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			outcome, err := options.run(cmd)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.folder, "from", "", "take the model from this `folder`, and download nothing")
	flags.StringVar(&options.endpoint.URL, "endpoint", "", "use the embeddings endpoint at this `url`")
	flags.StringVar(&options.endpoint.Model, "model", "", "the `name` of the endpoint's model")
	flags.StringVar(&options.endpoint.KeyVariable, "key-env", "", "the environment `variable` that holds the endpoint's key")
	flags.BoolVar(&options.local, "local", false, "go back from an endpoint to the model on this machine")
	flags.BoolVar(&options.off, "off", false, "search by words alone, and remove the vectors")
	cmd.MarkFlagsRequiredTogether("endpoint", "model")
	cmd.MarkFlagsMutuallyExclusive("endpoint", "local", "off", "from")
	cobra.CheckErr(cmd.MarkFlagDirname("from"))
	return cmd
}

func (o indexOptions) run(cmd *cobra.Command) (outcome string, _ error) {
	switch key := o.endpoint.KeyVariable; {
	case o.endpoint != archive.Embedder{} && (o.endpoint.URL == "" || o.endpoint.Model == ""):
		return "", errors.New("an endpoint needs both --endpoint and --model")
	case key != "" && os.Getenv(key) == "":
		return "", errors.New("the variable that --key-env names is not set") // not named, since it may be the key itself
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt) // so that half a download is removed
	defer stop()
	progress := newProgress(cmd.ErrOrStderr())
	defer progress.clear()
	err := archive.Opener(openArchive).With(func(a *archive.Archive) error {
		e, err := o.prepare(ctx, a, progress)
		if err != nil {
			return err
		}
		if err := a.SetEmbedder(ctx, e); err != nil {
			return err
		}
		if err := followDeletions(ctx, a); err != nil {
			return err
		}
		if err := importer.Index(ctx, a, progress.indexing); err != nil || o.off {
			outcome = "Search goes by words alone."
			return err
		}
		embedded, err := embedAll(ctx, a, progress)
		outcome = fmt.Sprintf("Search goes by words and by meaning, with %s. New records embedded: %s.", e.Model, humanize.Comma(int64(embedded)))
		return err
	})
	if ctx.Err() != nil {
		return "", errors.New("interrupted; run index again to go on")
	}
	return outcome, err
}

// prepare gives the embedder to use, once it is known to work: a mistake must not cost the vectors that there are.
func (o indexOptions) prepare(ctx context.Context, a *archive.Archive, progress *importProgress) (archive.Embedder, error) {
	e, err := a.Embedder()
	switch {
	case err != nil || o.off:
		return archive.Embedder{}, err
	case o.endpoint.URL != "":
		e = o.endpoint
	case e.URL == "" || o.local || o.folder != "":
		e = archive.Embedder{Model: embedding.LocalModel}
		dir, err := embedding.LocalDir()
		if err == nil {
			err = embedding.Install(ctx, dir, o.folder, func(done, total int64) {
				progress.bar("Getting the model", done, total, humanize.Bytes(uint64(done))+" of "+humanize.Bytes(uint64(total)))
			})
		}
		if err != nil && o.folder == "" {
			err = fmt.Errorf("%w; `%s index --from FOLDER` takes the model from a copy", err, name)
		}
		if err != nil {
			return e, fmt.Errorf("cannot get the model: %w", err)
		}
	}
	embed, err := search.Open(e)
	if err == nil {
		_, err = embed.Query(ctx, "test")
	}
	return e, err
}

// embedAll waits its turn if a running plugin is at the same work.
func embedAll(ctx context.Context, a *archive.Archive, progress *importProgress) (int, error) {
	total, _, err := a.Unembedded(-1)
	for left := total; err == nil && left > 0; {
		show := func(embedded int) {
			left -= embedded
			progress.bar("Embedding", int64(total-left), int64(total), humanize.Comma(int64(max(0, left)))+" records to go")
		}
		if err = search.Embed(ctx, a, show); !errors.Is(err, archive.ErrEmbedding) {
			break
		}
		time.Sleep(200 * time.Millisecond)
		left, _, err = a.Unembedded(-1)
		err = cmp.Or(err, ctx.Err())
		show(0)
	}
	return total, err
}

func (p *importProgress) bar(doing string, done, total int64, detail string) {
	const width = 24
	p.show(fmt.Sprintf("%s [%-*s] %s", doing, width, strings.Repeat("=", int(width*min(max(done, 0), total)/total)), detail))
}

// keepEmbedding does a running plugin's part for a server that may have none beside it. It sends the outbox too.
// A search and `team status` report what goes wrong.
func keepEmbedding(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(30 * time.Second)
		_ = archive.Opener(readArchive).With(func(a *archive.Archive) error {
			err := search.Embed(ctx, a, nil)
			_, syncErr := search.Outbox(a).Sync(ctx, time.Second)
			return cmp.Or(err, syncErr)
		})
	}
}

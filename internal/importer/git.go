package importer

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/importer/git"
	"fast-opencode-compaction/internal/project"
)

// DefaultMaxCommits keeps a very long history from filling the archive.
const DefaultMaxCommits = 10_000

// commitBatch is how many commits one transaction stores, and so the most work that an interruption loses.
const commitBatch = 500

// GitOptions say which of a project's commits an import takes.
type GitOptions struct {
	Directory string                // the top of a checkout
	Forgotten bool                  // import them although forget has removed them
	MaxCount  int                   // only the newest are added; 0 for all
	Progress  func(done, total int) // may be nil
}

// GitReport counts commits.
type GitReport struct {
	Added       int // or reachable again
	Unreachable int // since the last import
	TooOld      int // for MaxCount
}

// GitSession names the conversation that holds a project's commits.
func GitSession(key string) string { return archive.CommitsPrefix + key }

// Git stores the commits that the archive lacks, and takes those that are no longer reachable out of search. It gives
// git.ErrNoRepository or ErrForgotten where there is nothing to import. Several may run at once.
func Git(ctx context.Context, a *archive.Archive, options GitOptions) (GitReport, error) {
	repository, err := git.Open(options.Directory)
	if err != nil {
		return GitReport{}, err
	}
	key, err := project.FindRoot(ctx, a, options.Directory)
	if err == nil && options.Forgotten {
		err = a.Update(ctx, func(tx *archive.Tx) error { return tx.Unforget(GitSession(key)) })
	}
	if err != nil {
		return GitReport{}, err
	}
	g := gitImport{GitOptions: options, archive: a, repository: repository, project: key, session: GitSession(key)}
	// The branches may move meanwhile, as in a rebase, and this run may be the last to write.
	for synced := ""; ; {
		tips, err := repository.Tips(ctx)
		if err != nil {
			return g.report, err
		}
		stamp := conversation.NewRef(append(tips, strconv.Itoa(options.MaxCount), strconv.FormatBool(project.Locate(options.Directory).Shallow()))...).String()
		stored, _, err := a.Conversation(g.session)
		if err != nil || stamp == stored.Stamp || stamp == synced {
			return g.report, err
		}
		if err := g.sync(ctx, tips, stamp); err != nil {
			return g.report, err
		}
		synced = stamp
	}
}

type gitImport struct {
	GitOptions
	archive          *archive.Archive
	repository       git.Repository
	project, session string
	report           GitReport
}

func (g *gitImport) sync(ctx context.Context, tips []string, stamp string) error {
	if forgotten, err := g.archive.IsForgotten(g.session); forgotten {
		return ErrForgotten
	} else if err != nil {
		return err
	}
	hashes, err := g.repository.Reachable(ctx, tips)
	if err != nil {
		return err
	}
	stored, err := g.archive.Sources(g.session)
	if err != nil {
		return err
	}
	reachable := make(map[string]bool, len(hashes))
	var missing []string
	g.report.TooOld = 0
	for age, hash := range slices.Backward(hashes) {
		reachable[hash] = true
		if _, has := stored[hash]; has {
			continue
		} else if g.MaxCount > 0 && age >= g.MaxCount {
			g.report.TooOld++
		} else {
			missing = append(missing, hash)
		}
	}
	if err := g.add(ctx, missing); err != nil {
		return err
	}
	if err := g.keepOthers(ctx, stored, reachable); err != nil {
		return err
	}
	return g.update(ctx, stamp, func(tx *archive.Tx, id archive.ID) error {
		returned, left, err := tx.Sift(id, reachable)
		g.report.Added += returned
		g.report.Unreachable += left
		return err
	})
}

// keepOthers counts as reachable the stored commits that another clone reaches, or that a shallow one cannot judge.
func (g *gitImport) keepOthers(ctx context.Context, stored, reachable map[string]bool) error {
	folders, err := project.Folders(g.archive, g.project)
	shallow := true
	for _, f := range folders {
		shallow = shallow && f.Shallow()
		if other, absent := git.Open(f.Path); absent == nil && f.Path != g.Directory {
			tips, _ := other.Tips(ctx) // a broken clone reaches nothing
			hashes, _ := other.Reachable(ctx, tips)
			for _, hash := range hashes {
				reachable[hash] = true
			}
		}
	}
	for hash, present := range stored {
		reachable[hash] = reachable[hash] || shallow && present
	}
	return cmp.Or(err, ctx.Err())
}

func (g *gitImport) add(ctx context.Context, hashes []string) error {
	done := 0
	for batch := range slices.Chunk(hashes, commitBatch) {
		if g.Progress != nil {
			g.Progress(done, len(hashes))
		}
		commits, err := g.repository.Commits(ctx, batch)
		if err != nil {
			return err
		}
		records := make([]conversation.Record, len(commits))
		for i, commit := range commits {
			records[i] = conversation.Record{Kind: conversation.CommitRecord, Source: commit.Hash, Time: commit.Time.UnixMilli(), Text: commit.Text()}
			records[i].Ref = records[i].Hash()
		}
		if err := g.update(ctx, "unfinished", func(tx *archive.Tx, id archive.ID) error { return tx.Append(id, records...) }); err != nil {
			return err
		}
		done += len(batch)
		g.report.Added += len(records)
	}
	return nil
}

func (g *gitImport) update(ctx context.Context, stamp string, change func(*archive.Tx, archive.ID) error) error {
	return g.archive.Update(ctx, func(tx *archive.Tx) error {
		if err := refuseForgotten(tx, g.session); err != nil {
			return err
		}
		id, err := tx.Touch(archive.Conversation{Session: g.session, Project: g.project, Title: "Commits", Used: time.Now().UnixMilli(), Kept: true, Stamp: stamp})
		if err != nil {
			return err
		}
		return change(tx, id)
	})
}

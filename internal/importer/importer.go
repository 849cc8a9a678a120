// Package importer brings stored conversations and git commits into the archive. docs/import.md describes what it takes.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/project"
)

// Options say what an import takes.
type Options struct {
	Source string         // a file or a folder
	Agents []source.Agent // with no Source, whose own history to read
	Filter
	Detail Detail
	DryRun bool

	Failed   func(error)           // hears of each item that could not be read whole; may be nil
	Progress func(done, total int) // in items; may be nil
}

// Report counts conversations, except where it says otherwise.
type Report struct {
	New, Changed, Unchanged int
	Records                 archive.Merged
	Skipped                 map[Reason]int
	Failed                  int // items
	ByHost                  map[string]Count
}

// Count is how many conversations of one host were found, and how many of those the archive now has.
type Count struct {
	Found, Taken int
}

// Run imports a source, and stores each conversation whole or not at all. What cannot be read is counted; an error is the
// archive's, or says that there is no such source. The search indexes are left to [Index].
func Run(ctx context.Context, a *archive.Archive, options Options) (Report, error) {
	var err error
	places, key := newPlacer(ctx, a, options.DryRun), ""
	if options.Project != "" {
		key, err = project.Named(ctx, a, options.Project, places.mode)
	}
	if err := cmp.Or(err, places.survey()); err != nil {
		return Report{}, err
	}
	found, err := source.Open(source.Search{Path: options.Source, Agents: options.Agents, Folders: places.folders(options.Project)})
	if err != nil {
		return Report{}, err
	}
	defer found.Close()
	conversations, listErr := a.Conversations()
	forgotten, err := a.Forgotten()
	if err := cmp.Or(listErr, err); err != nil {
		return Report{}, err
	}
	r := &run{
		Options: options, Report: Report{Skipped: map[Reason]int{}}, source: found, archive: a, forgotten: forgotten,
		stored: map[string]archive.Conversation{}, read: map[string]string{}, places: places, key: key, met: map[string]meeting{},
		writer: &writer{ctx: ctx, archive: a, dryRun: options.DryRun},
	}
	for _, c := range conversations {
		r.remember(c)
	}
	for done, item := range found.Items {
		if options.Progress != nil {
			options.Progress(done, len(found.Items))
		}
		if err = cmp.Or(r.item(item), r.err, ctx.Err()); err != nil {
			break
		}
	}
	if err == nil {
		err = r.settle()
	}
	r.ByHost = map[string]Count{}
	for _, m := range r.met {
		count := r.ByHost[m.host]
		if count.Found++; m.taken {
			count.Taken++
		}
		r.ByHost[m.host] = count
	}
	err = cmp.Or(r.writer.finish(&r.Report), err)
	return r.Report, err
}

// One imports a conversation that has been read already, whatever it is like, and leaves it open to eviction.
func One(ctx context.Context, a *archive.Archive, t *transcript.Transcript, detail Detail) error {
	stored, _, err := a.Conversation(t.Session)
	if err != nil {
		return err
	}
	about, batch := Describe(t.Info), Batch(t, detail)
	if about.Project = stored.Project; about.Project == "" {
		if about.Project, err = project.Place(ctx, a, t.Directory, cmp.Or(t.Used, math.MaxInt64), project.Register); err != nil {
			return err
		}
	}
	return a.Update(ctx, func(tx *archive.Tx) error {
		_, err := Store(tx, about, batch)
		return err
	})
}

type run struct {
	Options
	Report
	source    *source.Source
	archive   *archive.Archive
	forgotten map[string]bool
	stored    map[string]archive.Conversation // by session
	read      map[string]string               // the session that holds each source's stamp
	places    *placer
	key       string // of the filter's project
	settled   bool
	adrift    []skipped // for their project, which their clues may change
	err       error     // the archive's, from a step that gives none
	writer    *writer
	met       map[string]meeting // by session
}

type meeting struct {
	host  string
	taken bool
}

func (r *run) meet(c archive.Conversation, taken bool) {
	r.met[c.Session] = meeting{c.Host, taken || r.met[c.Session].taken}
}

func (r *run) remember(c archive.Conversation) {
	delete(r.read, parseStamp(r.stored[c.Session].Stamp).source)
	if r.stored[c.Session] = c; parseStamp(c.Stamp).source != "" {
		r.read[parseStamp(c.Stamp).source] = c.Session
	}
}

func (r *run) item(item transcript.Item) (err error) {
	if r.skipUnread(item) {
		return nil
	}
	collected := newCollector(r.Detail, r.DryRun)
	options := collected.options()
	if r.Project != "" {
		options.Skips = r.isElsewhere
	}
	transcripts, damage := item.Read(options)
	if collected.file != nil {
		defer func() { // the writer reads from the file
			err = cmp.Or(err, r.writer.wait())
			collected.release()
		}()
	}
	if err := collected.finish(); err != nil {
		return err
	}
	if r.source.PassesOver(damage) {
		r.Skipped[noTranscript(damage)]++
		return nil
	}
	if slices.ContainsFunc(transcripts, func(t *transcript.Transcript) bool { return t.Session == "" }) {
		transcripts, damage = nil, errors.New("it names no session")
	}
	if damage != nil {
		if r.Report.Failed++; r.Options.Failed != nil {
			r.Options.Failed(fmt.Errorf("%s: %w", item.Origin, damage))
		}
	} else if len(transcripts) == 0 {
		r.Skipped[Empty]++
	}
	// A stamp says that nothing in the item is left to take.
	whole := damage == nil
	for _, t := range transcripts {
		about := Describe(t.Info)
		reason := r.reject(t, &about)
		if reason == "" && r.mayBeKeptOut(about) {
			reason = unsettled
		} else if reason == "" {
			r.place(&about, true)
		}
		if reason != Empty {
			r.meet(about, reason == "")
		}
		if r.places.consider(about, collected.clues(t), reason == ""); reason != "" {
			if (reason == OtherProject || reason == Temporary || reason == unsettled) && r.places.adrift(about) {
				r.adrift = append(r.adrift, skipped{item, t.Session, reason})
			}
			r.Skipped[reason]++
			whole = false
			continue
		}
		if !whole {
			about.Stamp = ""
		}
		if err := r.queue(t, about, collected.batch(t), damage != nil); err != nil {
			return err
		}
	}
	return nil
}

// The reasons for skipping a file in a folder.
const (
	UnknownJSON Reason = "with valid JSON of an unknown format"
	OtherFile   Reason = "with no transcript"
)

func noTranscript(err error) Reason {
	switch {
	case errors.Is(err, transcript.ErrEmpty):
		return Empty
	case errors.Is(err, source.ErrUnknownJSON):
		return UnknownJSON
	}
	return OtherFile
}

// skipUnread counts an item that need not be read, and reports whether it is one.
func (r *run) skipUnread(item transcript.Item) bool {
	about := Describe(item.Info)
	session, known := r.read[item.Stamp]
	if known = known && parseStamp(r.stored[session].Stamp).detail >= r.Detail; known {
		about = r.stored[session]
	}
	if about.Session == "" || known && about.Project == "" && r.Project != "" && r.Source == "" { // the project's folder may be the one that it lacks
		return false
	}
	reason := r.exclude(&about)
	switch {
	case r.places.adrift(about) && reason != OutOfRange && reason != Forgotten && parseStamp(about.Stamp).tried != r.places.repositories:
		return false // for its clues
	case reason != "":
		r.Skipped[reason]++
	case known:
		r.Unchanged++
	case !r.Trivial && item.FewerPrompts != nil && item.FewerPrompts(leastPrompts):
		r.Skipped[Trivial]++
	default:
		return false
	}
	r.meet(about, known && reason == "")
	return true
}

func (r *run) reject(t *transcript.Transcript, about *archive.Conversation) Reason {
	switch reason := r.exclude(about); {
	case reason != "":
		return reason
	case t.Length == 0:
		return Empty
	case !r.Trivial && t.Prompts < leastPrompts:
		return Trivial
	case t.Used < parseStamp(r.stored[t.Session].Stamp).used:
		return Older
	}
	return ""
}

// queue hands a conversation to the writer.
func (r *run) queue(t *transcript.Transcript, about archive.Conversation, batch archive.Batch, damaged bool) error {
	tried := ""
	if r.places.adrift(about) {
		tried = r.places.repositories
	}
	about.Kept, about.Stamp = true, stamp{t.Used, r.Detail, about.Stamp, tried}.String()
	if t.Partial { // a stray line's time must not make the conversation's own file look like an older copy
		about.Stamp = stamp{parseStamp(r.stored[t.Session].Stamp).used, r.Detail, parseStamp(about.Stamp).source, tried}.String()
		about.Directory = cmp.Or(r.stored[t.Session].Directory, about.Directory)
	}
	if damaged || t.Partial { // a message that has lost a part must not replace the whole one
		stored, err := r.archive.Sources(t.Session)
		if err != nil {
			return err
		}
		omit := batch.Omit
		batch.Partial, batch.Omit = true, func(i int) bool { return stored[batch.Records[i].Source] || omit(i) }
	}
	_, known := r.stored[t.Session]
	r.remember(about)
	return r.writer.add(job{about, batch, known})
}

package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/textutil"
)

// Pi tells no extension of a deletion, and OpenCode only a plugin that is loaded. So the archive notes where each
// conversation was seen, and looks there again. It may hold the last copy, so one that was never seen anywhere stays.

// origin is what the archive notes.
type origin struct {
	source.Origin
	KeepDeleted bool `json:"keepDeleted,omitempty"` // as the plugin had it, perhaps from where no other process can read
}

type tracked struct {
	archive.Tracked
	at origin // zero if it has not been seen
}

// listTracked leaves out Claude Code's conversations, since that program deletes old ones by itself.
func listTracked(a *archive.Archive) (all []tracked, stores *source.Stores, _ error) {
	rows, err := a.Tracked()
	var folders, directories []string
	for _, row := range rows {
		if row.Origin == archive.Withdrawn || row.Host != transcript.OpenCode && row.Host != transcript.Pi {
			continue
		}
		c := tracked{Tracked: row}
		if json.Unmarshal([]byte(row.Origin), &c.at) == nil && row.Host == transcript.Pi {
			folders, directories = append(folders, filepath.Dir(c.at.Path)), append(directories, row.Directory)
		}
		all = append(all, c)
	}
	return all, &source.Stores{PiFolders: func() []string {
		slices.Sort(directories)
		return append(folders, pi.SessionDirs(slices.Compact(directories))...)
	}}, err
}

// Track notes where a live conversation is stored, if its host has stored it.
func Track(ctx context.Context, a *archive.Archive, host string, at source.Location, keepDeleted bool) error {
	found, ok := new(source.Stores).Find(host, at.Session, at.File)
	if !ok {
		return nil
	}
	return a.Update(ctx, func(tx *archive.Tx) error {
		return tx.SetOrigin(at.Session, string(textutil.JSON(origin{found, keepDeleted})))
	})
}

// Locate looks in the hosts' own stores for the conversations that have no origin, as after an import or an upgrade, or
// whose store has moved.
func Locate(ctx context.Context, a *archive.Archive) error {
	all, stores, err := listTracked(a)
	origins := map[string]origin{}
	for _, c := range all {
		if c.at.Path == "" || stores.Check(c.Host, c.Session, c.at.Origin) == source.Unavailable {
			if found, ok := stores.Find(c.Host, c.Session, ""); ok {
				origins[c.Session] = origin{found, c.at.KeepDeleted}
			}
		}
	}
	if err != nil || len(origins) == 0 {
		return err
	}
	return a.Update(ctx, func(tx *archive.Tx) error {
		for session, at := range origins {
			if err := tx.SetOrigin(session, string(textutil.JSON(at))); err != nil {
				return err
			}
		}
		return nil
	})
}

// OptionsOf gives a host's options in a directory. Running says that they are those of the plugin that runs there now.
type OptionsOf func(host, directory string) (_ config.Options, running bool, _ error)

// Reconcile withdraws the conversations that their hosts have deleted, or keeps them if their own options say so, and gives
// how many are now left for [archive.Archive.EraseWithdrawn]. It writes nothing unless there are any.
func Reconcile(ctx context.Context, a *archive.Archive, optionsOf OptionsOf) (withdrawn int, _ error) {
	all, stores, err := listTracked(a)
	type place struct{ host, directory string }
	type policy struct{ keep, running, unknown bool }
	policies := map[place]policy{}
	var changes []func(*archive.Tx) error
	for _, c := range all {
		presence := source.Unavailable
		if c.at.Path != "" {
			presence = stores.Check(c.Host, c.Session, c.at.Origin)
		}
		if presence == source.RolledBack { // it will grow again, and then look as if it had deleted this
			changes = append(changes, func(tx *archive.Tx) error { return tx.SetOrigin(c.Session, "") })
		}
		if presence != source.Deleted {
			continue
		}
		p, known := policies[place{c.Host, c.Directory}]
		if !known {
			options, running, err := optionsOf(c.Host, c.Directory)
			p = policy{options.KeepDeleted, running, err != nil}
			policies[place{c.Host, c.Directory}] = p
		}
		switch {
		case p.unknown: // nothing is destroyed until the options can be read
		case p.keep || c.at.KeepDeleted && !p.running:
			changes = append(changes, func(tx *archive.Tx) error { return tx.Keep(c.Session) })
		default:
			// Pi's file may only have gone to the trash or out of sight, so it can be imported again.
			changes, withdrawn = append(changes, func(tx *archive.Tx) error { return tx.Withdraw(c.Session, c.Host != transcript.Pi) }), withdrawn+1
		}
	}
	if err != nil || len(changes) == 0 {
		return 0, err
	}
	err = a.Update(ctx, func(tx *archive.Tx) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("a conversation that was deleted cannot be taken out of the archive: %w", err)
	}
	return withdrawn, err
}

// LocationOf says where to read the host's copy of a conversation, as far as the archive knows.
func LocationOf(a *archive.Archive, session string) source.Location {
	var origin source.Origin
	tracked, _ := a.Tracked() // with no origin, OpenCode's own data is tried
	for _, t := range tracked {
		if t.Session == session && t.Host == transcript.Pi {
			_ = json.Unmarshal([]byte(t.Origin), &origin)
		}
	}
	return source.Location{Session: session, File: origin.Path}
}

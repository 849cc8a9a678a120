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
// conversation was seen, and looks there again. A backup put in the store's place, or a file that was moved, looks just like
// a deletion, and the archive may hold the last copy. So what has gone is hidden from models, and never erased.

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
func listTracked(a *archive.Archive, scope archive.Scope) (all []tracked, stores *source.Stores, _ error) {
	rows, err := a.Tracked(scope)
	var folders, directories []string
	for _, row := range rows {
		if row.Host != transcript.OpenCode && row.Host != transcript.Pi {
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
// whose store has moved. It brings back the hidden ones that have returned.
func Locate(ctx context.Context, a *archive.Archive) error {
	all, stores, err := listTracked(a, archive.Scope{})
	origins := map[string]origin{}
	for _, c := range all {
		presence := source.Unavailable
		if c.at.Path != "" {
			presence = stores.Check(c.Host, c.Session, c.at.Origin)
		}
		if presence == source.Present && c.Hidden {
			origins[c.Session] = c.at
		} else if presence == source.Unavailable {
			// A copy in another of OpenCode's databases does not undo a deletion.
			if found, ok := stores.Find(c.Host, c.Session, ""); ok && (!c.Hidden || c.Host == transcript.Pi || found.Path == c.at.Path) {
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

// Reconcile hides the conversations of a project, or of all for "", that have left their hosts, or keeps them if their own
// options say so. It gives how many it had to hide, and writes nothing unless something has changed.
func Reconcile(ctx context.Context, a *archive.Archive, project string, optionsOf OptionsOf) (hidden int, _ error) {
	all, stores, err := listTracked(a, archive.Scope{Project: project})
	type place struct{ host, directory string }
	type policy struct{ keep, running bool }
	policies := map[place]policy{}
	var changes []func(*archive.Tx) error
	for _, c := range all {
		presence := source.Unavailable
		if c.at.Path != "" && !c.Hidden {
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
			p = policy{options.KeepDeleted && err == nil, running}
			policies[place{c.Host, c.Directory}] = p
		}
		if p.keep || c.at.KeepDeleted && !p.running {
			changes = append(changes, func(tx *archive.Tx) error { return tx.Keep(c.Session) })
		} else {
			changes, hidden = append(changes, func(tx *archive.Tx) error { return tx.Hide(c.Session) }), hidden+1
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
		err = fmt.Errorf("a conversation that was deleted cannot be hidden: %w", err)
	}
	return hidden, err
}

// LocationOf says where to read the host's copy of a conversation, as far as the archive knows.
func LocationOf(a *archive.Archive, session string) source.Location {
	var origin source.Origin
	tracked, _ := a.Tracked(archive.Scope{Session: session}) // with no origin, OpenCode's own data is tried
	for _, t := range tracked {
		if t.Host == transcript.Pi {
			_ = json.Unmarshal([]byte(t.Origin), &origin)
		}
	}
	return source.Location{Session: session, File: origin.Path}
}

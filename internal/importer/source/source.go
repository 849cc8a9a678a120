// Package source finds stored conversations, and picks the reader for each. It writes nothing.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/codex"
	"fast-opencode-compaction/internal/format/gemini"
	"fast-opencode-compaction/internal/format/opencode/store"
	"fast-opencode-compaction/internal/format/transcript"
)

// Search says where to look for conversations.
type Search struct {
	Path    string   // a file of any supported format, or a folder of them
	Agents  []Agent  // with no path, whose own history to list; each may have none
	Folders []string // the user's known projects, by which some agents' sessions are found or placed
}

// Source is the conversations that a search found, listed but not yet read.
type Source struct {
	Search
	Items     []transcript.Item
	databases []*store.Database
	searched  bool            // it is a folder, and not a file that the user named
	listed    map[string]bool // folders
	versions  map[string]version
	rollouts  codex.Reader
}

// Each visits the conversations that [Open] finds, and holds one at a time. An error comes with no transcript and
// names what could not be read; the rest follows it.
func Each(search Search) iter.Seq2[*transcript.Transcript, error] {
	return func(yield func(*transcript.Transcript, error) bool) {
		source, err := Open(search)
		if err != nil {
			yield(nil, err)
			return
		}
		defer source.Close()
		for _, item := range source.Items {
			transcripts, err := item.Read(transcript.Options{})
			if err != nil && !source.PassesOver(err) && !yield(nil, fmt.Errorf("%s: %w", item.Origin, err)) {
				return
			}
			for _, t := range transcripts {
				if len(t.Messages) > 0 && !yield(t, nil) {
					return
				}
			}
		}
	}
}

// Open lists what a search names.
func Open(search Search) (*Source, error) {
	s := &Source{Search: search, searched: true, listed: map[string]bool{}, versions: map[string]version{}}
	if search.Path == "" {
		for _, agent := range search.Agents {
			agent.add(s)
		}
	} else if info, err := os.Stat(search.Path); err != nil {
		return nil, err
	} else if s.searched = info.IsDir(); s.searched {
		s.addFolder(search.Path)
	} else {
		s.addFile(search.Path, info)
	}
	s.dropCopies()
	return s, nil
}

// PassesOver reports whether an item's error says only that a folder holds other things than transcripts, which is no fault.
func (s *Source) PassesOver(err error) bool {
	return s.searched && (errors.Is(err, transcript.ErrUnknown) || errors.Is(err, transcript.ErrEmpty))
}

// Close releases the databases.
func (s *Source) Close() {
	for _, db := range s.databases {
		db.Close()
	}
}

var (
	extensions = []string{".json", ".jsonl", ".ndjson", ".gz", ".zst", ".db", ".sqlite", ".sqlite3"}

	// What the hosts keep beside their transcripts. The first holds credentials.
	otherFiles = []string{"auth.json", ".meta.json", "custom-title.json", "sessions-index.json", archive.FileName}
)

func (s *Source) addFolder(dir string) {
	if s.listed[dir] { // an agent's settings can name one twice
		return
	}
	s.listed[dir] = true
	if store.IsStorage(dir) {
		s.Items = append(s.Items, store.ListStorage(dir)...)
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.Items = append(s.Items, transcript.FailedItem(dir, errors.Unwrap(err)))
	}
	// The other folders in OpenCode's own hold snapshots of projects, and programs.
	hostData := len(databasesIn(dir)) > 0 || store.IsStorage(filepath.Join(dir, "storage"))
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(name, ".") || name == "node_modules" || name == claudecode.ResultsFolder:
		case entry.IsDir():
			if !hostData || store.IsStorage(path) {
				s.addFolder(path)
			}
		case slices.ContainsFunc(otherFiles, func(end string) bool { return strings.HasSuffix(name, end) }):
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			if info, err := os.Stat(path); err != nil {
				s.Items = append(s.Items, transcript.FailedItem(path, errors.Unwrap(err)))
			} else if info.Mode().IsRegular() {
				s.addFile(path, info)
			}
		}
	}
}

func (s *Source) addFile(path string, info os.FileInfo) {
	if info.Mode().IsRegular() && isDatabase(path) { // a pipe can be read only once
		s.addDatabase(path)
	} else {
		s.addText(path, info.Size())
	}
}

// version is one of several files that hold the same conversation.
type version struct {
	order string
	size  int64
	item  int
}

// addText keeps only the newest file of a conversation, where the names tell.
func (s *Source) addText(path string, size int64) {
	name, order := codex.Version(path)
	if name == "" {
		name, order = gemini.Version(path)
	}
	if other, copied := s.versions[name]; !copied || name == "" {
		s.versions[name], s.Items = version{order, size, len(s.Items)}, append(s.Items, s.fileItem(path))
	} else if cmp.Or(cmp.Compare(order, other.order), cmp.Compare(size, other.size)) > 0 {
		s.versions[name], s.Items[other.item] = version{order, size, other.item}, s.fileItem(path)
	}
}

func (s *Source) addDatabase(path string) {
	db, err := openDatabase(path)
	if err == nil {
		var items []transcript.Item
		items, err = db.List(path)
		s.databases, s.Items = append(s.databases, db), append(s.Items, items...)
	}
	if err != nil {
		s.Items = append(s.Items, transcript.FailedItem(path, err))
	}
}

// dropCopies keeps the newest copy of each session, since OpenCode leaves the old one behind when it migrates.
func (s *Source) dropCopies() {
	seen := map[string]int{}
	items := s.Items[:0]
	for _, item := range s.Items {
		if at, copied := seen[item.Session]; !copied || item.Session == "" {
			seen[item.Session], items = len(items), append(items, item)
		} else if item.Used > items[at].Used {
			items[at] = item
		}
	}
	s.Items = items
}

// Package source finds stored conversations, and picks the reader for each. It writes nothing.
package source

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/opencode/store"
	"fast-opencode-compaction/internal/format/transcript"
)

// Source is the conversations at one path, listed but not yet read.
type Source struct {
	Items     []transcript.Item
	databases []*store.Database
	searched  bool // it is a folder, and not a file that the user named
}

// Each visits the conversations at path, as [Open] finds them, and holds one at a time. An error comes with no transcript and
// names what could not be read; the rest follows it.
func Each(path string) iter.Seq2[*transcript.Transcript, error] {
	return func(yield func(*transcript.Transcript, error) bool) {
		source, err := Open(path)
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

// Open lists a file of any supported format, or a folder of them. For "" it lists the user's own OpenCode data, which may be none.
func Open(path string) (*Source, error) {
	s := &Source{}
	if path == "" {
		s.searched = true
		dir, err := dataDir()
		if err != nil {
			return nil, err
		}
		for _, path := range hostDatabases(dir) {
			s.addDatabase(path)
		}
		s.Items = append(s.Items, store.ListStorage(filepath.Join(dir, "storage"))...)
	} else if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		s.searched = true
		s.addFolder(path)
	} else {
		s.addFile(path, info)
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
	extensions = []string{".json", ".jsonl", ".ndjson", ".gz", ".db", ".sqlite", ".sqlite3"}

	// What the hosts keep beside their transcripts. The first holds credentials.
	otherFiles = []string{"auth.json", ".meta.json", "custom-title.json", "sessions-index.json", archive.FileName}
)

func (s *Source) addFolder(dir string) {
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
		s.Items = append(s.Items, fileItem(path))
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

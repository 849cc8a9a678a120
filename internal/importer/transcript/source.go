package transcript

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
)

// Source is the conversations at one path, listed but not yet read.
type Source struct {
	Items     []Item
	databases []*database
}

// Item is a session in OpenCode's storage, or a file.
type Item struct {
	// Conversation is what is known without reading: for a file, only the Stamp, which differs once the item has changed.
	archive.Conversation
	Origin string // for messages to the user

	read         func() ([]*Transcript, error)
	fewerPrompts func(n int) bool
}

// Read gives the item's conversations. Of a damaged item it gives what could be read, with an error that names the item.
func (item Item) Read() ([]*Transcript, error) {
	transcripts, err := item.read()
	if err != nil {
		err = fmt.Errorf("%s: %w", item.Origin, err)
	}
	return transcripts, err
}

// FewerPrompts reports whether the item is known, without reading it, to have fewer than n messages from the user.
func (item Item) FewerPrompts(n int) bool { return item.fewerPrompts != nil && item.fewerPrompts(n) }

func failedItem(origin string, err error) Item {
	return Item{Origin: origin, read: func() ([]*Transcript, error) { return nil, err }}
}

// Each visits the conversations at path, as [Open] finds them, and holds one at a time. An error comes with no transcript and
// names what could not be read; the rest follows it.
func Each(path string) iter.Seq2[*Transcript, error] {
	return func(yield func(*Transcript, error) bool) {
		source, err := Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer source.Close()
		for _, item := range source.Items {
			transcripts, err := item.Read()
			if err != nil && !yield(nil, err) {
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
		dir, err := dataDir()
		if err != nil {
			return nil, err
		}
		for _, path := range hostDatabases(dir) {
			s.addDatabase(path)
		}
		if storage := filepath.Join(dir, "storage"); isStorage(storage) {
			s.Items = append(s.Items, listStorage(storage)...)
		}
	} else if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		s.addFolder(path)
	} else {
		s.addFile(path, info)
	}
	s.dropCopies()
	return s, nil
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
	otherFiles = []string{"auth.json", ".meta.json", "sessions-index.json", archive.FileName}
)

func (s *Source) addFolder(dir string) {
	if isStorage(dir) {
		s.Items = append(s.Items, listStorage(dir)...)
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.Items = append(s.Items, failedItem(dir, errors.Unwrap(err)))
	}
	// The other folders in OpenCode's own hold snapshots of projects, and programs.
	hostData := len(databasesIn(dir)) > 0 || isStorage(filepath.Join(dir, "storage"))
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(name, ".") || name == "node_modules":
		case entry.IsDir():
			if !hostData || isStorage(path) {
				s.addFolder(path)
			}
		case slices.ContainsFunc(otherFiles, func(end string) bool { return strings.HasSuffix(name, end) }):
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			if info, err := os.Stat(path); err != nil {
				s.Items = append(s.Items, failedItem(path, errors.Unwrap(err)))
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
		var items []Item
		items, err = db.list()
		s.databases, s.Items = append(s.databases, db), append(s.Items, items...)
	}
	if err != nil {
		s.Items = append(s.Items, failedItem(path, err))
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

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/opencode/store"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/format/transcript"
)

// Location names one conversation of a host.
type Location struct {
	Session string
	File    string // Pi's session file; "" for OpenCode's own data
	Leaf    string // the entry in that file at which the branch ends; "" for the last
}

// Read gives one conversation. With after, it gives only what follows the message with that id and its results;
// in a database it reads no others.
func Read(at Location, after string) (*transcript.Transcript, error) {
	if at.File != "" {
		return readBranch(at, after)
	}
	dir, err := dataDir()
	if err != nil {
		return nil, err
	}
	failure := transcript.ErrNotFound
	for _, path := range hostDatabases(dir) {
		t, err := readFrom(path, at.Session, after)
		if err == nil {
			return t, nil
		} else if !errors.Is(err, transcript.ErrNotFound) {
			failure = fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil, failure
}

func readBranch(at Location, after string) (*transcript.Transcript, error) {
	var transcripts []*transcript.Transcript
	file, err := transcript.Open(at.File)
	if err == nil {
		defer file.Close()
		transcripts, err = pi.ReadSession(file, at.Leaf, transcript.Options{})
	}
	if len(transcripts) == 0 { // a damaged line, which Pi skips too, does not count
		if err == nil || errors.Is(err, os.ErrNotExist) {
			return nil, transcript.ErrNotFound
		}
		return nil, fmt.Errorf("%s: %w", at.File, err)
	}
	t := transcripts[len(transcripts)-1]
	rest, found := t.Messages, after == ""
	for after != "" && len(rest) > 0 && (!found || rest[0].ID == "") {
		found, rest = found || rest[0].ID == after, rest[1:]
	}
	if !found {
		return nil, transcript.ErrNotFound
	}
	t.Messages = rest
	return t, nil
}

// dataDir follows OpenCode, which uses the same folder on every system.
func dataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return filepath.Join(dir, "opencode"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "opencode"), err
}

func hostDatabases(dir string) []string {
	path := os.Getenv("OPENCODE_DB")
	if path == "" {
		return databasesIn(dir)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if _, err := os.Stat(path); err != nil { // as for ":memory:"
		return nil
	}
	return []string{path}
}

// databasesIn gives opencode.db, and then those of the other release channels.
func databasesIn(dir string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir) // a missing folder has none
	for _, entry := range slices.Backward(entries) {
		if channel, _ := filepath.Match("opencode-*.db", entry.Name()); channel || entry.Name() == "opencode.db" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func isDatabase(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16))
	return string(start) == "SQLite format 3\x00"
}

func openDatabase(path string) (*store.Database, error) {
	db, err := store.OpenDatabase(archive.URI(path, "mode=ro&_pragma=busy_timeout(2000)"))
	if _, noLog := os.Stat(path + "-wal"); err != nil && noLog != nil {
		// A reader needs to create the log, which a read-only folder forbids. No host is writing there.
		return store.OpenDatabase(archive.URI(path, "mode=ro&immutable=1"))
	}
	return db, err
}

func readFrom(path, session, after string) (*transcript.Transcript, error) {
	db, err := openDatabase(path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return db.ReadSession(session, after)
}

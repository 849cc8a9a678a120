package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/format/transcript"

	"github.com/tidwall/gjson"
)

// IsStorage reports whether dir is the folder in which OpenCode kept one JSON file for each session, message and part.
func IsStorage(dir string) bool {
	return isDir(filepath.Join(dir, "session")) && isDir(filepath.Join(dir, "message"))
}

// ListStorage gives the sessions in such a folder.
func ListStorage(dir string) []transcript.Item {
	var items []transcript.Item
	projects, _ := os.ReadDir(filepath.Join(dir, "session")) // a missing folder has none
	for _, project := range projects {
		if !project.IsDir() {
			continue
		}
		paths, err := jsonFiles(filepath.Join(dir, "session", project.Name()))
		if err != nil {
			items = append(items, transcript.FailedItem(dir, err))
		}
		for _, path := range paths {
			items = append(items, storageItem(dir, path))
		}
	}
	return items
}

func storageItem(dir, path string) transcript.Item {
	info, err := transcript.ReadJSON(path)
	if err != nil {
		return transcript.FailedItem(path, err)
	}
	about := describeSession(info)
	about.Session = cmp.Or(about.Session, transcript.Stem(path))
	messages, err := jsonFiles(filepath.Join(dir, "message", transcript.Stem(path)))
	if err != nil {
		return transcript.FailedItem(path, err)
	}
	// The host writes a message's file again when its parts are complete.
	about.Stamp = transcript.FileStamp(append(messages, path)...)
	return transcript.Item{Info: about, Origin: path, Read: func(options transcript.Options) ([]*transcript.Transcript, error) {
		t := transcript.New(about, options)
		err := addStored(t, dir, messages)
		return []*transcript.Transcript{t.Finish()}, err
	}}
}

// addStored adds the messages that can be read, and names the files that cannot.
func addStored(t *transcript.Transcript, dir string, paths []string) error {
	type stored struct {
		id   string
		time int64
		data gjson.Result
	}
	var failures []error
	readAll := func(paths []string) (values []stored) {
		for _, path := range paths {
			if data, err := transcript.ReadJSON(path); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", path, err))
			} else {
				values = append(values, stored{transcript.Stem(path), data.Get("time.created").Int(), data})
			}
		}
		return values
	}
	messages := readAll(paths)
	// Ids wrap around every two years, so they only break ties.
	slices.SortStableFunc(messages, func(a, b stored) int { return cmp.Compare(a.time, b.time) })
	for _, message := range messages {
		paths, err := jsonFiles(filepath.Join(dir, "part", message.id))
		failures = append(failures, err)
		var parts []gjson.Result
		for _, part := range readAll(paths) {
			parts = append(parts, part.data)
		}
		addV1(t, message.id, message.data, parts)
	}
	return errors.Join(failures...)
}

// jsonFiles lists by name. A missing folder has none.
func jsonFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var paths []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

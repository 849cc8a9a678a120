package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// isStorage reports whether dir is the folder in which OpenCode kept one JSON file for each session, message and part.
func isStorage(dir string) bool {
	return isDir(filepath.Join(dir, "session")) && isDir(filepath.Join(dir, "message"))
}

func listStorage(dir string) []Item {
	var items []Item
	projects, _ := os.ReadDir(filepath.Join(dir, "session")) // isStorage has seen it
	for _, project := range projects {
		if !project.IsDir() {
			continue
		}
		paths, err := jsonFiles(filepath.Join(dir, "session", project.Name()))
		if err != nil {
			items = append(items, failedItem(dir, err))
		}
		for _, path := range paths {
			items = append(items, storageItem(dir, path))
		}
	}
	return items
}

func storageItem(dir, path string) Item {
	info, err := readJSON(path)
	if err != nil {
		return failedItem(path, err)
	}
	about := describeSession(info)
	about.Session = cmp.Or(about.Session, stem(path))
	messages, err := jsonFiles(filepath.Join(dir, "message", stem(path)))
	if err != nil {
		return failedItem(path, err)
	}
	// The host writes a message's file again when its parts are complete.
	about.Stamp = fileStamp(append(messages, path)...)
	return Item{Conversation: about, Origin: path, read: func() ([]*Transcript, error) {
		t := &Transcript{Conversation: about}
		err := t.addStored(dir, messages)
		return []*Transcript{t.finish()}, err
	}}
}

// addStored adds the messages that can be read, and names the files that cannot.
func (t *Transcript) addStored(dir string, paths []string) error {
	type stored struct {
		id   string
		time int64
		data gjson.Result
	}
	var failures []error
	readAll := func(paths []string) (values []stored) {
		for _, path := range paths {
			if data, err := readJSON(path); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", path, err))
			} else {
				values = append(values, stored{stem(path), data.Get("time.created").Int(), data})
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
		t.addV1(message.id, message.data, parts)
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

func readJSON(path string) (gjson.Result, error) {
	text, err := readText(path)
	if err != nil {
		return gjson.Result{}, err
	}
	return parseJSON(text)
}

func stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".json")
	return name
}

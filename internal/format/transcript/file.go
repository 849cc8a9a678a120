package transcript

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/jsonc"
	"fast-opencode-compaction/internal/textutil"
)

// maxFileBytes bounds a text file, which is read whole.
const maxFileBytes = 1 << 30

var errTooLarge = errors.New("larger than the limit of 1 GiB for a text file")

// Item is a stored session or a file, listed but not yet read.
type Item struct {
	Info          // what is known without reading: for a file, only the Stamp
	Origin string // for messages to the user
	// Read gives the item's conversations. Of a damaged item it gives what could be read, with an error.
	Read func() ([]*Transcript, error)
	// FewerPrompts, if set, reports without reading the item that it has fewer than n messages from the user.
	FewerPrompts func(n int) bool
}

// FailedItem stands for something that could not be listed.
func FailedItem(origin string, err error) Item {
	return Item{Origin: origin, Read: func() ([]*Transcript, error) { return nil, err }}
}

// FileStamp differs once any of the files has changed.
func FileStamp(paths ...string) string {
	var fields []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			path, _ = filepath.Abs(path)
			fields = append(fields, path, strconv.FormatInt(info.Size(), 10), strconv.FormatInt(info.ModTime().UnixNano(), 10))
		}
	}
	return conversation.NewRef(fields...).String()
}

// ReadText undoes gzip and a byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return "", errTooLarge
	}
	content, _, err := Gunzip(file)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(textutil.Reader(content), maxFileBytes+1)); err != nil {
		return "", err
	}
	if text.Len() > maxFileBytes {
		return "", errTooLarge
	}
	return text.String(), nil
}

// Gunzip gives a stream's content, and whether gzip had packed it.
func Gunzip(in io.Reader) (content io.Reader, packed bool, err error) {
	buffered := bufio.NewReader(in)
	switch magic, err := buffered.Peek(2); {
	case err != nil && err != io.EOF:
		return nil, false, err
	case string(magic) != "\x1f\x8b":
		return buffered, false, nil
	}
	content, err = gzip.NewReader(buffered)
	return content, true, err
}

// ParseJSON allows comments and trailing commas.
func ParseJSON(text string) (gjson.Result, error) {
	if json.Valid([]byte(text)) {
		return gjson.Parse(text), nil
	}
	content, err := jsonc.Standardize([]byte(text))
	return gjson.ParseBytes(content), err
}

// ParseLines gives the lines that are JSON, and names the first that is not.
func ParseLines(text string) (entries []gjson.Result, damage error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" || strings.HasPrefix(line, "//") {
			continue
		}
		if entry, err := ParseJSON(line); err == nil {
			entries = append(entries, entry)
		} else if damage == nil {
			damage = fmt.Errorf("line %d is not JSON; the lines that are have been read", number)
		}
	}
	return entries, damage
}

// Stem gives a JSON file's name without its extensions.
func Stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".json")
	return name
}

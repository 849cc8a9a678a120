package transcript

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/textutil"
)

// maxFileBytes bounds a text file, which is read whole.
const maxFileBytes = 1 << 30

var (
	errUnknown  = errors.New("not a transcript: expected an OpenCode database or export, a Pi or Claude Code session, or {messages}")
	errTooLarge = errors.New("larger than the limit of 1 GiB for a text file")
)

func fileItem(path string) Item {
	stamp := fileStamp(path)
	return Item{Conversation: archive.Conversation{Stamp: stamp}, Origin: path, read: func() ([]*Transcript, error) {
		transcripts, err := readFile(path, "")
		if len(transcripts) > 0 {
			transcripts[len(transcripts)-1].Stamp = stamp // the last, so that it vouches for the others
		}
		return transcripts, err
	}}
}

func fileStamp(paths ...string) string {
	var fields []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			path, _ = filepath.Abs(path)
			fields = append(fields, path, strconv.FormatInt(info.Size(), 10), strconv.FormatInt(info.ModTime().UnixNano(), 10))
		}
	}
	return conversation.NewRef(fields...).String()
}

// readFile tells the text formats apart by their content. Where some lines are damaged, it gives the rest with the error.
func readFile(path, leaf string) ([]*Transcript, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if start := strings.IndexByte(text, '{'); start > 0 && strings.HasPrefix(text, "Exporting session") { // a notice of 1.x
		text = text[start:]
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the file is empty")
	}

	document, err := parseJSON(text)
	switch {
	case err == nil && document.Get("messages").IsArray() && document.Get("info.id").Str != "":
		return []*Transcript{readExport(document)}, nil
	case err == nil && document.Get("messages").IsArray() && document.Get("messages.0.content").IsArray():
		return []*Transcript{readRecording(stem(path), document)}, nil
	}
	entries, damage := parseLines(text)
	switch {
	case slices.ContainsFunc(entries, isPiHeader):
		t, err := readPi(entries, leaf)
		if err != nil {
			return nil, err
		}
		return []*Transcript{t}, damage
	case slices.ContainsFunc(entries, isClaudeEntry):
		return readClaude(entries), damage
	}
	return nil, cmp.Or(err, errUnknown)
}

// readText undoes gzip and a byte order mark.
func readText(path string) (string, error) {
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

// parseJSON allows comments and trailing commas.
func parseJSON(text string) (gjson.Result, error) {
	content := []byte(text)
	if json.Valid(content) {
		return gjson.Parse(text), nil
	}
	content, err := hujson.Standardize(append(bytes.TrimSuffix(content, []byte("\n")), '\n')) // a line comment needs its end
	if err != nil {
		return gjson.Result{}, fmt.Errorf("invalid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return gjson.ParseBytes(content), nil
}

// parseLines gives the lines that are JSON, and names the first that is not.
func parseLines(text string) (entries []gjson.Result, damage error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" || strings.HasPrefix(line, "//") {
			continue
		}
		if entry, err := parseJSON(line); err == nil {
			entries = append(entries, entry)
		} else if damage == nil {
			damage = fmt.Errorf("line %d is not JSON; the lines that are have been read", number)
		}
	}
	return entries, damage
}

// readRecording reads {messages} in the shape of OpenCode's context event.
func readRecording(name string, document gjson.Result) *Transcript {
	t := &Transcript{Messages: conversation.Decode(opencode.Host{}, document.Get("messages|@ugly"))}
	t.Host, t.Title, t.Agent = OpenCode, name, document.Get("agent").Str
	t.Model = cmp.Or(modelName(document.Get("model.providerID").Str, document.Get("model.id").Str), document.Get("source.model").Str)
	if t.Session = document.Get("sessionID").Str; t.Session != "" {
		t.Title = "" // the host has a better one
	} else {
		t.Session = name + "-" + conversation.New(t.Messages[0]).Messages[0].Key.String()
	}
	return t.finish()
}

package source

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/claudecode"
	"fast-opencode-compaction/internal/format/codex"
	"fast-opencode-compaction/internal/format/gemini"
	"fast-opencode-compaction/internal/format/opencode/store"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/format/transcript"
)

// format is one kind of text file. To support another, add it to one of the two lists.
type format[Read any] struct {
	matches func(gjson.Result) bool // a document's head, or a line
	read    Read
}

type (
	documentFormat = format[func(file *transcript.File, head gjson.Result, options transcript.Options) ([]*transcript.Transcript, error)]
	lineFormat     = format[func(*transcript.File, transcript.Options) ([]*transcript.Transcript, error)]
)

var (
	// documentFormats are one JSON object each. headMembers are the members that they are shown.
	documentFormats = []documentFormat{{store.IsExport, store.ReadExport}, {store.IsRecording, store.ReadRecording}, {gemini.IsDocument, gemini.ReadDocument}}
	headMembers     = append([]string{"messages", "info", "sessionID", "agent", "model", "source"}, gemini.Members...)
)

// lineFormats have one JSON object a line.
func (s *Source) lineFormats() []lineFormat {
	readPi := func(file *transcript.File, options transcript.Options) ([]*transcript.Transcript, error) {
		return pi.ReadSession(file, "", options)
	}
	return []lineFormat{{pi.IsEntry, readPi}, {claudecode.IsEntry, claudecode.Read}, {codex.IsEntry, s.rollouts.Read}, {gemini.IsEntry, gemini.ReadLog}}
}

// sampleLines is how many lines vote on a file's format, so that a stray one does not decide it.
const sampleLines = 20

// ErrUnknownJSON is the error for a file that is sound, but that no reader knows.
var ErrUnknownJSON = fmt.Errorf("%w: it is valid JSON, of an unknown format (known: OpenCode's exports, the sessions of Pi, Claude Code, Codex and Gemini CLI, and {messages})",
	transcript.ErrUnknown)

func (s *Source) fileItem(path string) transcript.Item {
	stamp := transcript.FileStamp(path)
	return transcript.Item{Info: transcript.Info{Stamp: stamp}, Origin: path, Read: func(options transcript.Options) ([]*transcript.Transcript, error) {
		options.Folders = s.Folders
		transcripts, err := s.readFile(path, options)
		if len(transcripts) > 0 {
			transcripts[len(transcripts)-1].Stamp = stamp // the last, so that it is stored only after the others
		}
		return transcripts, err
	}}
}

// readFile tells the text formats apart by their content. Where some lines are damaged, it gives the rest with the error.
func (s *Source) readFile(path string, options transcript.Options) ([]*transcript.Transcript, error) {
	file, err := transcript.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	file.Growing = s.Path == "" && filepath.Ext(path) == ".jsonl"
	head, invalid := file.Document(headMembers...)
	for _, f := range documentFormats {
		if f.matches(head) {
			return f.read(file, head, options)
		}
	}
	lineFormats := s.lineFormats()
	votes, total := make([]int, len(lineFormats)), 0
	for entry := range file.Lines() {
		if i := slices.IndexFunc(lineFormats, func(f lineFormat) bool { return f.matches(entry) }); i >= 0 {
			votes[i]++
			if total++; total == sampleLines {
				break
			}
		}
	}
	if errors.Is(file.Damage, transcript.ErrEmpty) {
		return nil, file.Damage
	} else if total == 0 {
		return nil, cmp.Or(invalid, ErrUnknownJSON)
	}
	return lineFormats[slices.Index(votes, slices.Max(votes))].read(file, options)
}

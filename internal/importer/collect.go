package importer

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/project"
)

// heldBytes is how much of one item's content stays in memory. The rest waits in a scratch file until it is stored.
const heldBytes = 8 << 20

// Where a record's content is, if it is not at an offset in the scratch file.
const (
	inMemory = -1
	omitted  = -2
)

// collector turns one item's messages into records as they are read. A merge needs all of a conversation's records at once,
// but the content of only one.
type collector struct {
	detail Detail
	dryRun bool // no content is needed

	records map[*transcript.Transcript]*records
	held    int
	err     error

	file    *os.File
	release func()
	writer  *bufio.Writer
	size    int64
}

type records struct {
	latest *conversation.Conversation
	list   []conversation.Record
	at     []int64 // where each one's content is
	clues  project.Clues
}

func newCollector(detail Detail, dryRun bool) *collector {
	return &collector{detail: detail, dryRun: dryRun, records: map[*transcript.Transcript]*records{}}
}

func (c *collector) options() transcript.Options {
	return transcript.Options{Sink: c.add, WholeResults: c.detail >= Full && !c.dryRun}
}

func (c *collector) add(t *transcript.Transcript, messages []conversation.Message) {
	r := c.records[t]
	if r == nil {
		r = &records{latest: conversation.New()}
		c.records[t] = r
	}
	r.latest.Append(messages...)
	for _, record := range r.latest.Drain() {
		addClues(&r.clues, record)
		at, taken := int64(inMemory), c.detail.takes(t, &record)
		// A string that is kept is copied, since it would otherwise keep the whole line that it was cut from.
		record.Tool, record.Files = strings.Clone(record.Tool), slices.Clone(record.Files)
		for i, file := range record.Files {
			record.Files[i].Mime, record.Files[i].Name = strings.Clone(file.Mime), strings.Clone(file.Name)
		}
		fields, size := content(&record), 0
		for _, field := range fields {
			size += len(*field)
		}
		switch {
		case !taken:
			at = omitted
		case c.dryRun:
		case c.held+size <= heldBytes:
			c.held += size
		default:
			at = c.spill(fields)
		}
		for _, field := range fields {
			if at != inMemory || c.dryRun {
				*field = ""
			}
			*field = strings.Clone(*field)
		}
		r.list, r.at = append(r.list, record), append(r.at, at)
	}
}

// content points to the fields of a record that can be large.
func content(record *conversation.Record) []*string {
	fields := []*string{&record.Input, &record.Text}
	for i := range record.Files {
		fields = append(fields, &record.Files[i].URI)
	}
	return fields
}

// spill writes each field after its length, and gives the offset.
func (c *collector) spill(fields []*string) int64 {
	if c.file == nil && c.err == nil {
		c.file, c.release, c.err = transcript.Scratch()
		c.writer = bufio.NewWriterSize(c.file, 256<<10)
	}
	at := c.size
	for _, field := range fields {
		if c.err == nil { // the writer keeps its first error
			_, _ = c.writer.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(*field))))
			_, c.err = c.writer.WriteString(*field)
			c.size += 8 + int64(len(*field))
		}
	}
	return at
}

// finish ends the reading, and gives any fault of the scratch file.
func (c *collector) finish() error {
	if c.err == nil && c.file != nil {
		c.err = c.writer.Flush()
	}
	return c.err
}

// clues gives what a transcript says about its repository. Call it before batch.
func (c *collector) clues(t *transcript.Transcript) *project.Clues {
	var clues project.Clues
	if r := c.records[t]; r != nil {
		clues = r.clues
	}
	clues.HostID, clues.Branch = t.ProjectID, t.Branch
	clues.AddCheckout(t.Remote, t.Commit)
	return &clues
}

// batch gives the records of a transcript that has messages. It is valid until release is called.
func (c *collector) batch(t *transcript.Transcript) archive.Batch {
	list, at, file := c.records[t].list, c.records[t].at, c.file
	delete(c.records, t)
	return archive.Batch{
		Records: list,
		Omit:    func(i int) bool { return at[i] == omitted },
		Load: func(i int) (conversation.Record, error) {
			if at[i] == inMemory {
				return list[i], nil
			}
			return load(file, at[i], list[i])
		},
	}
}

func load(file io.ReaderAt, at int64, record conversation.Record) (conversation.Record, error) {
	record.Files = slices.Clone(record.Files)
	for _, field := range content(&record) {
		var length [8]byte
		if _, err := file.ReadAt(length[:], at); err != nil {
			return record, err
		}
		text := make([]byte, binary.LittleEndian.Uint64(length[:]))
		if _, err := file.ReadAt(text, at+8); err != nil {
			return record, err
		}
		*field, at = string(text), at+8+int64(len(text))
	}
	return record, nil
}

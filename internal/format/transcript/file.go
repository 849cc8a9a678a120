package transcript

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// MaxFileBytes bounds a text file, once unpacked.
const MaxFileBytes = 1 << 30

// ErrTooLarge is the error for a file past MaxFileBytes.
var ErrTooLarge = errors.New("larger than the limit of 1 GiB for a text file")

// File is a text file that can be read several times, a piece at a time. What is appended after Open is not seen.
type File struct {
	Path  string
	Close func()
	// Damage is the first fault that Lines or Elements met.
	Damage error
	// Growing says that an agent may be appending to the file, so that an unfinished last line is no damage.
	Growing bool

	content  *io.SectionReader
	size     int64  // unpacked
	standard []byte // the text without its comments and trailing commas, if Document had to take them out
}

// Open opens a file or a pipe, which may be compressed. Its errors do not name the file.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	f := &File{Path: path, Close: func() { file.Close() }}
	if err := f.measure(file); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// measure finds the size, so that a file past the limit is refused before any of it is parsed.
func (f *File) measure(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if f.size = info.Size(); !info.Mode().IsRegular() {
		pipe := file
		defer pipe.Close()
		copied, release, err := Scratch()
		if err != nil {
			return err
		}
		file, f.Close = copied, release
		if f.size, err = io.Copy(file, io.LimitReader(pipe, MaxFileBytes+1)); err != nil {
			return err
		}
	}
	f.content = io.NewSectionReader(file, 0, f.size)
	unpacked, packed, err := Unpack(f.content)
	if packed && err == nil && f.size <= MaxFileBytes {
		f.size, err = io.Copy(io.Discard, io.LimitReader(unpacked, MaxFileBytes+1))
	}
	if f.size > MaxFileBytes {
		return ErrTooLarge
	}
	return err
}

// text reads from the start, as UTF-8.
func (f *File) text() (*bufio.Reader, error) {
	if f.standard != nil {
		return bufio.NewReader(bytes.NewReader(f.standard)), nil
	}
	content, _, err := Unpack(io.NewSectionReader(f.content, 0, f.content.Size()))
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(textutil.Reader(content), int(min(f.size+64, 64<<10)))
	const notice = "Exporting session" // which OpenCode 1.x prints before its JSON
	if start, _ := text.Peek(len(notice)); string(start) == notice {
		if _, err := text.ReadSlice('{'); err == nil {
			return text, text.UnreadByte()
		}
	}
	return text, nil
}

// Finish finishes the conversations that were found in the file. The file's own comes last: the one that it is named after, or
// else the longest. Any other may be only a stray piece of one that has a file of its own, so it is partial.
func (f *File) Finish(found []*Transcript) []*Transcript {
	if len(found) == 0 {
		return nil
	}
	named := func(t *Transcript) int {
		if t.Length > 0 && strings.HasSuffix(Stem(f.Path), t.Session[strings.LastIndexByte(t.Session, ':')+1:]) {
			return 1
		}
		return 0
	}
	for _, t := range found {
		t.Finish()
	}
	own := slices.MaxFunc(found, func(a, b *Transcript) int { return cmp.Or(named(a)-named(b), a.Length-b.Length) })
	found = slices.DeleteFunc(found, func(t *Transcript) bool { return t == own || t.Length == 0 })
	for _, t := range found {
		t.Partial = true
	}
	return append(found, own)
}

// Scratch makes a temporary file in the state folder, which is private.
func Scratch() (file *os.File, release func(), err error) {
	dir, err := config.StateDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, nil, err
	}
	if file, err = os.CreateTemp(dir, "scratch-*"); err != nil {
		return nil, nil, err
	}
	os.Remove(file.Name()) // except on Windows this works at once, and then not even a kill leaves the file behind
	return file, func() { file.Close(); os.Remove(file.Name()) }, nil
}

// readerVersion is raised when a reader comes to take more from the same file, so that the file is imported again.
const readerVersion = "2"

// FileStamp differs once any of the files has changed.
func FileStamp(paths ...string) string {
	fields := []string{readerVersion}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			path, _ = filepath.Abs(path)
			fields = append(fields, path, strconv.FormatInt(info.Size(), 10), strconv.FormatInt(info.ModTime().UnixNano(), 10))
		}
	}
	return conversation.NewRef(fields...).String()
}

// Home gives the folder that a variable names, or else that path in the user's home folder, or "" for a user who has none.
func Home(variable, path string) string {
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, path)
}

// Unpack gives a stream's content, and whether gzip or Zstandard had packed it.
func Unpack(in io.Reader) (content io.Reader, packed bool, err error) {
	buffered := bufio.NewReader(in)
	switch magic, err := buffered.Peek(4); {
	case err != nil && err != io.EOF:
		return nil, false, err
	case string(magic) == "\x28\xb5\x2f\xfd":
		content, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)) // starts no goroutine
		return content, true, err
	case !bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return buffered, false, nil
	}
	content, err = gzip.NewReader(buffered)
	return content, true, err
}

// Stem gives a JSON file's name without its extensions.
func Stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".json")
	return name
}

package transcript

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/jsonc"
)

const (
	// maxLineBytes bounds a line, which is held whole. It is twice the largest request that Anthropic's API takes.
	maxLineBytes = 64 << 20
	// maxCommentedBytes bounds a document with comments or trailing commas, whose syntax tree is held whole.
	maxCommentedBytes = 16 << 20
)

// The errors for a file that is no transcript.
var (
	ErrEmpty   = errors.New("the file is empty")
	ErrUnknown = errors.New("not a transcript")
)

// What JavaScript writes is accepted, lone surrogates included. jsontext refuses nesting past jsonc.MaxDepth.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Parse checks one JSON value, which may have comments and trailing commas. It copies the text.
func Parse(text []byte) (value gjson.Result, err error) {
	if !jsontext.Value(text).IsValid(lenient...) {
		text, err = jsonc.Standardize(text)
	}
	return gjson.Parse(string(text)), err
}

// ReadJSON reads a small file whole.
func ReadJSON(path string) (gjson.Result, error) {
	f, err := Open(path)
	if err != nil {
		return gjson.Result{}, err
	}
	defer f.Close()
	text, err := f.whole()
	if err != nil {
		return gjson.Result{}, err
	}
	return Parse(text)
}

func (f *File) whole() ([]byte, error) {
	text, err := f.text()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

// Lines visits the lines that are JSON objects.
func (f *File) Lines() iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		text, err := f.text()
		var line []byte
		for number := 1; err == nil; number++ {
			line, err = readLine(text, line[:0])
			if len(line) > maxLineBytes {
				f.damaged(number, "is longer than the limit of 64 MiB")
				continue
			}
			// A carriage return alone ends a line too. No JSON string holds one.
			for piece := range bytes.SplitSeq(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), []byte("\r")) {
				if f.Damage != nil && (bytes.IndexByte(piece, '{') < 0 || bytes.IndexByte(piece, '}') < 0) {
					continue // a quick way through an indented document, in which no line is an object
				}
				if entry, invalid := Parse(piece); errors.Is(invalid, jsonc.ErrTooDeep) {
					f.damaged(number, "has "+jsonc.ErrTooDeep.Error())
				} else if invalid != nil && err == io.EOF && f.Growing {
					if number == 1 {
						f.Damage = ErrEmpty
					}
				} else if invalid != nil && !errors.Is(invalid, jsonc.ErrEmpty) {
					f.damaged(number, "is not JSON")
				} else if entry.IsObject() && !yield(entry) {
					return
				}
			}
		}
		if err != io.EOF {
			f.Damage = err
		}
	}
}

func (f *File) damaged(line int, fault string) {
	if f.Damage == nil {
		f.Damage = fmt.Errorf("line %d %s; the other lines have been read", line, fault)
	}
}

// readLine appends a line to the buffer. Of one that is too long it keeps only enough to show that.
func readLine(text *bufio.Reader, line []byte) ([]byte, error) {
	for {
		piece, err := text.ReadSlice('\n')
		if len(line) <= maxLineBytes {
			line = append(line, piece...)
		}
		if err != bufio.ErrBufferFull {
			return line, err
		}
	}
}

// Document checks the file's first JSON value, and gives enough of it to tell its format: the named members, with only the first
// element of each that is an array. The error is ErrEmpty, ErrUnknown for a text that does not even begin as JSON, or the fault.
func (f *File) Document(members ...string) (gjson.Result, error) {
	head, began, err := f.head(members)
	switch {
	case err == nil:
		return head, nil
	case f.size > maxCommentedBytes && err == io.EOF:
		return head, ErrEmpty
	case f.size > maxCommentedBytes && began:
		return head, describeFault(err)
	case f.size <= maxCommentedBytes:
		text, err := f.whole()
		if err != nil {
			return head, err
		}
		if f.standard, err = jsonc.Standardize(text); err == nil {
			head, _, err = f.head(members)
			return head, err
		} else if errors.Is(err, jsonc.ErrEmpty) {
			return head, ErrEmpty
		} else if began || bytes.HasPrefix(bytes.TrimSpace(text), []byte("/")) {
			return head, err
		}
	}
	return head, fmt.Errorf("%w: it is not JSON", ErrUnknown)
}

// describeFault leaves out the error's JSON pointer, which quotes the text and can be very long.
func describeFault(err error) error {
	if syntax := new(jsontext.SyntacticError); errors.As(err, &syntax) {
		return fmt.Errorf("byte %d: not valid JSON: %w", syntax.ByteOffset, syntax.Err)
	}
	return err
}

func (f *File) head(members []string) (_ gjson.Result, began bool, err error) {
	head := []byte("{")
	keep := func(decoder *jsontext.Decoder) error {
		value, err := decoder.ReadValue()
		head = append(head, value...)
		return err
	}
	began, err = f.members(members, func(name string, decoder *jsontext.Decoder) error {
		if head = append(head, `"`+name+`":`...); decoder.PeekKind() != '[' {
			defer func() { head = append(head, ',') }()
			return keep(decoder)
		}
		head = append(head, '[')
		next := keep
		defer func() { head = append(head, "],"...) }()
		return within(decoder, func() error {
			defer func() { next = (*jsontext.Decoder).SkipValue }()
			return next(decoder)
		})
	})
	if err != nil {
		return gjson.Result{}, began, err
	}
	return gjson.Parse(string(bytes.TrimSuffix(head, []byte(","))) + "}"), began, nil
}

// Elements visits the elements of an array that is a member of the file's Document.
func (f *File) Elements(member string, visit func(gjson.Result)) {
	_, err := f.members([]string{member}, func(_ string, decoder *jsontext.Decoder) error {
		if decoder.PeekKind() != '[' {
			return decoder.SkipValue()
		}
		return within(decoder, func() error {
			value, err := decoder.ReadValue()
			if err == nil {
				visit(gjson.Parse(string(value)))
			}
			return err
		})
	})
	f.Damage = cmp.Or(f.Damage, err)
}

// members lets read consume the named members of the first value. It reports whether that began as an object or an array.
func (f *File) members(names []string, read func(string, *jsontext.Decoder) error) (began bool, err error) {
	text, err := f.text()
	if err != nil {
		return true, err
	}
	decoder := jsontext.NewDecoder(text, lenient...)
	if kind := decoder.PeekKind(); kind == '[' {
		return true, decoder.SkipValue()
	} else if kind != '{' {
		_, err := decoder.ReadToken()
		return false, cmp.Or(err, ErrUnknown) // a log that begins with a date is no number
	}
	return true, within(decoder, func() error {
		name, err := decoder.ReadToken()
		if err != nil {
			return err
		} else if name := name.String(); slices.Contains(names, name) {
			return read(name, decoder)
		}
		return decoder.SkipValue()
	})
}

// within consumes an object or an array, and calls next for each of its members or elements.
func within(decoder *jsontext.Decoder, next func() error) error {
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		err = next()
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

package setup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// reasonToLeave is an error that only means that a text belongs to the user.
type reasonToLeave struct{ error }

var (
	errEdited  = reasonToLeave{errors.New("it has been edited")} // it no longer matches its marker's checksum
	errNotOurs = reasonToLeave{errors.New("it was there before")}
)

// checksum ignores white space, which git and formatters change.
func checksum(text string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(strings.Join(strings.Fields(text), " "))))
}

// markers are the two comment lines around our part of someone else's file.
type markers struct{ open, close string }

var (
	markdownMarkers = markers{"<!-- ", " -->"}
	shellMarkers    = markers{"# ", ""}
)

func (m markers) begin() string { return m.open + Name + ":begin" }
func (m markers) end() string   { return m.open + Name + ":end" + m.close }

// wrap gives the block, with no line end after it.
func (m markers) wrap(body, lineEnd string) string {
	return strings.ReplaceAll(m.begin()+" "+checksum(body)+m.close+"\n"+body+m.end(), "\n", lineEnd)
}

// block is the byte range of a marked block, without its last line end.
type block struct {
	start, end int
	sum        string
}

// find gives nil for a text with no block.
func (m markers) find(text string) (*block, error) {
	var found *block
	offset, body := 0, 0
	for line := range strings.Lines(text) {
		start, content := offset, strings.TrimRight(line, whiteSpace)
		offset += len(line)
		if rest, ok := strings.CutPrefix(content, bom); ok {
			start, content = start+len(bom), rest
		}
		sum, begins := strings.CutPrefix(content, m.begin())
		switch {
		case begins && found == nil:
			found, body = &block{start: start, sum: strings.TrimSpace(strings.TrimSuffix(sum, m.close))}, offset
		case content == m.end() && found != nil && found.end == 0:
			found.end = start + len(content)
		case begins || content == m.end():
			return nil, fmt.Errorf("line %d: a marker is out of place; remove it", lineOf(text, start))
		}
	}
	switch {
	case found == nil:
		return nil, nil
	case found.end == 0:
		return nil, fmt.Errorf("line %d: the block has no end marker; add the line %s where it ends", lineOf(text, found.start), m.end())
	case found.sum != checksum(text[body:found.end-len(m.end())]):
		return nil, errEdited
	}
	return found, nil
}

// put brings the block up to date, or has insert add it.
func (m markers) put(text, body, lineEnd string, insert func(block string) string) (string, error) {
	present, err := m.find(text)
	switch {
	case err != nil:
		return text, err
	case present == nil:
		return insert(m.wrap(body, lineEnd)), nil
	case present.sum == checksum(body):
		return text, nil
	}
	return splice(text, present.start, present.end, m.wrap(body, lineEnd)), nil
}

// around gives the text before and after the block's lines. A block that was added to a last line with no line end has
// none itself, and takes the one before it along.
func (b *block) around(text, lineEnd string) (before, after string) {
	before, after = text[:b.start], text[b.end:]
	if after == "" {
		return strings.TrimSuffix(before, lineEnd), ""
	}
	_, after, _ = strings.Cut(after, "\n")
	return before, after
}

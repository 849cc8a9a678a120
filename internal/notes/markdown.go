package notes

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// docs/notes.md describes the file.
const (
	signature   = "`fast-opencode-compaction note import` reads this file"
	preamble    = "# Notes\n\n<!-- " + signature + `. Each "##" heading starts a note. -->` + "\n"
	pinnedMark  = "(pinned)"
	unnamedMark = "(unnamed)"

	verbatimInfo = "note"        // of a fence that holds a note's lines as they are
	quotedInfo   = "note quoted" // of one that holds each as a quoted string
)

var (
	fenceLine = regexp.MustCompile("^ {0,3}(?:(`{3,})([^`]*)|(~{3,})(.*))$")
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func (n Note) heading() string {
	if n.Pinned {
		return cmp.Or(n.Name, unnamedMark) + " " + pinnedMark
	}
	return cmp.Or(n.Name, unnamedMark)
}

// format writes notes so that parse gives them back exactly.
func format(list []Note) string {
	var file strings.Builder
	file.WriteString(preamble)
	for _, n := range list {
		fmt.Fprintf(&file, "\n## %s\n\n%s\n", n.heading(), body(n.Text))
	}
	return file.String()
}

// body gives the most readable form of text that parse reads back, and that git and editors leave alone.
func body(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		for _, form := range []string{text, fence + verbatimInfo + "\n" + text + "\n" + fence} {
			if read, err := parse("## x\n" + form); err == nil && read[0].Text == text {
				return form
			}
		}
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strconv.Quote(line)
	}
	return "```" + quotedInfo + "\n" + strings.Join(lines, "\n") + "\n```"
}

// section is a note's heading and the lines under it.
type section struct {
	number  int // of the heading's line
	heading string
	lines   []string
}

// parse reads notes from Markdown. Line ends and the white space before them do not count, since editors change both.
func parse(file string) ([]Note, error) {
	sections, err := split(file)
	if err != nil {
		return nil, err
	}
	if len(sections) == 1 && !strings.Contains(file, signature) && strings.TrimSpace(file) != "" {
		return nil, errors.New(`it has no notes: each starts with a heading such as "## NAME"`)
	}
	var list []Note
	for _, s := range sections[1:] { // the first is the preamble
		note, err := s.note()
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", s.number, err)
		}
		list = append(list, note)
	}
	return list, nil
}

func split(file string) ([]section, error) {
	sections := []section{{}}
	fence, opened := "", 0
	for i, line := range strings.Split(lineEnds.Replace(file), "\n") {
		line = strings.TrimRight(line, " \t")
		switch mark, _ := fenceOf(line); {
		case fence != "":
			if closes(line, fence) {
				fence = ""
			}
		case mark != "":
			fence, opened = mark, i+1
		case strings.HasPrefix(line, "<<<<<<< "):
			return nil, fmt.Errorf("line %d: a merge conflict has yet to be resolved", i+1)
		case line == "##" || strings.HasPrefix(line, "## ") || strings.HasPrefix(line, "##\t"):
			sections = append(sections, section{number: i + 1, heading: cleanName(line[2:])})
			continue
		}
		last := &sections[len(sections)-1]
		last.lines = append(last.lines, line)
	}
	if fence != "" {
		return nil, fmt.Errorf("line %d: this code fence is never closed", opened)
	}
	return sections, nil
}

func fenceOf(line string) (mark, info string) {
	if match := fenceLine.FindStringSubmatch(line); match != nil {
		return match[1] + match[3], match[2] + match[4]
	}
	return "", ""
}

func closes(line, fence string) bool {
	mark, info := fenceOf(line)
	return strings.HasPrefix(mark, fence) && info == ""
}

func (s section) note() (note Note, err error) {
	note.Name, note.Pinned = strings.CutSuffix(s.heading, pinnedMark)
	if note.Name = strings.TrimSpace(note.Name); note.Name == unnamedMark {
		note.Name = ""
	}
	lines := strings.Split(strings.Trim(strings.Join(s.lines, "\n"), "\n"), "\n")
	fence, info := fenceOf(lines[0])
	if (info == verbatimInfo || info == quotedInfo) && slices.IndexFunc(lines, func(line string) bool { return closes(line, fence) }) == len(lines)-1 {
		lines = lines[1 : len(lines)-1]
		for i := 0; i < len(lines) && info == quotedInfo; i++ {
			if lines[i], err = strconv.Unquote(lines[i]); err != nil {
				return note, fmt.Errorf("each line in a %q fence must be a quoted string", quotedInfo)
			}
		}
	}
	note.Text = strings.Join(lines, "\n")
	return note.checked()
}

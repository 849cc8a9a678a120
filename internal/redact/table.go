package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	headerChars = newCharset(alphanumerics + " \t_-+.,;:|\"`*#()/")
	title       = regexp.MustCompile(`^[*+-]*[\w#][\w./-]*(?: [\w/-]+| \(\w+\)){0,3}\**$`)
	rule        = regexp.MustCompile(`^[-+|:=\s\d]*--[-+|:=\s]*$|──`)
	gutter      = regexp.MustCompile(`^(?: *\d+(?:\t|: ))?[+-]? *\|?`)
	// tuple matches what follows the columns of an INSERT, or one of its rows, up to the end of the next row.
	tuple = regexp.MustCompile(`(?i)^(?:[\w\s,"` + "`" + `]*\)[\s\v]*values|,)[\s\v]*\(((?:'[^']*'|[^()']|\([^()]*\))*)\)`)
)

// table masks the columns that have a telling header, if name is in a header. It reports a header of three columns
// or more with a rule under it, in which the next cell is surely not the name's value.
func (s *scanner) table(name span) (wide bool) {
	text, before := s.text, lineBefore(s.text, name.start)
	start, opening := name.start-len(before), strings.LastIndexByte(before, '(')
	for i := name.end; opening >= 0; {
		row := tuple.FindStringSubmatchIndex(text[i:min(len(text), i+2*reach)])
		if row == nil {
			break
		}
		titles := span{start + opening + 1, name.end + strings.IndexByte(text[name.end:], ')')}
		s.row(cells(text, span{i + row[2], i + row[3]}, ","), columns(text, cells(text, titles, ",")))
		i += row[1]
	}
	header := span{start, headerChars.skip(text[:min(len(text), name.end+2*reach)], start)}
	if name.start < s.tabled || header.end < name.end || !lineEnds[at(text, header.end)] {
		return false
	}
	s.tabled = header.end
	for _, separator := range [...]string{"|", ",", ";", "\t", "  "} {
		kinds, ruled := columns(text, cells(text, header, separator)), false
		// Bars with no rule under them may be code, unless they close the line too.
		doubtful := strings.Contains(header.of(text), " | ") && !(strings.HasSuffix(header.of(text), "|") && strings.HasPrefix(strings.TrimLeft(header.of(text), " \t+-0123456789:"), "|"))
		for line := header; kinds != nil && line.end < len(text); s.tabled = line.end {
			start := lineEnds.skip(text[:min(len(text), line.end+2)], line.end)
			line = span{start, lineEnds.find(text, start)}
			if row := cells(text, line, separator); rule.MatchString(within(line.of(text), 0)) {
				ruled, wide = true, len(kinds) > 2
			} else if (ruled || !doubtful) && (len(row) == len(kinds) || len(row) > 1 && (ruled || line.end == len(text))) {
				s.row(row, kinds)
			} else {
				break
			}
		}
	}
	return wide
}

// columns classifies the cells of a header. It gives nil if they are no header, or none is telling.
func columns(text string, header []span) (kinds []nameKind) {
	for _, cell := range header {
		if len(header) < 2 || !title.MatchString(cell.of(text)) {
			return nil
		}
		kinds = append(kinds, classify(cell.of(text)))
	}
	if slices.Max(kinds) == harmless || len(kinds) == 2 && (digits[text[header[0].start]] || common[header[1].of(text)]) { // as in a struct
		return nil
	}
	return kinds
}

func (s *scanner) row(row []span, kinds []nameKind) {
	for n, cell := range row[:min(len(row), len(kinds))] {
		if value := cell.of(s.text); kinds[n].accepts(value, assigned) && !isProse(value) && !code.MatchString(within(value, 0)) {
			s.secrets = append(s.secrets, cell)
		}
	}
}

// cells splits a line, without its number and its frame, and trims each cell of blanks and quotes.
func cells(text string, line span, separator string) (row []span) {
	i := line.start
	if text = text[:i+len(strings.TrimRight(line.of(text), " |"))]; separator != "\t" {
		i += len(gutter.FindString(within(text, i)[i:]))
	}
	for i <= len(text) {
		i = len(text) - len(strings.TrimLeft(text[i:], " "))
		content, _, _ := strings.Cut(text[i:], separator)
		cell := span{i, i + len(strings.TrimRight(content, " "))}
		if inside, ok := quoted(text, i); ok {
			content, _, _ = strings.Cut(text[inside.end:], separator)
			cell, i = inside, inside.end
		}
		row, i = append(row, cell), i+len(content)+len(separator)
	}
	return row
}

package conversation

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Span is a range of bytes: its start and its end.
type Span [2]int

// Len gives the span's length.
func (s Span) Len() int { return s[1] - s[0] }

// Line is a line as the model understands it, with where it is in a result or an input.
type Line struct {
	Span
	Text string // without JSON's escapes
	Key  string // of the input's value that holds it
}

// Lines visits the lines of a result. Where a tool has wrapped its output in JSON, they are the lines of that output.
func Lines(text string, within Span, visit func(Line)) {
	for start := within[0]; start < within[1]; {
		line, _, _ := strings.Cut(text[start:within[1]], "\n")
		if !isEnvelope(line) {
			visit(Line{Span: Span{start, start + len(line)}, Text: line})
		} else {
			eachString(gjson.Parse(line), "", func(key string, value gjson.Result) {
				if isOutputKey(key) {
					stringLines(line, value, start, key, visit)
				}
			})
		}
		start += len(line) + 1
	}
}

func isOutputKey(key string) bool { return key == "output" || key == "stdout" || key == "stderr" }

func isEnvelope(line string) bool {
	return (strings.HasPrefix(line, `{"`) || strings.HasPrefix(line, `[{"`)) && (strings.Contains(line, `"output":"`) || strings.Contains(line, `"stdout":"`))
}

// InputLines visits the lines of each string in a call's input.
func InputLines(input string, visit func(Line)) {
	eachString(gjson.Parse(input), "", func(key string, value gjson.Result) { stringLines(input, value, 0, key, visit) })
}

func eachString(value gjson.Result, key string, visit func(key string, value gjson.Result)) {
	if value.Type == gjson.String {
		visit(key, value)
	} else if value.Type == gjson.JSON {
		value.ForEach(func(name, item gjson.Result) bool {
			eachString(item, cmp.Or(name.Str, key), visit)
			return true
		})
	}
}

// stringLines walks a JSON string and its decoded text side by side, a line at a time.
func stringLines(document string, value gjson.Result, offset int, key string, visit func(Line)) {
	raw, rest := strings.TrimSuffix(value.Raw[1:], `"`), value.Str
	// In malformed JSON, Index is that of any junk before the string.
	offset += value.Index + strings.Index(document[value.Index:], value.Raw) + 1
	for start := 0; start < len(raw); {
		end := start
		for end < len(raw) && !strings.HasPrefix(raw[end:], `\n`) {
			if next := strings.IndexByte(raw[end:], '\\'); next == 0 {
				end += 2
			} else if end += next; next < 0 {
				end = len(raw)
			}
		}
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		visit(Line{Span{offset + start, offset + min(end, len(raw))}, line, key})
		start = end + len(`\n`)
	}
}

// Excerpts gives the text of each span, which must be in order. Lines visits the lines of the text that they are from.
// A span that ends inside an escaped line gets all of that line.
func Excerpts(text string, spans []Span, lines func(visit func(Line))) []string {
	pieces, next := make([][]string, len(spans)), 0
	lines(func(line Line) {
		for next < len(spans) && spans[next][1] < line.Span[0] {
			next++
		}
		for i := next; i < len(spans) && spans[i][0] <= line.Span[1]; i++ {
			from, to := max(spans[i][0], line.Span[0]), min(spans[i][1], line.Span[1])
			switch {
			case from == to && line.Len() > 0:
			case line.Len() == len(line.Text):
				pieces[i] = append(pieces[i], text[from:to])
			default:
				pieces[i] = append(pieces[i], line.Text)
			}
		}
	})
	excerpts := make([]string, len(spans))
	for i := range pieces {
		excerpts[i] = strings.Join(pieces[i], "\n")
	}
	return excerpts
}

// CutLineNumber takes off the number that a reading tool has put before a line. It gives 0 if there is none.
func CutLineNumber(line string) (number int, rest string) {
	rest = strings.TrimLeft(line, " \t")
	digits := 0
	for ; digits < min(len(rest), 9) && '0' <= rest[digits] && rest[digits] <= '9'; digits++ {
		number = 10*number + int(rest[digits]-'0')
	}
	for _, separator := range [...]string{"\t", "→", ": ", "| ", ":", "|"} {
		if digits > 0 && strings.HasPrefix(rest[digits:], separator) {
			return number, rest[digits+len(separator):]
		}
	}
	return 0, line
}

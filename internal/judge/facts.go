package judge

import (
	"strings"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// A fact is something that a model must see in order to use it: a name that it could not guess, or a line that an edit quotes.
type fact int32

const (
	noFact fact = 0

	shortestName  = 8
	shortestLine  = 20
	tokensPerFact = 40      // on coding sessions, roughly
	segmentBytes  = 160     // a longer line is judged in pieces
	analysedSize  = 1 << 20 // the rest of a longer text is never kept, and not worth the time
)

// text is the facts of one part.
type text struct {
	lines []line
	names []fact // of every line, in order
}

// line is a line of text, or a piece of a long one.
type line struct {
	start, end  int32
	namesEnd    int32 // in text.names
	fact        fact
	indent      uint8
	declaration bool
	comment     bool
}

func (t *text) namesOf(i int) []fact {
	if i == 0 {
		return t.names[:t.lines[0].namesEnd]
	}
	return t.names[t.lines[i-1].namesEnd:t.lines[i].namesEnd]
}

func (t *text) each(visit func(fact)) {
	for _, name := range t.names {
		visit(name)
	}
	for i := range t.lines {
		if f := t.lines[i].fact; f != noFact {
			visit(f)
		}
	}
}

// lexicon numbers the facts of one conversation.
type lexicon struct {
	numbers   map[uint64]fact
	spellings []string // by fact; empty for a line
}

// newLexicon makes room for the facts of that many tokens.
func newLexicon(tokens int) *lexicon {
	facts := min(tokens/tokensPerFact, 1<<20)
	return &lexicon{numbers: make(map[uint64]fact, facts), spellings: make([]string, 1, 1+facts)}
}

func (x *lexicon) number(hash uint64, spelling string) fact {
	f, ok := x.numbers[hash]
	if !ok {
		f = fact(len(x.spellings))
		x.numbers[hash], x.spellings = f, append(x.spellings, spelling)
	}
	return f
}

func (x *lexicon) isLine(f fact) bool { return x.spellings[f] == "" }

// read finds the facts in a text.
func (x *lexicon) read(source string) text {
	source = textutil.Head(source, analysedSize)
	t := text{lines: make([]line, 0, strings.Count(source, "\n")+1)}
	for start := 0; start < len(source); {
		end := len(source)
		if n := strings.IndexByte(source[start:], '\n'); n >= 0 {
			end = start + n
		}
		body, indent, numbered := content(source[start:end])
		l := line{indent: uint8(min(indent, 255))}
		if len(body) >= shortestLine {
			l.fact = x.number(^xxhash.Sum64String(body), "")
		}
		l.declaration, l.comment = shape(body)
		for numbered && source[start] == ' ' {
			start++ // padding before a line number
		}
		for from := start; from < end; l = (line{indent: l.indent, comment: l.comment}) {
			to := from + segment(source[from:end])
			t.names = x.appendNames(t.names, source[from:to])
			l.start, l.end, l.namesEnd = int32(from), int32(to), int32(len(t.names))
			t.lines = append(t.lines, l)
			from = to
		}
		start = end + 1
	}
	return t
}

// content strips a line of the number that a reading tool gave it, of a diff's sign, and of its indentation.
func content(raw string) (body string, indent int, numbered bool) {
	whole := len(raw)
	body = raw
	for len(body) > 0 && (body[0] == ' ' || body[0] == '\t') {
		body = body[1:]
	}
	digits := 0
	for digits < len(body) && class[body[digits]]&digit != 0 {
		digits++
	}
	if rest := body[digits:]; digits > 0 && rest != "" {
		switch {
		case rest[0] == ':' || rest[0] == '|':
			raw = strings.TrimPrefix(rest[1:], " ")
			body = raw
		case rest[0] == '\t':
			raw, body = rest[1:], rest[1:]
		case strings.HasPrefix(rest, "→"):
			raw, body = rest[len("→"):], rest[len("→"):]
		}
	}
	if body != "" && (body[0] == '+' || body[0] == '-') {
		body = body[1:]
	}
	for ; indent < len(raw) && (raw[indent] == ' ' || raw[indent] == '\t'); indent++ {
	}
	if indent > 0 && raw[0] == '\t' {
		indent *= 4
	}
	return strings.TrimSpace(body), indent, len(raw) < whole
}

func shape(body string) (declaration, comment bool) {
	first := body[:min(len(body), 10)]
	if cut := strings.IndexByte(first, ' '); cut >= 0 {
		first = first[:cut]
	}
	switch first {
	case "func", "type", "const", "var", "def", "class", "function", "export", "interface", "enum", "struct", "fn", "pub", "impl",
		"trait", "public", "private", "protected", "static", "async", "package", "module":
		return true, false
	case "//", "#", "*", "/*", "/**", "///", "--":
		return false, true
	}
	return false, false
}

// segment gives the length of a line's next piece, which ends outside a name where it can.
func segment(rest string) int {
	if len(rest) <= segmentBytes+segmentBytes/4 {
		return len(rest)
	}
	for end := segmentBytes; end < min(len(rest), 2*segmentBytes); end++ {
		if rest[end] < 0x80 && class[rest[end]] == 0 {
			return end
		}
	}
	return len(textutil.Head(rest, 2*segmentBytes))
}

// Classes of the bytes that make up names.
const (
	lower = 1 << iota
	upper
	digit
	underscore
	dot
	dash
	slash

	initial  = lower | upper | underscore
	wordByte = initial | digit
)

var class = func() (table [256]uint8) {
	for c := range byte(26) {
		table['a'+c], table['A'+c], table['0'+c%10] = lower, upper, digit
	}
	table['_'], table['.'], table['-'], table['/'] = underscore, dot, dash, slash
	return table
}()

// appendNames finds identifiers and path segments that are long and are not plain words.
func (x *lexicon) appendNames(names []fact, source string) []fact {
	for at := 0; at+shortestName <= len(source); {
		// Reading backwards from where the shortest name would end skips most words unread.
		gap := shortestName - 1
		for gap >= 0 && class[source[at+gap]] != 0 {
			gap--
		}
		if gap >= 0 || class[source[at]]&initial == 0 {
			at += max(gap, 0) + 1
			continue
		}
		start := at
		for at < len(source) && class[source[at]] != 0 {
			at++
		}
		end := at
		for class[source[end-1]]&wordByte == 0 {
			end--
		}
		for end-start >= shortestName {
			stop, seen, camel := start, uint8(0), uint8(0)
			for previous := uint8(0); stop < end && source[stop] != '/'; stop++ {
				c := class[source[stop]]
				seen, camel, previous = seen|c, camel|previous<<1&c&upper, c // lower<<1 is upper: no branch
			}
			if name := source[start:stop]; len(name) >= shortestName && camel|seen&(digit|underscore|dot) != 0 {
				names = append(names, x.number(xxhash.Sum64String(name), name))
			}
			start = stop + 1
		}
	}
	return names
}

// used gives the facts that a call's input rests on: its names, and the lines that it quotes in order to replace them.
func (x *lexicon) used(input string) []fact {
	var facts []fact
	conversation.EachValue(input, func(key, value string) {
		value = textutil.Head(value, analysedSize)
		facts = x.appendNames(facts, value)
		key = strings.ToLower(strings.ReplaceAll(key, "_", ""))
		patch := key == "patch" || key == "patchtext" || key == "diff"
		if !patch && key != "oldstring" && key != "oldstr" && key != "oldtext" {
			return
		}
		for raw := range strings.SplitSeq(value, "\n") {
			if body, _, _ := content(raw); len(body) >= shortestLine && (!patch || raw[0] == ' ' || raw[0] == '-') {
				facts = append(facts, x.number(^xxhash.Sum64String(body), ""))
			}
		}
	})
	return facts
}

// readPart finds the facts that a part shows to the model.
func (x *lexicon) readPart(part *conversation.Part) text {
	if part.Kind == conversation.ToolCall {
		return x.read(conversation.Flatten(part.Text))
	}
	return x.read(part.Text)
}

package judge

import (
	"strings"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/textutil"
)

// A fact is something that a model must see in order to use it: a name that it could not guess, or a line that an edit quotes.
type fact int32

const (
	noFact fact = 0

	shortestName  = 8
	shortestLine  = 20
	tokensPerFact = 25      // on coding sessions, roughly
	segmentBytes  = 240     // a longer line is judged in pieces
	analysedSize  = 1 << 20 // the rest of a longer text is never kept, and not worth the time
)

// text is the facts of one part.
type text struct {
	source   string
	sections []section // where a diff or a patch turns to another file
	lines    []line
	names    []fact // of every line, in order
}

type section struct {
	line int
	file string
}

// line is a line of text, or a piece of a long one.
type line struct {
	start, end  int32
	namesEnd    int32 // in text.names
	fact        fact
	pair        fact // the line after the long line before it: an edit quotes lines in their order
	indent      uint8
	declaration bool
	comment     bool
	replaced    bool // an edit quotes it in order to take it out
	unquotable  bool // it is part of an input that no fold quotes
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
		if l := &t.lines[i]; l.fact != noFact {
			visit(l.fact)
			if l.pair != noFact {
				visit(l.pair)
			}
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

// reader adds lines to a text.
type reader struct {
	*lexicon
	text
	previous uint64 // the hash of the last long line
}

func (r *reader) lineFacts(body string) (single, pair fact) {
	if len(body) < shortestLine {
		return noFact, noFact
	}
	hash := ^xxhash.Sum64String(body)
	if single = r.number(hash, ""); r.previous != 0 {
		pair = r.number(r.previous*31+hash, "")
	}
	r.previous = hash
	return single, pair
}

func (r *reader) add(source conversation.Line) {
	if source.Span[0] > analysedSize || source.Text == "" {
		return
	}
	body, indent := content(source.Text)
	l := line{indent: uint8(min(indent, 255))}
	if name, found := conversation.PatchedFile(source.Text); found {
		r.sections = append(r.sections, section{len(r.lines), name})
	}
	l.replaced = len(r.sections) > 0 && source.Text[0] == '-'
	l.fact, l.pair = r.lineFacts(body)
	l.declaration, l.comment = shape(body)
	if source.Key != "" {
		kind := kindOfValue(source.Key)
		l.replaced, l.unquotable = l.replaced || kind == oldValue, kind == oldValue || kind == pathValue
	}
	rest, at := textutil.Head(source.Text, analysedSize), source.Span[0]
	for ; rest != ""; l = (line{indent: l.indent, comment: l.comment, unquotable: l.unquotable}) {
		size, end := len(rest), source.Span[1]
		if source.Len() == len(source.Text) { // with escapes, offsets into the text are not offsets into its source
			size = segment(rest)
			end = at + size
		}
		r.names = r.appendNames(r.names, rest[:size])
		l.start, l.end, l.namesEnd = int32(at), int32(end), int32(len(r.names))
		r.lines, rest, at = append(r.lines, l), rest[size:], end
	}
}

// read finds the facts in a result, or in any other plain text.
func (x *lexicon) read(source string, within prune.Span) text {
	r := reader{lexicon: x, text: text{source: source, lines: make([]line, 0, min(within.Len()/32, 4096))}}
	conversation.Lines(source, within, r.add)
	return r.text
}

func (x *lexicon) readAll(source string) text { return x.read(source, prune.Span{0, len(source)}) }

// readPart finds the facts that a part shows to the model. The lines of what the model said are its sentences.
func (x *lexicon) readPart(role conversation.Role, part *conversation.Part) text {
	r := reader{lexicon: x, text: text{source: part.Text}}
	switch {
	case part.Kind == conversation.ToolResult:
		return x.read(part.Text, conversation.Body(part.Text))
	case part.Kind == conversation.ToolCall:
		conversation.InputLines(part.Text, r.add)
	case part.Kind == conversation.Text && role == conversation.Assistant && !strings.Contains(part.Text, "```"):
		for _, span := range prune.Sentences(part.Text) {
			r.add(conversation.Line{Span: span, Text: part.Text[span[0]:span[1]]})
		}
	default:
		return x.readAll(part.Text)
	}
	return r.text
}

type valueKind uint8

const (
	otherValue valueKind = iota
	oldValue
	patchValue
	pathValue
)

func kindOfValue(key string) valueKind {
	switch key {
	case "oldString", "old_string", "old_str", "oldText", "old_text":
		return oldValue
	case "patch", "patchText", "diff":
		return patchValue
	case "path", "filePath", "file_path", "workdir":
		return pathValue
	}
	return otherValue
}

// content strips a line of the number that a reading tool gave it, of a diff's sign, and of its indentation.
func content(raw string) (body string, indent int) {
	_, raw = conversation.CutLineNumber(raw)
	body = strings.TrimLeft(raw, " \t")
	if body != "" && (body[0] == '+' || body[0] == '-') {
		body = body[1:]
	}
	for ; indent < len(raw) && (raw[indent] == ' ' || raw[indent] == '\t'); indent++ {
	}
	if indent > 0 && raw[0] == '\t' {
		indent *= 4
	}
	return strings.TrimSpace(body), indent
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

// segment gives the length of a line's next piece, which ends with a word where it can.
func segment(rest string) int {
	if len(rest) <= segmentBytes+segmentBytes/4 {
		return len(rest)
	}
	for end := segmentBytes; end < min(len(rest), 2*segmentBytes); end++ {
		if rest[end] == ' ' || rest[end] == ',' {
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
func (x *lexicon) used(input string) (facts []fact) {
	r := reader{lexicon: x}
	conversation.InputLines(input, func(l conversation.Line) {
		if l.Span[0] > analysedSize || l.Text == "" {
			return
		}
		facts = x.appendNames(facts, textutil.Head(l.Text, analysedSize))
		if kind := kindOfValue(l.Key); kind == oldValue || kind == patchValue && (l.Text[0] == ' ' || l.Text[0] == '-') {
			body, _ := content(l.Text)
			if single, pair := r.lineFacts(body); pair != noFact {
				facts = append(facts, single, pair)
			} else if single != noFact {
				facts = append(facts, single)
			}
		}
	})
	return facts
}

package redact

import "strings"

// A charset is a set of bytes.
type charset [256]bool

func newCharset(members string) *charset {
	var set charset
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

const alphanumerics, symbols = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "!@#$%^&*+?~"

var (
	digits      = newCharset("0123456789")
	wordChars   = newCharset(alphanumerics + "_-")
	tokenChars  = newCharset(alphanumerics + "_-.+/=~")
	base64Chars = newCharset(alphanumerics + "+/")
	shapeChars  = newCharset(".:+/") // what may follow the first word of a shape
	jsonNumber  = newCharset("0123456789+-.eE")
	quotes      = newCharset("\"'`\f")
	lineEnds    = newCharset("\r\n\v")
	valueEnds   = newCharset(" \t\r\n\v\f\"'`")
)

// skip gives the first position from i on that holds no member, and find the first that holds one.
func (set *charset) skip(text string, i int) int { return set.run(text, i, true) }
func (set *charset) find(text string, i int) int { return set.run(text, i, false) }

func (set *charset) run(text string, i int, member bool) int {
	for i < len(text) && set[text[i]] == member {
		i++
	}
	return i
}

// lineBefore gives the part of its line, within reach, that comes before i. A string in JSON starts a line.
func lineBefore(text string, i int) string {
	near := text[max(0, i-reach):i]
	for _, start := range [...]string{"\n", "\r", "\v", `:"`, `: "`, ":\f"} {
		for strings.Contains(near, start) {
			_, near, _ = strings.Cut(near, start)
		}
	}
	return near
}

// at gives text[i], or a line end outside the text.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return '\n'
}

// within cuts text where a rule that starts at i must stop reading.
func within(text string, i int) string { return text[:min(len(text), i+reach)] }

// quoted gives the inside of the string that opens at start. One that is not closed ends with its line.
func quoted(text string, start int) (inside span, ok bool) {
	quote, end := at(text, start), start+1
	for quotes[quote] && at(text, end) != '\n' && text[end] != quote {
		end++
	}
	return span{start + 1, end}, quotes[quote]
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

func isUpper(c byte) bool       { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool      { return isUpper(c &^ 0x20) }
func hasDigit(text string) bool { return digits.find(text, 0) < len(text) }

package redact

import (
	"slices"
	"sort"
	"strconv"
	"strings"
)

// spellings are other ways to write what the rules look for, by first byte.
var spellings = [256][][2]string{
	'&':  {{"&quot;", `"`}, {"&#39;", "'"}},
	'%':  {{"%3D", "="}, {"%22", `"`}, {"%20", " "}},
	0xd0: {{"пароль", "password"}, {"Пароль", "password"}},
	0xe2: {{"│", "|"}, {"┃", "|"}, {"→", "\t"}, {"“", `"`}, {"”", `"`}},
	0xe5: {{"密码", " password"}, {"密钥", " secret"}},
	0xef: {{"：", ":"}},
}

var disguises, colourChars = newCharset("\\\x1b&%\xd0\xe2\xe5\xef"), newCharset("0123456789;")

// A shift is a place where the plain text and the original fall in step again, until the original's next disguise.
type shift struct{ plain, original, until int }

// plain gives text without colours and escapes, so that no rule has to know of them, and a way back to its positions.
// An escaped line end becomes \v, which ends no string, and an escaped quote \f, which closes only its like.
func plain(text string) (string, func(int) int) {
	out, copied := []byte(nil), 0
	shifts := append(make([]shift, 0, 1+strings.Count(text, `\`)), shift{0, 0, len(text)})
	for i := disguises.find(text, 0); i < len(text); i = disguises.find(text, i) {
		n, meaning, ok := disguise(text[i:])
		if i += n; ok {
			out = append(append(slices.Grow(out, len(text)-copied), text[copied:i-n]...), meaning...)
			shifts[len(shifts)-1].until = i - n
			shifts, copied = append(shifts, shift{len(out), i, len(text)}), i
		}
	}
	return string(out) + text[copied:], func(i int) int {
		last := shifts[sort.Search(len(shifts), func(n int) bool { return shifts[n].plain > i })-1]
		return min(last.original+i-last.plain, last.until)
	}
}

// disguise reads the colour, escape or spelling that starts text. If there is none, n bytes can be passed over.
func disguise(text string) (n int, meaning string, ok bool) {
	for _, spelling := range spellings[text[0]] {
		if strings.HasPrefix(text, spelling[0]) {
			return len(spelling[0]), spelling[1], true
		}
	}
	for at(text, n) == '\\' { // each string within a string doubles them
		n++
	}
	for _, colour := range [...]string{"\x1b[", "u001b[", "x1b[", "033["} {
		if end := n + len(colour); strings.HasPrefix(text[n:], colour) {
			end = colourChars.skip(text, end)
			return min(end+1, len(text)), "", isLetter(at(text, end))
		}
	}
	if i := strings.IndexByte(`nrt"/`, at(text, n)); n > 0 && i >= 0 {
		return n + 1, "\v\r\t\f/"[i : i+1], true
	} else if n > 0 && at(text, n) == 'u' && n+5 <= len(text) {
		if code, err := strconv.ParseUint(text[n+1:n+5], 16, 7); err == nil {
			return n + 5, string(rune(code)), true
		}
	}
	return max(n, 1), "", false
}

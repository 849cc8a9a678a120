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

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

var (
	digits     = newCharset("0123456789")
	wordChars  = newCharset(alphanumerics + "_-")
	pathChars  = newCharset(alphanumerics + "_.")
	tokenChars = newCharset(alphanumerics + "_-.+/=~")
	blanks     = newCharset(" \t")
	quotes     = newCharset("\"'`")
	valueEnds  = newCharset(" \t\r\n\"'`")
)

// skip gives the first position from i on that holds no member.
func (set *charset) skip(text string, i int) int {
	for i < len(text) && set[text[i]] {
		i++
	}
	return i
}

// find gives the first position from i on that holds a member.
func (set *charset) find(text string, i int) int {
	for i < len(text) && !set[text[i]] {
		i++
	}
	return i
}

// at gives text[i], or a line end outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return '\n'
	}
	return text[i]
}

// within cuts text where a rule that starts at i must stop reading.
func within(text string, i int) string { return text[:min(len(text), i+reach)] }

// scan lists the secrets introduced before limit, in order.
func scan(text string, limit int) []span {
	var spans []span
	for i := 0; i < limit; {
		if !wordChars[text[i]] {
			if text[i] == '\\' && strings.IndexByte("nrt", at(text, i+1)) >= 0 {
				i++ // the letter of an escape does not belong to the next word
			}
			i++
			continue
		}
		word := span{i, wordChars.skip(text, i+1)}
		i = word.end
		if secret := match(text, word); secret.end > secret.start {
			spans = append(spans, secret)
			i = max(i, secret.end)
		}
	}
	return spans
}

// match gives the secret that a word is or introduces, or an empty span.
func match(text string, word span) span {
	name, next := text[word.start:word.end], at(text, word.end)
	if len(name) >= minToken || next == '.' {
		if secret := shaped(text, word); secret.end > 0 {
			return secret
		}
	}
	switch {
	case name[0] == '-' && name == pemOpening:
		return privateKey(text, word.start)
	case next == ':' && strings.HasPrefix(text[word.end:], "://"):
		return userinfo(text, word.end+len("://"))
	case name[0] == '-' && (len(name) < 3 || name[1] == 'p' || name == "--user"):
		if secret := shortFlag(text, word); secret.end > 0 {
			return secret
		}
	case next == ' ' && (name == "Bearer" || name == "bearer"):
		return bearer(text, word.end+1)
	}
	if kind := classify(name); kind != harmless {
		return named(text, word, kind)
	}
	return span{}
}

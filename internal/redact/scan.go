package redact

import "strings"

// A scanner gathers the secrets of one plain text. It is done with what comes before masked, and seeks no table before tabled.
type scanner struct {
	text           string
	secrets        []span
	masked, tabled int
}

func (s *scanner) add(secret span) bool {
	if secret.end-secret.start > reach/2 { // the rule may have stopped reading before the value's end
		secret.end = valueEnds.find(s.text, secret.end)
	}
	if secret.end > secret.start {
		s.secrets, s.masked = append(s.secrets, secret), max(s.masked, secret.end)
	}
	return secret.end > secret.start
}

// A name takes as long as a kilobyte of other text. So that no text can stall a search, all is masked from where it has had
// more names than these allow, which is about a second's work.
const freeNames, bytesPerName = 100_000, 256

// scan lists the secrets in original. They may overlap.
func scan(original string) []span {
	text, position := plain(original)
	s, named := scanner{text: text}, 0
	for i := wordChars.find(text, 0); i < len(text); i = wordChars.find(text, max(i, s.masked)) {
		start, recent, telling := i, uint(0), false
		for ; i < len(text) && wordChars[text[i]]; i++ {
			recent = trigram(recent, text[i])
			n := int(nameLengths[recent])
			telling = telling || n > 0 && n <= i+1 && names[strings.ToLower(text[i+1-n:i+1])] != harmless
		}
		short := i-start < minToken && !shapeChars[at(text, i)] && text[start] != '-' // as most words are
		if word := (span{start, i}); (short || !s.add(s.shaped(word))) && telling {
			s.named(word)
			if named++; named > freeNames+i/bytesPerName {
				s.add(span{start, len(text)})
			}
		}
	}
	for i, secret := range s.secrets {
		s.secrets[i] = span{position(secret.start), position(secret.end)}
	}
	return s.secrets
}

// shaped gives the secret that a word is, or introduces without naming it, or an empty span.
func (s *scanner) shaped(word span) span {
	text, name, next := s.text, word.of(s.text), at(s.text, word.end)
	switch secret := prefixed(text, word); {
	case secret.end > 0:
		return secret
	case name[0] == '-' && strings.HasSuffix(name, "-----BEGIN"):
		return privateKey(text, word.end)
	case next == ':' && strings.HasPrefix(text[word.end:], "://"):
		return userinfo(text, word.end+len("://"), wordy)
	case next == ':' && isLetter(at(text, word.end+1)):
		return userinfo(text, word.start, mixed)
	case name[0] == '-' && (name == "-u" || name == "-a" || name == "--user" || at(name, 1) == 'p'):
		return shortFlag(text, word)
	case (len(name) >= minUnnamed || next == '+' || next == '/') && (valueEnds[at(text, word.start-1)] || valueEnds[at(text, word.start-2)] || text[word.start-1] == '='):
		// It stands alone and is too random to be anything but a key. Ids mostly have a prefix or a name.
		value := text[word.start:base64Chars.skip(within(text, word.start), word.start)]
		if len(value) >= minUnnamed && hasDigit(value) && look(value) == random && !isPublic(text, word.start) &&
			!isPath(strings.TrimRight(text[word.start:tokenChars.skip(within(text, word.start), word.start)], ".")) {
			return span{word.start, word.start + len(value)}
		}
	}
	return span{}
}

package redact

import (
	"strings"
)

// How near a value is to a name. Quotes bring it one step nearer, but not to assigned.
const (
	assigned = iota // only a link is between them, or it is in the name's column
	cited
	beside // in the same line, at most besideWords away
	around // at most aroundWords away

	besideWords, aroundWords = 6, 12
)

// needed is the least grade at which a value is taken for a secret.
var needed = [...][4]grade{
	vague:    {opaque, random, random, random + 1},
	token:    {mixed, mixed, opaque, random},
	secret:   {wordy, mixed, mixed, opaque},
	password: {wordy, mixed, mixed, mixed},
}

func (k nameKind) accepts(value string, nearness int) bool {
	value = within(value, 0)
	return k != harmless && look(value) >= needed[k][nearness] && (!isPath(value) || k == password && value[0] != '/')
}

var atomChars = newCharset(alphanumerics + "_-./" + symbols)

// named finds the secrets that a word tells of, if it is a name.
func (s *scanner) named(word span) {
	text, name := s.text, word.of(s.text)
	kind, before := classify(name), at(text, word.start-1)
	if (kind == vague || kind == token) && len(name) <= len("phrase") && (before == ' ' || before == '.') {
		kind = classify(text[max(0, word.start-16):word.end]) // "API key"
	}
	if before == '/' && at(text, word.start-2) != '/' || at(text, word.end) == '/' {
		kind = min(kind, token) // a file or a branch
	}
	if kind == harmless || name == "PASS" && at(text, word.end) != '=' || name == "login" && quotes[before] ||
		strings.EqualFold(name, "identified") && !strings.EqualFold(text[word.end:min(len(text), word.end+3)], " by") {
		return
	}
	s.nearby(word.start-1, -1, besideWords+1, kind)
	if !s.table(word) {
		s.add(assignedTo(text, word, kind))
	}
	s.nearby(max(word.end, s.masked), 1, aroundWords, kind)
}

// nearby masks the words that look secret enough for their distance, among limit words from i on in the direction of step.
func (s *scanner) nearby(i, step, limit int, kind nameKind) {
	for from, words, nearness := i, 0, beside; words < limit && (i-from)*step < reach && i >= s.masked && i < len(s.text); i += step {
		if lineEnds[s.text[i]] && step < 0 {
			nearness, kind = around, min(kind, secret) // a name says little of the lines above it
		} else if lineEnds[s.text[i]] || words > besideWords {
			nearness = around
		}
		if atomChars[s.text[i]] && !atomChars[at(s.text, i-1)] {
			if words++; s.loose(span{i, atomChars.skip(within(s.text, i), i)}, kind, nearness) && step > 0 {
				from, i, words = s.masked, s.masked, 1 // a list of them may follow
			}
		}
	}
}

// loose masks a value that only its look and its distance tie to a name.
func (s *scanner) loose(atom span, kind nameKind, nearness int) bool {
	value := strings.TrimRight(atom.of(s.text), ".")
	if len(value) < 6 || !hasDigit(value) && !strings.ContainsAny(value[1:], symbols) && !isRandom(value) || isPath(value) ||
		strings.IndexByte("({", at(s.text, atom.end)) >= 0 {
		return false
	}
	joined := strings.ContainsAny(value, "._-") && !strings.ContainsAny(value[1:], "!@#$^&*+~") // as files, versions and most names are
	commit := hexChars.skip(value, 1) == len(value) && (len(value) <= 12 && kind < password || len(value)/2 == 20 && (nearness == around || value[0] == '@'))
	if public[strings.Split(value, "_")[0]] || isPublic(s.text, atom.start) || commit || joined && look(value) < opaque || strings.Contains(value, "..") {
		return false
	}
	found := span{atom.start, atom.start + len(value)}
	if inside, ok := quoted(within(s.text, atom.start), atom.start-1); ok && !strings.ContainsAny(inside.of(s.text), " \v") {
		found, nearness = inside, nearness-1
	}
	return kind.accepts(value, nearness) && (nearness == cited && kind == password || !isIdentifier(value)) && s.add(found)
}

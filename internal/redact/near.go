package redact

import (
	"regexp"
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

const (
	anyQuote = "[\"'`\f]"
	nextLine = `[ \t]*[\r\n\v](?:[\s\v+#>-]|\d+[\t:|-])*` // with its line number or diff mark
)

var (
	// link matches what may stand between a name and its value without being a value, in any syntax.
	link = regexp.MustCompile(`(?i)^` + anyQuote + `?(?:[\])}*]*(?:` + strings.Join([]string{
		`(?: (?:for|of|on)(?: [\w@.'%-]+){1,4}| \([\w ]+\))(?::| =| is\b)`,
		`,?(?:` + nextLine + `| *)` + anyQuote + `?\w*value` + anyQuote + `? *[:=]`,
		`(?:</\w+>(?:` + nextLine + `)?)?<(?:value|string|td|code|!\[CDATA\[)>?`,
		`(?:=>|:-|: [|>][-+]?|[:=>(\[])(?:` + nextLine + `)?|\\` + nextLine,
		anyQuote + `?(?:bearer|basic|token) `,
		` is\b|[ \t|,]|\?\?|<-|\*\*|!!str`,
		`\b(?:was|be|to|by|as|or|now|set|string|str|text|bytes?)(?:[ ;,=(]|$|(?m:\r?$))`,
	}, "|") + `))*`)
	// valueEnd is where the next setting or the markup starts.
	valueEnd = regexp.MustCompile(`[;&]\w[\w ]*=|</|\]\]>|[;,.|}]+$`)
	// code matches a call, an index, a type or the next name.
	code = regexp.MustCompile(`^[&*!@]*[A-Za-z_][\w.]*(?:\([&\w.]*$|\(.*\)|!?\[|\{|<\D|->\D|::\D|\?[.:]|:$)|^\D*[)\]]$|^(?:\]|&\[|[&*]\w+\.\w+$)|^(?:process|os|self|this)\.|^\W*$`)
	// phrase matches three or more words that end a clause.
	phrase        = regexp.MustCompile(`^([a-zA-Z\d]+(?: [a-zA-Z\d]+){2,})(?:[\r\n\v"'\f<.]| [|#]|$)`)
	clauseEnd     = regexp.MustCompile(`^(?:` + anyQuote + `|[,;.}]|[ \t]*(?:[\r\n\v|<#}]|$))`)
	firstArgument = regexp.MustCompile(`(?:\(` + anyQuote + `|\{)[\w.#]*$`)
	atomChars     = newCharset(alphanumerics + "_-./" + symbols)
)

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

// assignedTo gives the value that a name's link leads to, unless it reads as code or as a sentence.
func assignedTo(text string, word span, kind nameKind) span {
	name, between := word.of(text), link.FindString(within(text, word.end)[word.end:])
	start, flag, constant := word.end+len(between), name[0] == '-', name == strings.ToUpper(name)
	near, lower := within(text, start), strings.ToLower(between)
	signed, spoken := strings.ContainsAny(between, ":=>|"), strings.Contains(lower, " is") || strings.Contains(lower, " to ")
	listed := strings.Contains(between, ",") && !strings.Contains(lower, "value") && !strings.Contains(lower, "bearer")
	line := strings.TrimLeft(lineBefore(text, word.start), " \t+-0123456789")
	if listed && (signed || !flag && !constant && !firstArgument.MatchString(line)) || strings.Contains(between, ";") {
		return span{} // the next item of a list, and not the second of two arguments
	}
	if quotes[at(near, start+1)] && strings.Contains("bruN@", near[start:start+1]) {
		start++ // a string's prefix
	}
	if inside, ok := quoted(near, start); ok {
		value := inside.of(near)
		label := classify(value) != harmless && look(value) < mixed &&
			(names[strings.ToLower(value)] != harmless || strings.Contains(value, " ") || value == strings.ToUpper(value) || !signed)
		// The quote may close the string that holds the name, as in "password: " + input.
		if !kind.accepts(value, assigned) || label || strings.ContainsAny(value[:1], " \t\r\v,)+;") && look(value) < random {
			return span{}
		}
		inside, _ = quoted(text, start)
		return inside
	}
	value := text[start:valueEnds.find(near, start)]
	if strings.ContainsAny(value, ";&<],.|}") {
		value = valueEnd.Split(value, 2)[0]
	}
	if strings.HasSuffix(strings.ToLower(name), "cookie") && between == ": " && strings.Contains(value, "=") {
		return span{start, start + strings.IndexAny(near[start:]+"\n", "\r\n\v\f\"'")}
	}
	if words := phrase.FindStringSubmatch(near[start:]); words != nil && kind == password && (signed || spoken) && !isProse(words[1]) {
		return span{start, start + len(words[1])}
	}
	literal := between == "=" && (constant || flag) || between == " " && flag || between == ":-" // in a shell, nothing is an expression
	if listed || between == "" || !kind.accepts(value, assigned) || value[0] == '-' && !signed || strings.HasPrefix(between, "::") ||
		code.MatchString(value) && (!literal || !hasDigit(value)) || !signed && !spoken && !flag && strings.ContainsAny(between, "([\r\n") {
		return span{}
	}
	// A plain word is a value where a name would be odd: it ends the line of a setting, or the sentence.
	rest, setting := near[start+len(value):], signed || line == "" || strings.Contains(name, "_") && !quotes[between[0]] || strings.Contains(line, " login ")
	variable := classify(value) != harmless || strings.HasPrefix(rest, ",") && !spoken && !hasDigit(value) ||
		strings.Contains(between, "|") && !constant && name[1:] != strings.ToLower(name[1:]) && !strings.HasPrefix(line, "|") || // flags
		strings.Contains(between, " =") && (strings.ContainsAny(value, "._") || strings.HasPrefix(rest, ";"))
	predicate := spoken && kind < password || !signed && (strings.HasSuffix(value, "ed") || strings.HasSuffix(value, "ing"))
	if grade := look(value); !literal && (grade == wordy && (variable || predicate || !setting && !spoken || between != "=" && !clauseEnd.MatchString(rest)) ||
		grade >= mixed && kind < password && (!signed || strings.Contains(between, " =")) && isIdentifier(value) ||
		grade == mixed && (!setting && !spoken && kind < password || strings.Contains(value, ".") && classify(value) != harmless)) {
		return span{}
	}
	return span{start, start + len(value)}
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

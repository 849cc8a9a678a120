package redact

import (
	"regexp"
	"strings"
)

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
	lineEnd       = regexp.MustCompile(`^[ \t]*(?:[\r\n\v]|//|#|$)`)
	variable      = regexp.MustCompile(`[._]|[a-z][A-Z]|^.{1,3}$`)
	firstArgument = regexp.MustCompile(`(?:\(` + anyQuote + `|\{)[\w.#]*$`)
)

// An assignment is a name, its link, and what may be its value.
type assignment struct {
	kind       nameKind
	name, link string
	line       string // up to the name, without a line number or a diff mark
	text       string // the whole, cut where a rule must stop reading
	start      int    // of the value

	flag, constant bool // the name is like --password, or PASSWORD
	signed, spoken bool // the link has a sign such as =, or a word such as "is"
	listed         bool // it has a comma, as between two arguments
}

// assignedTo gives the value that a name's link leads to, unless it reads as code or as a sentence.
func assignedTo(text string, word span, kind nameKind) span {
	a := newAssignment(text, word, kind)
	if a.leadsToNextItem() {
		return span{}
	}
	if quotes[at(a.text, a.start+1)] && strings.Contains("bruN@", a.text[a.start:a.start+1]) {
		a.start++ // a string's prefix
	}
	inside, isQuoted := quoted(a.text, a.start)
	if !isQuoted {
		return span{a.start, a.start + len(a.bareSecret())}
	}
	if !a.isQuotedSecret(inside.of(a.text)) {
		return span{}
	}
	inside, _ = quoted(text, a.start) // it may be longer than a rule reads
	return inside
}

func newAssignment(text string, word span, kind nameKind) assignment {
	a := assignment{kind: kind, name: word.of(text), link: link.FindString(within(text, word.end)[word.end:])}
	a.start = word.end + len(a.link)
	a.text, a.line = within(text, a.start), strings.TrimLeft(lineBefore(text, word.start), " \t+-0123456789")
	a.flag, a.constant = a.name[0] == '-', a.name == strings.ToUpper(a.name)
	lower := strings.ToLower(a.link)
	a.signed = strings.ContainsAny(lower, ":=>|")
	a.spoken = strings.Contains(lower, " is") || strings.Contains(lower, " to ")
	a.listed = strings.Contains(lower, ",") && !strings.Contains(lower, "value") && !strings.Contains(lower, "bearer")
	return a
}

// leadsToNextItem tells a list or the next statement from setenv("PASSWORD", "x").
func (a assignment) leadsToNextItem() bool {
	return strings.Contains(a.link, ";") || a.listed && (a.signed || !a.flag && !a.constant && !firstArgument.MatchString(a.line))
}

func (a assignment) isQuotedSecret(value string) bool {
	if !a.kind.accepts(value, assigned) {
		return false
	}
	// The quote may close the string that holds the name, as in "password: " + input.
	closing := strings.ContainsAny(value[:1], " \t\r\v,)+;") && look(value) < random
	label := classify(value) != harmless && look(value) < mixed &&
		(names[strings.ToLower(value)] != harmless || strings.Contains(value, " ") || value == strings.ToUpper(value) || !a.signed)
	return !closing && !label
}

// bareSecret gives the secret that follows the link without quotes, or "".
func (a assignment) bareSecret() string {
	rest := a.text[a.start:]
	value := rest[:valueEnds.find(rest, 0)]
	if strings.ContainsAny(value, ";&<],.|}") {
		value = valueEnd.Split(value, 2)[0]
	}
	if strings.HasSuffix(strings.ToLower(a.name), "cookie") && a.link == ": " && strings.Contains(value, "=") {
		return rest[:strings.IndexAny(rest+"\n", "\r\n\v\f\"'")]
	}
	if a.kind == password && (a.signed || a.spoken) {
		if words := phrase.FindStringSubmatch(rest); words != nil && !isProse(words[1]) {
			return words[1]
		}
	}
	if a.listed || a.link == "" || !a.kind.accepts(value, assigned) || a.isCode(value) || !a.inShell() && a.isWord(value) {
		return ""
	}
	return value
}

// inShell reports the forms in which nothing is an expression: NAME=value, --name value and ${NAME:-value}.
func (a assignment) inShell() bool {
	return a.link == "=" && (a.constant || a.flag) || a.link == " " && a.flag || a.link == ":-"
}

func (a assignment) isCode(value string) bool {
	nextFlag := value[0] == '-' && !a.signed
	argument := !a.signed && !a.spoken && !a.flag && strings.ContainsAny(a.link, "([\r\n")
	return nextFlag || argument || strings.HasPrefix(a.link, "::") || code.MatchString(value) && (!a.inShell() || !hasDigit(value))
}

// isWord reports a value that belongs to the sentence or the program around it.
func (a assignment) isWord(value string) bool {
	rest, grade := a.text[a.start+len(value):], look(value)
	setting := a.signed || a.line == "" || strings.Contains(a.name, "_") && !quotes[a.link[0]] || strings.Contains(a.line, " login ")
	switch {
	case grade == wordy: // a plain word is a value only where it ends the line of a setting, or the sentence
		predicate := a.spoken && a.kind < password || !a.signed && (strings.HasSuffix(value, "ed") || strings.HasSuffix(value, "ing"))
		return predicate || a.isVariable(value, rest) || !setting && !a.spoken || a.link != "=" && !clauseEnd.MatchString(rest)
	case a.kind < password && (!a.signed || strings.Contains(a.link, " =")) && isIdentifier(value):
		return true
	}
	return grade == mixed && (!setting && !a.spoken && a.kind < password || strings.Contains(value, ".") && classify(value) != harmless)
}

func (a assignment) isVariable(value, rest string) bool {
	// A field of a program's own ends its line, or is named as a variable is. Any other word may be one of several settings.
	field := strings.HasPrefix(rest, ",") && !a.spoken && !hasDigit(value) && (lineEnd.MatchString(rest[1:]) || variable.MatchString(value))
	bitFlag := strings.Contains(a.link, "|") && !a.constant && a.name[1:] != strings.ToLower(a.name[1:]) && !strings.HasPrefix(a.line, "|")
	statement := strings.Contains(a.link, " =") && (strings.ContainsAny(value, "._") || strings.HasPrefix(rest, ";"))
	return field || bitFlag || statement || classify(value) != harmless
}

package redact

import "strings"

// named finds the value that follows a secret's name.
func named(text string, word span, kind nameKind) span {
	name, near := text[word.start:word.end], within(text, word.end)
	end := word.end
	if at(near, end) == '\\' {
		end++
	}
	if quotes[at(near, end)] {
		if end++; at(near, end) == ']' {
			end++
		}
	} else {
		end = word.end
	}
	sign := blanks.skip(near, end)
	rest := near[sign:]
	after := func(n int) int { return blanks.skip(near, sign+n) }
	capitals := name == strings.ToUpper(name)

	switch {
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"):
	case name == "PASS" && strings.HasPrefix(rest, "="):
		return value(text, after(1), password, inShell)
	case name == "PASS": // a test's verdict
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=>"):
		return value(text, after(2), kind, inCode)
	case strings.HasPrefix(rest, "=") && sign == word.end && !blanks[at(near, sign+1)]:
		if before := at(text, word.start-1); before == '?' || before == '&' {
			return value(text, sign+1, kind, inQuery)
		}
		if capitals || name[0] == '-' {
			return value(text, sign+1, kind, inShell)
		}
		return value(text, sign+1, kind, inSettings)
	case strings.HasPrefix(rest, "=") && kind <= password:
		return value(text, after(1), kind, inCode)
	case strings.HasPrefix(rest, "="), strings.HasPrefix(rest, ":"):
		// In `apiKey: string = "..."` the type comes first.
		if typed := pathChars.skip(near, after(1)); strings.HasPrefix(near[typed:], " = ") {
			return value(text, typed+len(" = "), kind, inCode)
		}
		return value(text, after(1), kind, inSettings)
	case strings.HasPrefix(rest, ",") && end > word.end && quotes[at(near, after(1))]:
		if name[0] != '-' && kind != authorization {
			kind = vague // Setenv("API_KEY", "..."), but also any list of names
		}
		return value(text, after(1), kind, inCode)
	case strings.HasPrefix(rest, ">") && at(text, word.start-1) == '<':
		if content, _, found := strings.Cut(rest[1:], "</"); found && !strings.Contains(content, "\n") && kind.fits(content) {
			return span{sign + 1, sign + 1 + len(content)}
		}
	case sign == end || end > word.end:
	case name[0] == '-' && !strings.HasPrefix(rest, "-") && !strings.HasPrefix(name, "--no-"):
		return value(text, sign, kind, inShell)
	case strings.HasPrefix(rest, "is "), strings.HasPrefix(rest, "is: "):
		return value(text, after(3), kind, inProse)
	case name == "password" && followsLogin(text[:word.start]):
		return value(text, sign, kind, inShell)
	case kind == password && (name == "password" || name == "PASSWORD" && at(near, sign) == '\''), capitals && strings.Contains(name, "_"):
		return value(text, sign, kind, inProse) // SQL, #define and Dockerfiles
	}
	return span{}
}

// followsLogin reports text that ends as a .netrc does before its password.
func followsLogin(before string) bool {
	words := strings.Fields(before[max(0, len(before)-200):])
	return len(words) >= 4 && words[len(words)-4] == "machine" && words[len(words)-2] == "login"
}

// setting says what an unquoted value is likely to be.
type setting uint8

const (
	inShell    setting = iota // a literal
	inQuery                   // a literal that ends at &
	inSettings                // a literal or a variable's name
	inCode                    // mostly an expression
	inProse                   // mostly the next word
)

var (
	queryEnds    = newCharset(" \t\r\n\"'`&#)\\")
	settingsEnds = newCharset(" \t\r\n\"'`;,\\")
	headerEnds   = newCharset("\r\n\"'`\\")
)

// value finds the secret that starts at start, if what is there looks like one.
func value(text string, start int, kind nameKind, where setting) span {
	if kind == authorization || kind == cookie {
		return header(text, start, kind)
	}
	near := within(text, start)
	if literal, ok := quoted(near, start); ok {
		content := near[literal.start:literal.end]
		label := where != inShell && !hasDigit(content) && !isRandom(content) && isLabel(content)
		// The quote may close the string that holds the name, as in "password: " + input.
		if label || !kind.fits(content) || blanks[content[0]] || strings.IndexByte(",)+;", content[0]) >= 0 && !isRandom(content) {
			return span{}
		}
		literal, _ = quoted(text, start)
		return literal
	}

	ends := settingsEnds
	switch where {
	case inShell:
		ends = valueEnds
	case inQuery:
		ends = queryEnds
	}
	end := ends.find(near, start)
	if !kind.fits(near[start:end]) || where != inQuery && isExpression(near[start:end], at(near, end), kind, where) {
		return span{}
	}
	return span{start, ends.find(text, start)}
}

// isLabel reports text that names a secret or asks for one.
func isLabel(content string) bool {
	last := content[strings.LastIndexAny(content, " .")+1:]
	lower := strings.ToLower(content)
	if lower == "password" || strings.Contains(content, " ") && strings.Contains(lower, "password") {
		return true
	}
	// One word in small letters, such as "supersecret", is a weak password and not a name.
	return classify(strings.TrimRight(last, ":")) != harmless && (content != lower || strings.ContainsAny(content, " ._-"))
}

// isExpression reports an unquoted value that reads as code or prose. next is the byte after it.
func isExpression(value string, next byte, kind nameKind, where setting) bool {
	bare := strings.TrimRight(strings.TrimLeft(value, "&*!-+@:"), ")]}.:?!")
	path := pathChars.skip(bare, 0)
	switch {
	case bare == "" || strings.IndexByte("([<{", at(bare, path)) >= 0 && !hasDigit(bare[:path]) || strings.Contains(value, "()"):
		return true
	case where == inShell:
		return strings.HasPrefix(value, "process.env.") || strings.HasSuffix(value, ",") && !hasDigit(value)
	case strings.Contains(bare, "->") || strings.Contains(bare, "::") || strings.Contains(bare, "?."):
		return true
	case path == len(bare) && strings.Contains(bare, ".") && isLabel(bare):
		return true
	case isRandom(bare):
		return false
	case at(bare, path) == '(' || at(bare, path) == '[' || path == len(bare) && strings.Contains(bare, "."):
		return true
	case next == ',' || strings.HasSuffix(value, ")") || !hasDigit(bare) && isLabel(bare):
		return true
	case hasDigit(bare):
		return len(bare) < 6
	}
	// A plain word is a password in `password: hunter`, `Password=hunter;` and an INI file, and a name nearly everywhere else.
	ini := where == inCode && kind == password && next != ';' && bare == strings.ToLower(bare) && !strings.Contains(bare, "_")
	plain := (where == inSettings && kind >= secret || ini) && bare == value && len(bare) >= 6 && !isUpper(bare[0]) && classify(bare) == harmless
	return !plain || !strings.ContainsRune("\r\n;", rune(next))
}

// quoted gives the inside of the string that opens at start. One that is not closed ends with its line.
func quoted(text string, start int) (inside span, ok bool) {
	escaped := at(text, start) == '\\' // a string within a string
	if escaped {
		start++
	}
	quote := at(text, start)
	if !quotes[quote] {
		return span{}, false
	}
	end := start + 1
	for ; at(text, end) != '\n' && text[end] != quote; end++ {
		if text[end] == '\\' && at(text, end+1) != '\n' {
			if escaped && text[end+1] == quote {
				break
			}
			end++
		}
	}
	return span{start + 1, end}, true
}

// header finds the credentials in the value of an Authorization or Cookie header. A scheme such as Bearer stays.
func header(text string, start int, kind nameKind) span {
	near := within(text, start)
	if literal, ok := quoted(near, start); ok {
		start = literal.start
	}
	if kind == cookie {
		name := wordChars.skip(near, start)
		if at(near, name) != '=' || !kind.fits(near[start:headerEnds.find(near, start)]) || isPlaceholder(near[name+1:]) {
			return span{}
		}
		return span{start, headerEnds.find(text, start)}
	}
	end := wordChars.skip(near, start)
	switch strings.ToLower(near[start:end]) {
	case "bearer", "basic", "token", "apikey", "api-key", "key", "bot", "negotiate":
		start, kind = blanks.skip(near, end), secret
	default:
		kind = vague
	}
	if !kind.fits(near[start:tokenChars.skip(near, start)]) {
		return span{}
	}
	return span{start, queryEnds.find(text, start)}
}

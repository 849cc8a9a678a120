package redact

import "strings"

// nameKind says how surely a name's value is secret, and so how secret the value itself must look.
type nameKind uint8

const (
	harmless nameKind = iota
	vague             // key, auth: only a random value
	token             // a lexer has tokens too: a value that is no plain word
	secret            // any literal without spaces
	password          // any literal
	authorization
	cookie
)

type nameEnding struct {
	letters string
	kind    nameKind
	whole   bool // it must start a word of the name: DB_PASS, but not bypass
}

// nameEndings are listed by last letter, longest first.
var nameEndings = [128][]nameEnding{
	'd': {{"password", password, false}, {"passwd", password, false}, {"pwd", password, true}},
	'e': {{"passphrase", password, false}, {"passcode", password, false}, {"keybase", secret, true}, {"cookie", cookie, true}, {"signature", vague, true}},
	'g': {{"sig", vague, true}},
	'h': {{"auth", vague, true}},
	'l': {{"credential", token, false}},
	'n': {{"authorization", authorization, false}, {"accesstoken", secret, false}, {"refreshtoken", secret, false},
		{"authtoken", secret, false}, {"apitoken", secret, false}, {"token", token, false}},
	's': {{"credentials", token, false}, {"pass", password, true}},
	't': {{"secret", secret, false}, {"salt", vague, true}, {"pat", vague, true}},
	'y': {{"encryptionkey", secret, false}, {"privatekey", secret, false}, {"signingkey", secret, false}, {"accountkey", secret, false},
		{"secretkey", secret, false}, {"accesskey", secret, false}, {"masterkey", secret, false}, {"apikey", secret, false},
		{"publickey", harmless, false}, {"key", vague, true}},
}

// classify reads the end of a name, ignoring case, dashes and underscores.
func classify(name string) nameKind {
	if len(name) < 3 || name[len(name)-1] >= 128 {
		return harmless
	}
	for _, ending := range nameEndings[name[len(name)-1]|0x20] {
		start := ending.start(name)
		if start < 0 || ending.whole && start > 0 && isLetter(name[start-1]) && (isUpper(name[start-1]) || !isUpper(name[start])) {
			continue
		}
		if ending.kind == password && ending.whole && (start == 0 || name[0] >= 'a') {
			return token // PWD is a folder, and a compiler has its firstPass
		}
		return ending.kind
	}
	return harmless
}

// start gives where the ending starts in name, or -1.
func (e nameEnding) start(name string) int {
	i := len(name)
	for j := len(e.letters) - 1; j >= 0; j-- {
		if i--; i > 0 && (name[i] == '_' || name[i] == '-') {
			i--
		}
		if i < 0 || name[i]|0x20 != e.letters[j] {
			return -1
		}
	}
	return i
}

func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c &^ 0x20) }

func hasDigit(text string) bool { return digits.find(text, 0) < len(text) }

// isRandom reports text that changes between digits, capitals and small letters more often than names do.
func isRandom(text string) bool {
	changes := 0
	for i := 1; i < len(text); i++ {
		a, b := text[i-1], text[i]
		if digits[a] && isLetter(b) || isLetter(a) && digits[b] || isLetter(a) && !isUpper(a) && isUpper(b) {
			changes++
		}
	}
	return changes >= 4 && changes*6 >= len(text) && (hasDigit(text) || changes*5 >= len(text) && len(text) >= 24)
}

// isPlaceholder reports a value that is empty, or stands for one that is kept elsewhere.
func isPlaceholder(value string) bool {
	if len(value) > 1 && value[0] == '$' {
		name := value[1:pathChars.skip(value, 1)]
		return name == "" && (value[1] == '{' || value[1] == '(') ||
			name != "" && !digits[name[0]] && (name == strings.ToUpper(name) || !hasDigit(name)) || len(value) == 2
	}
	for _, prefix := range [...]string{"<", "{", "#{", "%s", "%(", "%v", "%q", "***", "...", Mask} {
		if strings.HasPrefix(value, prefix) {
			return true
		}
	}
	return value == ""
}

// isKeyword reports the words that follow a name in a declaration, a schema or a manual.
func isKeyword(value string) bool {
	switch strings.ToLower(value) {
	case "true", "false", "null", "nil", "none", "undefined", "yes", "string", "str", "bytes", "text", "any", "bool", "boolean",
		"number", "int", "required", "optional", "include", "omit", "same-origin", "await", "new", "option", "options", "flag", "and":
		return true
	}
	return false
}

// fits reports whether a literal is a likely value for this kind of secret.
func (k nameKind) fits(value string) bool {
	value = within(value, 0)
	if isPlaceholder(value) || isKeyword(value) {
		return false
	}
	spaced := strings.ContainsAny(value, " \t")
	path := (value[0] == '/' || value[0] == '.' || value[0] == '~' || strings.Contains(value, "://")) && !isRandom(value)
	switch k {
	case vague:
		return len(value) >= 16 && tokenChars.skip(strings.TrimPrefix(value, "base64:"), 0) >= 16 && !spaced && isRandom(value)
	case token:
		return len(value) >= 8 && !spaced && !path && (hasDigit(value) || len(value) >= 20 && classify(value) == harmless)
	case password:
		return len(value) >= 3
	case cookie:
		return len(value) >= 12 && strings.Contains(value, "=")
	}
	return len(value) >= 4 && !spaced && !path
}

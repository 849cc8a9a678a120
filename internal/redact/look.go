package redact

import (
	"regexp"
	"slices"
	"strings"
)

// A grade says how much a value looks like a secret, whatever stands beside it.
type grade uint8

const (
	noValue grade = iota // a placeholder, or a word of the language
	wordy                // a weak password, or anything else
	mixed                // letters with digits or symbols, as people make passwords
	opaque               // long and meaningless, but so is a hash or a UUID
	random
)

var (
	// common words are not passwords, and a passphrase is not made of them.
	common = set(`true false null nil none undefined yes no on off any string bool boolean number int object void self this await new return
		required optional include omit same-origin option options flag the a an and or of for in if is it not to be must should can will
		with from that your you are has when wrong empty invalid valid incorrect blank weak hidden sent here there reset manager set 1password`)
	// These have digits or symbols for other reasons: standards, types, e-mail addresses, versions, times and line numbers.
	ordinary    = regexp.MustCompile(`(?i)^(?:.*(?:tls1\d|pkcs#?\d|x509|25519|sha[1-5]\d\d|mlkem|poly1305)|[*&]?(?:http|sha|base|utf|secp|argon|oauth|pbkdf|aes|rsa|fips|rfc|web|python)-?\d|[a-z]{0,12}v\d$|[\w.+-]+@[\w.-]+\.[a-z]+$|[\d.:T-]+Z?$)`)
	placeholder = regexp.MustCompile(`^(?:$|\$(?:[{(]|.$|[A-Z_][A-Z\d_]*\b|[a-zA-Z_]\D*$)|[<{]|#\{|%[svq(]|\*\*\*|\[?REDACTED|[\w-]*\.\.\.|(?i:your[_-]|u?int\d|float\d))`)
	vowel       = regexp.MustCompile(`[aeiouy]`)
	hexChars    = newCharset("0123456789abcdefABCDEF-")
)

func isProse(text string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ToLower(text)), func(word string) bool { return common[word] || names[word] != harmless })
}

func look(value string) grade {
	switch {
	case len(value) < 3 || common[strings.ToLower(value)] || placeholder.MatchString(value):
		return noValue
	case len(value) < 6 || strings.Contains(value, " ") || len(value) < 64 && ordinary.MatchString(value):
		return wordy
	case len(value) >= 16 && isRandom(value) && hexChars.skip(value, 0) < len(value):
		return random
	case !hasDigit(value) && !strings.ContainsAny(strings.Trim(value, "!?*&@#~"), symbols):
		return wordy
	case len(value) >= 16 && hexChars.skip(value, 0) == len(value), len(value) >= 24 && base64Chars.skip(value, 0) == len(value):
		return opaque
	}
	return mixed
}

// isRandom reports text that changes often between digits, capitals and small letters, and is no identifier.
func isRandom(text string) bool {
	changes := 0
	for i := 1; i < len(text); i++ {
		if a, b := text[i-1], text[i]; digits[a] && isLetter(b) || isLetter(a) && (digits[b] || isLetter(b) && isUpper(a) != isUpper(b)) {
			changes++
		}
	}
	return changes >= 4 && changes*6 >= len(text) && (hasDigit(text) || !strings.Contains(text, ".")) && !isIdentifier(text)
}

// isIdentifier reports text that is mostly words, three or more. People make passwords of one or two.
func isIdentifier(text string) bool {
	parts, words := 0, 0
	for rest, part := lastPart(text); part != ""; rest, part = lastPart(rest) {
		if parts++; len(part) >= 3 {
			words += len(part)
		}
	}
	return parts >= 3 && words*5 >= len(text)*4 && len(vowel.FindAllString(text, -1))*9 >= len(text)*2
}

// isPath reports a file's path or an address. Base64 has slashes too, but it is random and has no dots.
func isPath(value string) bool {
	return strings.Contains(value, "/") && (strings.ContainsAny(value, ".-@") || !isRandom(value) || value == strings.ToLower(value))
}

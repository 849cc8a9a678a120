package conversation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Head gives at most n bytes from the start of text, never half a character.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:max(n, 0)]
}

// Tail gives at most n bytes from the end of text, never half a character.
func Tail(text string, n int) string {
	start := max(0, len(text)-n)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// Clip shortens text to at most n bytes, with an ellipsis where it was cut.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return Head(text, n-len("…")) + "…"
}

// Line gives the start of text as one line of at most n bytes.
func Line(text string, n int) string {
	return Clip(strings.Join(strings.Fields(Head(text, 4*n)), " "), n)
}

// Printable spells out the characters with which stored text could drive a terminal. The result is still valid inside JSON.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Marshal writes strings, whole numbers and plain structs of them as compact JSON. It does not escape <, > and &, which
// would cost tokens and read badly. Invalid UTF-8 becomes U+FFFD.
func Marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // such values cannot fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// EachValue visits every string, number and boolean in a JSON document, decoded, with the key that holds it.
func EachValue(document string, visit func(key, value string)) {
	eachValue("", gjson.Parse(document), visit)
}

func eachValue(key string, value gjson.Result, visit func(key, value string)) {
	switch {
	case value.IsObject():
		value.ForEach(func(name, item gjson.Result) bool { eachValue(name.Str, item, visit); return true })
	case value.IsArray():
		value.ForEach(func(_, item gjson.Result) bool { eachValue(key, item, visit); return true })
	case value.Type != gjson.Null:
		visit(key, value.String())
	}
}

// Flatten gives a call's input as its values, one after another, so that code in it reads and matches unescaped.
// The archive indexes this text, so a change here needs a migration.
func Flatten(input string) string {
	var values []string
	EachValue(input, func(_, value string) { values = append(values, value) })
	return strings.Join(values, "\n")
}

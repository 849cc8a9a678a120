// Package textutil cuts, escapes and decodes text.
package textutil

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Head gives at most n bytes from the start of text, never half a character.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for start := n; start >= 0 && start > n-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) {
			return text[:start]
		}
	}
	return text[:max(n, 0)] // no character spans the cut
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

// JSON writes strings, whole numbers and plain structs of them as compact JSON. It does not escape <, > and &, which
// would cost tokens and read badly. Invalid UTF-8 becomes U+FFFD.
func JSON(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // such values cannot fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Reader reads a file as UTF-8, though an editor may have saved it with a byte order mark or as UTF-16.
func Reader(file io.Reader) io.Reader {
	return transform.NewReader(file, encoding.BOMOverride(transform.Nop))
}

// Dollars words an amount, with more digits where it is under a cent.
func Dollars(amount float64) string {
	sign, size := "", math.Abs(amount)
	if size < 0.00005 {
		return "$0.00"
	}
	if amount < 0 {
		sign = "-"
	}
	if size < 0.01 {
		return fmt.Sprintf("%s$%.4f", sign, size)
	}
	return fmt.Sprintf("%s$%.2f", sign, size)
}

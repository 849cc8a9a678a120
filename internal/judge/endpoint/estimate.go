package endpoint

import (
	"math"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// estimate counts tokens as the endpoint roughly does: a token for every six letters of a word, half for a
// digit, 0.9 for any other UTF-16 unit, and nothing for white space. The order of the additions shows in the result.
func estimate(text []byte) int {
	total := 0.0
	for i := 0; i < len(text); {
		start := i
		switch {
		case isLetter(text[i]):
			for i < len(text) && isLetter(text[i]) {
				i++
			}
			total += float64((i - start + 5) / 6)
		case isDigit(text[i]):
			for i < len(text) && isDigit(text[i]) {
				i++
			}
			total += float64(i-start) / 2
		default:
			r, size := utf8.DecodeRune(text[i:])
			i += size
			if r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) { // JavaScript's white space
				continue
			}
			for range utf16.RuneLen(r) {
				total += 0.9
			}
		}
	}
	return int(math.Ceil(total))
}

const denseRun = 12

// countTokens is estimate plus a third of a token for each character of a hash, a UUID or base64, which a tokenizer
// splits far finer than words.
func countTokens(text []byte) int {
	dense := 0
	for i := 0; i < len(text); i++ {
		start, digits := i, 0
		for ; i < len(text) && (isLetter(text[i]) || isDigit(text[i])); i++ {
			if isDigit(text[i]) {
				digits++
			}
		}
		if run := i - start; run >= denseRun && digits > 0 {
			dense += run
		}
	}
	return estimate(text) + dense/3
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// Package words splits text into the words that a search matches, in one form whatever their case, accents or encoding.
//
// A full-text index holds no text of its own, so removing a record takes the words that went in: what [Indexed] gives is
// part of the archive's format.
package words

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	porter "github.com/blevesearch/go-porterstemmer"
	"golang.org/x/text/unicode/norm"
)

// Word is a word of a text, with its place in bytes.
type Word struct {
	Form       string
	Start, End int
	Derived    bool // a part of a name such as userId, or the whole of one such as user_id
}

// All gives the words of a text in order. In a script that has no spaces, every two neighbouring characters are a word.
func All(text string) iter.Seq[Word] {
	return func(yield func(Word) bool) {
		var last Word
		for start, end := next(text, 0); start < end; start, end = next(text, end) {
			if first, _ := utf8.DecodeRuneInString(text[start:]); Unspaced(first) {
				if !pairs(text, start, end, yield) {
					return
				}
				continue
			}
			word := Word{Form: fold(text[start:end]), Start: start, End: end}
			if !yield(word) || !parts(text, start, end, yield) {
				return
			}
			if last.Form != "" && start == last.End+1 && (text[last.End] == '_' || text[last.End] == '-') && !yield(Word{last.Form + word.Form, last.Start, end, true}) {
				return
			}
			last = word
		}
	}
}

// Indexed gives a text's words with spaces between. The derived ones come last, so that they break up no phrase.
func Indexed(text string) string {
	var plain, derived strings.Builder
	for word := range All(text) {
		to := &plain
		if word.Derived {
			to = &derived
		}
		to.WriteString(word.Form)
		to.WriteByte(' ')
	}
	return plain.String() + derived.String()
}

// Plain gives the words of a text that are not derived.
func Plain(text string) (forms []string) {
	for word := range All(text) {
		if !word.Derived {
			forms = append(forms, word.Form)
		}
	}
	return forms
}

// Unspaced reports a character of a script in which a space does not end every word.
func Unspaced(r rune) bool {
	return r >= 'ก' && (r == 'ー' || r == 'ｰ' || r == 'ﾞ' || r == 'ﾟ' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// next finds the next run of letters and digits whose scripts all have spaces, or all have none.
func next(text string, from int) (start, end int) {
	start, unspaced := -1, false
	for i, r := range text[from:] {
		letter := unicode.IsLetter(r) || unicode.IsNumber(r)
		switch {
		case start < 0 && letter:
			start, unspaced = from+i, Unspaced(r)
		case start < 0, letter && Unspaced(r) == unspaced, attached(r):
		default:
			return start, from + i
		}
	}
	if start < 0 {
		return 0, 0
	}
	return start, len(text)
}

// attached reports an accent, or a soft hyphen or a joiner, none of which ends a word.
func attached(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsMark(r) || r == '\u00ad' || r == '\u200c' || r == '\u200d')
}

// undecomposed are the letters that people type without their stroke or as two, and that Unicode does not take apart.
var undecomposed = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ı", "i", "ς", "σ")

func fold(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(word)
	}
	// The marks of Indic scripts are vowels, and those of kana make another consonant.
	bare := strings.Map(func(r rune) rune {
		if attached(r) && !(r >= 'ऀ' && r < 'ก') && r != '\u3099' && r != '\u309a' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(word))
	return undecomposed.Replace(norm.NFC.String(bare))
}

// parts yields those of a name such as parseHTTPRequest or sha256sum.
func parts(text string, start, end int, yield func(Word) bool) bool {
	const most, longest = 8, 64 // anything more is encoded data
	if end-start > longest {
		return true
	}
	cuts, last, lastAt := append(make([]int, 0, most+2), start), rune(0), start
	var beforeLast rune
	for i, r := range text[start:end] {
		switch {
		case i == 0, attached(r):
		case unicode.IsUpper(r) && unicode.IsLower(last), unicode.IsDigit(r) != unicode.IsDigit(last):
			cuts = append(cuts, start+i)
		case unicode.IsLower(r) && unicode.IsUpper(last) && unicode.IsUpper(beforeLast) && text[start+i:end] != "s": // not URLs
			cuts = append(cuts, lastAt)
		}
		if len(cuts) > most {
			return true
		}
		beforeLast, last, lastAt = last, r, start+i
	}
	if len(cuts) == 1 {
		return true
	}
	cuts = append(cuts, end)
	for i, from := range cuts[:len(cuts)-1] {
		if !yield(Word{fold(text[from:cuts[i+1]]), from, cuts[i+1], true}) {
			return false
		}
	}
	return true
}

func pairs(text string, start, end int, yield func(Word) bool) bool {
	var last Word
	paired := false
	for at := start; at < end; {
		size := max(1, norm.NFKC.NextBoundaryInString(text[at:end], true))
		character := Word{Form: fold(text[at : at+size]), Start: at, End: at + size}
		if at > start {
			if paired = true; !yield(Word{Form: last.Form + character.Form, Start: last.Start, End: character.End}) {
				return false
			}
		}
		last, at = character, character.End
	}
	return paired || yield(last)
}

// Stem takes off an English ending, as the word indexes do.
func Stem(word string) string {
	const shortest, longest = 4, 64 // the stemmer reads before the start of some shorter words
	if len(word) < shortest || len(word) > longest {
		return word
	}
	return porter.StemString(word)
}

package search

import (
	"slices"
	"strings"
	"unicode"
)

// maxTerms bounds the work of a query that is a pasted page.
const maxTerms = 48

// stopWords are the words of a question that say nothing of its subject. Alone they would match nearly any record.
var stopWords = strings.Fields(`a about an and are as at be by can did do does for from had has have how i in is it me my of on or our
	that the this to us was we were what when where which who why with you`)

// fields splits a query at its spaces, and leaves out the stop words unless it has nothing else.
func fields(text string) []string {
	all := strings.Fields(text)
	kept := slices.DeleteFunc(slices.Clone(all), func(field string) bool {
		return slices.Contains(stopWords, strings.ToLower(strings.TrimRight(field, "?!.,")))
	})
	if len(kept) == 0 {
		return all
	}
	return kept
}

// wordTerms gives the words of a query. A path or a name such as user_id is a term as a whole too, so that it ranks above
// the same words apart.
func wordTerms(text string) []string {
	var terms []string
	for _, field := range fields(strings.ReplaceAll(text, "\x00", " ")) {
		words := strings.FieldsFunc(field, separates)
		if len(words) > 1 {
			terms = append(terms, strings.TrimFunc(field, separates))
		}
		terms = append(terms, words...)
	}
	return distinct(terms)
}

// substringTerms gives the parts of a query between its spaces. Where a script puts none between words, every three
// characters are a term too, since that is what the trigram index can find.
func substringTerms(text string) []string {
	terms := fields(text)
	for _, word := range strings.FieldsFunc(text, separates) {
		if !strings.ContainsFunc(word, unspaced) {
			continue
		}
		terms = append(terms, strings.FieldsFunc(word, unspaced)...)
		for run := range strings.FieldsFuncSeq(word, func(r rune) bool { return !unspaced(r) }) {
			if run == word {
				terms = append(terms, run)
			}
			for runes := []rune(run); len(runes) >= 3; runes = runes[1:] {
				terms = append(terms, string(runes[:3]))
			}
		}
	}
	return distinct(terms)
}

// isPhrase reports three words or more, with spaces between them.
func isPhrase(text string) bool {
	const least = 3
	return len(strings.Fields(text)) >= least && len(strings.FieldsFunc(text, separates)) >= least && !strings.ContainsFunc(text, unspaced)
}

func distinct(terms []string) []string {
	var kept []string
	for _, term := range terms {
		if len(kept) < maxTerms && !slices.ContainsFunc(kept, func(other string) bool { return strings.EqualFold(term, other) }) {
			kept = append(kept, term)
		}
	}
	return kept
}

func separates(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

// unspaced reports a character of a script in which a space does not end every word.
func unspaced(r rune) bool {
	return r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

package search

import (
	"slices"
	"strings"

	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/words"
)

// place is where a text has a term, in bytes.
type place struct{ term, start, end int }

// locate finds the first few places of each term, in any of its spellings, as the word indexes match them.
func locate(text string, terms [][]string) (places []place) {
	const perTerm, indexedBytes = 12, 1 << 20
	type spelling struct {
		term  int
		stems []string
	}
	byLast, initials := map[string][]spelling{}, map[byte]bool{}
	for i, term := range terms {
		for _, phrase := range term {
			s := spelling{term: i}
			for word := range strings.FieldsSeq(phrase) {
				s.stems, initials[word[0]] = append(s.stems, words.Stem(word)), true
			}
			if len(s.stems) > 0 {
				byLast[s.stems[len(s.stems)-1]] = append(byLast[s.stems[len(s.stems)-1]], s)
			}
		}
	}
	if len(terms) == 0 {
		return nil
	}
	var plain, derived []words.Word // the latest that may be in a phrase, with stems for forms
	counts, stems := make([]int, len(terms)), map[string]string{}
	for word := range words.All(textutil.Head(text, indexedBytes)) {
		run := &plain
		if word.Derived {
			run = &derived
		}
		if word.Form == "" {
			continue
		} else if !initials[word.Form[0]] {
			*run = (*run)[:0]
			continue
		}
		if stems[word.Form] == "" {
			stems[word.Form] = words.Stem(word.Form)
		}
		word.Form = stems[word.Form]
		*run = append(*run, word)
		for _, s := range byLast[word.Form] {
			last := (*run)[max(0, len(*run)-len(s.stems)):]
			if counts[s.term] < perTerm && slices.EqualFunc(last, s.stems, func(w words.Word, stem string) bool { return w.Form == stem }) {
				counts[s.term]++
				places = append(places, place{s.term, last[0].Start, word.End})
			}
		}
		if len(places) == perTerm*len(terms) {
			break
		}
	}
	return places
}

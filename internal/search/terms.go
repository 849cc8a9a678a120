package search

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"fast-opencode-compaction/internal/words"
)

// maxTerms bounds the work of a query that is a pasted page.
const maxTerms = 48

// stopWords are the words of a question that say nothing of its subject. Alone they would match nearly any record.
var stopWords = strings.Fields(`a about am an and any are as at be been being but by can could d did didn do does doesn don for from had has have
	he her him his how i if in into is isn it its ll m me my of on or our re s said say she should so some something t than that the their them
	then there these they this those to us ve was wasn we were what when where which who why will with would you your`)

// IsStopWord takes a word in lower case.
func IsStopWord(word string) bool { return slices.Contains(stopWords, word) }

// fields splits a query at its spaces, and leaves out the stop words unless it has nothing else.
func fields(text string) []string {
	all := strings.Fields(text)
	kept := slices.DeleteFunc(slices.Clone(all), func(field string) bool { return IsStopWord(strings.ToLower(strings.TrimRight(field, "?!.,"))) })
	if len(kept) == 0 {
		return all
	}
	return kept
}

// wordTerms gives the words of a query, each with the spellings that count as it. A path or a name such as user_id is a
// term as a whole too, so that it ranks above the same words apart.
func wordTerms(text string) (terms [][]string) {
	var plain []words.Word
	var parts [][]string // of each
	onlyStopWords := true
	for word := range words.All(text) {
		if last := len(plain) - 1; !word.Derived {
			plain, parts, onlyStopWords = append(plain, word), append(parts, nil), onlyStopWords && IsStopWord(word.Form)
		} else if word.Start >= plain[last].Start {
			parts[last] = append(parts[last], word.Form)
		}
	}
	add := func(spellings ...string) {
		known := func(term []string) bool { return term[0] == spellings[0] }
		if len(terms) < maxTerms && (onlyStopWords || !IsStopWord(spellings[0])) && !slices.ContainsFunc(terms, known) {
			terms = append(terms, spellings)
		}
	}
	for i, word := range plain {
		all := spellings(word.Form)
		if len(parts[i]) > 0 { // userId finds user_id
			all = append(all, strings.Join(parts[i], " "))
		}
		for first := max(0, i-1); first <= min(i, len(plain)-2) && !strings.ContainsFunc(word.Form, words.Unspaced); first++ {
			if a, b := plain[first], plain[first+1]; min(len(a.Form), len(b.Form)) > 1 || text[a.End:max(a.End, b.Start)] == "-" {
				all = append(all, a.Form+b.Form) // "set up" finds setup and "e-mail" email, but "a void" not avoid
			}
		}
		add(all...)
	}
	for field := range strings.FieldsSeq(text) {
		if whole := words.Plain(field); len(whole) > 1 && !strings.ContainsAny(field, "'’") {
			add(strings.Join(whole, " "), strings.Join(whole, ""))
		}
	}
	return terms
}

// variants turn British spellings into American ones and back. A wrong guess is a word that no record has.
var variants = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`^(\w{3,}[iy])s(e|e[sdr]|ers|ing|ations?|able)$`), "${1}z$2"},
	{regexp.MustCompile(`^(\w{3,}[iy])z(e|e[sdr]|ers|ing|ations?|able)$`), "${1}s$2"},
	{regexp.MustCompile(`^(\w{3,})our(|s|ed|ing|al|ites?|ful|able)$`), "${1}or$2"},
	{regexp.MustCompile(`^(\w{3,})or(|s|ed|ing|al|ites?|ful|able)$`), "${1}our$2"},
	{regexp.MustCompile(`^(\w{2,}[tb])re(s?)$`), "${1}er$2"},
	{regexp.MustCompile(`^(cent|met|lit|theat|fib)er(s?)$`), "${1}re$2"},
	{regexp.MustCompile(`^(\w{3,}log)ue(s?)$`), "$1$2"},
	{regexp.MustCompile(`^(\w{2,}alog)(s?)$`), "${1}ue$2"},
}

// irregular lists the forms of a word that no rule and no stemmer joins.
var irregular = strings.Fields(`gray,grey license,licence defense,defence artifact,artefact program,programme judgment,judgement adapter,adaptor
	child,children index,indices begin,began,begun break,broke,broken bring,brought build,built buy,bought catch,caught choose,chose,chosen
	come,came draw,drew,drawn drive,drove,driven eat,ate,eaten fall,fell,fallen feel,felt find,found fly,flew,flown forget,forgot,forgotten
	freeze,froze,frozen give,gave,given go,went,gone grow,grew,grown hang,hung hear,heard hide,hid,hidden hold,held keep,kept know,knew,known
	lose,lost make,made mean,meant meet,met pay,paid run,ran see,saw,seen sell,sold send,sent speak,spoke,spoken spend,spent take,took,taken
	teach,taught tell,told think,thought throw,threw,thrown win,won write,wrote,written rewrite,rewrote,rewritten overwrite,overwrote,overwritten`)

// spellings gives a word, and then its other usual spellings and forms.
func spellings(word string) []string {
	all, wordStem := []string{word}, words.Stem(word)
	for _, variant := range variants {
		if variant.from.MatchString(word) {
			all = append(all, variant.from.ReplaceAllString(word, variant.to))
		}
	}
	for _, list := range irregular {
		if !strings.Contains(list, word[:min(2, len(word))]) {
			continue
		}
		forms := strings.Split(list, ",")
		if at := slices.IndexFunc(forms, func(form string) bool { return words.Stem(form) == wordStem }); at >= 0 {
			all = append(all, slices.Delete(forms, at, at+1)...)
		}
	}
	return all
}

// splits gives the ways to write a word as two, since "ratelimit" may have been stored as "rate limit".
func splits(word string) (phrases []string) {
	const shortest, longest = 2, 24
	for at := shortest; at <= len(word)-shortest && len(word) <= longest; at++ {
		if utf8.RuneStart(word[at]) && !strings.Contains(word, " ") && !strings.ContainsFunc(word, words.Unspaced) {
			phrases = append(phrases, word[:at]+" "+word[at:])
		}
	}
	return phrases
}

// substringTerms gives the parts of a query between its spaces.
func substringTerms(text string) (terms []string) {
	for _, term := range fields(text) {
		if len(terms) < maxTerms && !slices.ContainsFunc(terms, func(other string) bool { return strings.EqualFold(term, other) }) {
			terms = append(terms, term)
		}
	}
	return terms
}

// isProse reports a text whose words should match only whole words: three or more, or nothing but ordinary ones.
// A short text with a name, a number or a sign in it may well be a piece of something.
func isProse(text string) bool {
	const least = 3
	if strings.ContainsFunc(text, words.Unspaced) {
		return false
	}
	plain := words.Plain(text)
	return len(strings.Fields(text)) >= least && len(plain) >= least || len(plain) > 0 && words.Indexed(text) == strings.Join(plain, " ")+" " &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Space) })
}

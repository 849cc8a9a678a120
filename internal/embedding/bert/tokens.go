package bert

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// vocabulary is that of BERT's uncased WordPiece tokenizer.
type vocabulary struct {
	ids  map[string]int
	size int
}

func parseVocabulary(file string) vocabulary {
	v := vocabulary{ids: make(map[string]int, strings.Count(file, "\n"))}
	for line := range strings.Lines(file) {
		v.ids[strings.TrimRight(line, "\r\n")] = v.size
		v.size++
	}
	return v
}

func (v vocabulary) tokenize(text string) []int {
	var spaced strings.Builder
	for _, r := range norm.NFD.String(strings.ToLower(text)) {
		switch {
		case unicode.IsSpace(r):
			spaced.WriteByte(' ')
		case r == utf8.RuneError, unicode.In(r, unicode.Mn, unicode.Cc, unicode.Cf, unicode.Co):
		case unicode.IsPunct(r), r < utf8.RuneSelf && unicode.IsSymbol(r), unicode.Is(unicode.Ideographic, r):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(r)
		}
	}
	tokens := []int{v.ids["[CLS]"]}
	for word := range strings.FieldsSeq(spaced.String()) {
		if tokens = append(tokens, v.pieces(word)...); len(tokens) >= maxTokens {
			break
		}
	}
	return append(tokens[:min(len(tokens), maxTokens-1)], v.ids["[SEP]"])
}

// pieces splits a word into the longest known pieces, from its start.
func (v vocabulary) pieces(word string) (ids []int) {
	const longestWord = 100
	for mark := ""; word != ""; mark = "##" {
		end := len(word)
		if end > longestWord {
			end = 0
		}
		for ; end > 0; end-- {
			if id, known := v.ids[mark+word[:end]]; known {
				ids, word = append(ids, id), word[end:]
				break
			}
		}
		if end == 0 {
			return []int{v.ids["[UNK]"]}
		}
	}
	return ids
}

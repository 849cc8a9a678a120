package redact

import (
	"encoding/json"
	"strings"

	"fast-opencode-compaction/internal/textutil"

	"github.com/tidwall/gjson"
)

// JSON masks the secrets in a document's strings, and the values of fields whose names mark them as secret.
// All else keeps its bytes, and the result is valid JSON. Input that is not JSON is treated as text.
func JSON(document string) string {
	if !json.Valid([]byte(document)) {
		return Text(document)
	}
	return Redactor{}.JSONHead(document, len(document))
}

var (
	jsonSpace    = newCharset(" \t\r\n")
	jsonNumber   = newCharset("0123456789+-.eE")
	jsonBrackets = newCharset("{}[]")
)

// JSONHead masks a valid document as JSON does, but stops after about n bytes of it, with an ellipsis.
func (r Redactor) JSONHead(document string, n int) string {
	var (
		out      strings.Builder
		field    nameKind   // of the value that comes next
		previous string     // the last string value, which may name the next: "--password", or {"name": "API_KEY", "value":
		parents  []nameKind // of the open arrays and objects
	)
	inherited := func() nameKind {
		if len(parents) == 0 {
			return harmless
		}
		return parents[len(parents)-1]
	}
	i := 0
	for i < min(n, len(document)) {
		start, c := i, document[i]
		i++
		switch {
		case c == '"':
			var closed bool
			i, closed = stringEnd(document, i, n-start+r.margin())
			text := decode(document[start:i], closed)
			isName := closed && at(document, jsonSpace.skip(document, i)) == ':'
			masked := r.Head(text, n-start)
			if strings.HasPrefix(previous, "--") {
				field = max(field, classify(previous))
			}
			switch {
			case isName && text == "value":
				field, previous = max(classify(previous), inherited()), ""
			case isName:
				field, previous = max(classify(text), inherited()), ""
			case field.covers(text):
				masked, field, previous = Mask, inherited(), ""
			default:
				field, previous = inherited(), text
			}
			literal := document[start:i]
			if masked != text || !closed {
				literal = string(textutil.JSON(masked))
			}
			if !closed || len(text) > n-start {
				return out.String() + literal[:len(literal)-1] + "…"
			}
			out.WriteString(literal)
			continue
		case digits[c] || c == '-':
			if i = jsonNumber.skip(within(document, i), i); field == password {
				i = jsonNumber.skip(document, i)
				out.WriteString(`"` + Mask + `"`)
				continue
			}
		case c == '{' || c == '[':
			parents, previous = append(parents, field), ""
		case jsonBrackets[c] && len(parents) > 0:
			parents = parents[:len(parents)-1]
			field, previous = inherited(), ""
		}
		out.WriteString(document[start:i])
	}
	if i < len(document) {
		out.WriteString("…")
	}
	return out.String()
}

// covers is fits for a field's value, which is data and cannot be mistaken for code.
func (k nameKind) covers(value string) bool {
	if k >= secret {
		return !isPlaceholder(value)
	}
	return k != harmless && k.fits(value)
}

// stringEnd gives the end of the string whose content starts at i, or the end of its first limit bytes and escapes.
func stringEnd(document string, i, limit int) (end int, closed bool) {
	for ; i < len(document) && limit > 0; limit-- {
		switch {
		case document[i] == '"':
			return i + 1, true
		case document[i] != '\\':
			i++
		case at(document, i+1) == 'u':
			i += len(`\u0000`)
		default:
			i += len(`\n`)
		}
	}
	return min(i, len(document)), false
}

func decode(literal string, closed bool) string {
	if !closed {
		literal += `"`
	}
	return gjson.Parse(literal).Str
}

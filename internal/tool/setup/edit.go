package setup

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/jsonc"
	"fast-opencode-compaction/internal/textutil"

	"github.com/tailscale/hujson"
)

// The functions here splice text, so every byte outside an edit stays. removeItem undoes appendItem exactly, but for the
// white space inside a container that was empty.

const whiteSpace = " \t\r\n"

// item is an array's element or an object's member.
type item struct {
	key   string
	start int
	value hujson.Value
}

// comma gives the place of the comma after an item that has one.
func (i item) comma() int { return i.value.EndOffset + len(i.value.AfterExtra) }

func items(container hujson.Value) (list []item) {
	switch container := container.Value.(type) {
	case *hujson.Object:
		for _, member := range container.Members {
			list = append(list, item{member.Name.Value.(hujson.Literal).String(), member.Name.StartOffset, member.Value})
		}
	case *hujson.Array:
		for _, element := range container.Elements {
			list = append(list, item{"", element.StartOffset, element})
		}
	}
	return list
}

// indexOf gives the last member with the key, which is the one that counts, or -1.
func indexOf(object hujson.Value, key string) int {
	for i, member := range slices.Backward(items(object)) {
		if member.key == key {
			return i
		}
	}
	return -1
}

func find(value hujson.Value, path ...string) (hujson.Value, bool) {
	for _, key := range path {
		i := indexOf(value, key)
		if i < 0 {
			return value, false
		}
		value = items(value)[i].value
	}
	return value, true
}

func inside(text string, container hujson.Value) string {
	return text[container.StartOffset+1 : container.EndOffset-1]
}

func isBlank(text string) bool { return strings.Trim(text, whiteSpace) == "" }

func splice(text string, from, to int, with string) string { return text[:from] + with + text[to:] }

// indentAt gives the indentation of the line that holds offset, and whether nothing else comes before offset.
func indentAt(text string, offset int) (indent string, first bool) {
	line := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
	rest := strings.TrimLeft(line, " \t")
	return line[:len(line)-len(rest)], rest == ""
}

// layout is how a document is written.
type layout struct {
	lineEnd, unit string
	oneLine       bool
}

func layoutOf(text string, root hujson.Value) layout {
	l := layout{lineEnd: lineEnd(text), unit: "  "}
	if members := items(root); len(members) > 0 {
		l.oneLine = !strings.Contains(inside(text, root), "\n")
		if indent, first := indentAt(text, members[0].start); first {
			l.unit = indent
		}
	}
	return l
}

// format writes a value for a line that starts with indent.
func (l layout) format(value, indent string) string {
	if l.oneLine {
		return value
	}
	var text bytes.Buffer
	_ = json.Indent(&text, []byte(value), indent, l.unit) // value comes from encode
	return strings.ReplaceAll(text.String(), "\n", l.lineEnd)
}

func encode(value any) string { return string(textutil.JSON(value)) }

// appendItem adds a value, in the manner of the item before it. key is "" for an array.
func appendItem(text string, l layout, container hujson.Value, key, value string) string {
	if key != "" {
		key = encode(key) + ": "
	}
	open, end := container.StartOffset+1, container.EndOffset-1
	outer, _ := indentAt(text, container.StartOffset)
	line := func(indent string) string { return l.lineEnd + indent + key + l.format(value, indent) }

	list := items(container)
	switch {
	case len(list) > 0:
	case !isBlank(text[open:end]):
		at := afterComments(text, end)
		return splice(text, at, at, line(outer+l.unit))
	case l.oneLine:
		return splice(text, open, end, key+value)
	default:
		return splice(text, open, end, line(outer+l.unit)+l.lineEnd+outer)
	}

	last := list[len(list)-1]
	indent, first := indentAt(text, last.start)
	if !first {
		return splice(text, last.value.EndOffset, last.value.EndOffset, ", "+key+value)
	}
	at := afterComments(text, end)
	if last.value.AfterExtra != nil { // hujson's sign of a trailing comma
		return splice(text, at, at, line(indent)+",")
	}
	return splice(splice(text, at, at, line(indent)), last.value.EndOffset, last.value.EndOffset, ",")
}

// afterComments gives the end of the last line with anything on it before a closing bracket.
func afterComments(text string, closing int) int {
	at := len(strings.TrimRight(text[:closing], whiteSpace))
	if rest, _, found := strings.Cut(text[at:closing], "\n"); found {
		at += len(strings.TrimSuffix(rest, strings.TrimSuffix(lineEnd(text), "\n")))
	}
	return at
}

// removeItem takes out an item, one comma and the item's line, and leaves every comment around it.
func removeItem(text string, container hujson.Value, index int) string {
	list := items(container)
	target := list[index]
	start, end := target.start, target.value.EndOffset
	if index > 0 {
		if previous := list[index-1].value.EndOffset; strings.Trim(text[previous:start], " \t") == "," {
			return splice(text, previous, end, "")
		}
	}
	if index < len(list)-1 || target.value.AfterExtra != nil {
		text = splice(text, target.comma(), target.comma()+1, "")
	} else if index > 0 {
		text = splice(text, list[index-1].comma(), list[index-1].comma()+1, "")
		start, end = start-1, end-1
	}

	inPlace := text[:start] + strings.TrimLeft(text[end:], " \t")
	indent, first := indentAt(text, start)
	rest, _, _ := strings.Cut(text[end:], "\n")
	if rest = strings.Trim(rest, whiteSpace); !first || rest != "" && rest[0] != ']' && rest[0] != '}' {
		return inPlace
	}
	before := text[:start-len(indent)]
	joined := strings.TrimSuffix(strings.TrimSuffix(before, "\n"), strings.TrimSuffix(lineEnd(text), "\n")) + text[end:]
	if _, err := jsonc.ParseObject([]byte(joined)); err != nil { // a line comment would swallow the bracket
		return inPlace
	}
	return joined
}

// Package jsonc reads JSON as people save it: with comments, trailing commas and a UTF-8 byte order mark.
// Its errors give a position and never quote the text, which may hold a key.
package jsonc

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// MaxDepth is the limit on nested arrays and objects, and also that of encoding/json.
const MaxDepth = 10_000

// ErrEmpty is the error for a text with nothing but white space and comments.
var ErrEmpty = errors.New("no JSON value")

// ErrTooDeep is the error for nesting past MaxDepth.
var ErrTooDeep = fmt.Errorf("JSON nested more than %d deep", MaxDepth)

// Standardize gives the text as compact, standard JSON.
func Standardize(text []byte) ([]byte, error) {
	root, err := parse(text)
	if err != nil {
		return nil, err
	}
	root.Minimize()
	return root.Pack(), nil
}

// Object is Standardize for a text that must be an object. An empty text gives an empty object.
func Object(text []byte) ([]byte, error) {
	root, err := ParseObject(text)
	if errors.Is(err, ErrEmpty) {
		return []byte("{}"), nil
	} else if err != nil {
		return nil, err
	}
	root.Minimize()
	return root.Pack(), nil
}

// ParseObject gives an object's syntax tree, whose offsets are those of text, for editing in place.
func ParseObject(text []byte) (hujson.Value, error) {
	root, err := parse(text)
	if err == nil && root.Value.Kind() != '{' {
		err = fmt.Errorf("line %d: not a JSON object", lineAt(text, root.StartOffset))
	}
	return root, err
}

func parse(text []byte) (hujson.Value, error) {
	text = append(bytes.Clone(text), '\n') // hujson wants a line comment to end in a newline
	if bytes.HasPrefix(text, []byte("\uFEFF")) {
		copy(text, "   ") // of the same length, to keep the offsets
	}
	if err := scan(text); err != nil {
		return hujson.Value{}, err
	}
	root, err := hujson.Parse(text)
	if err != nil {
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return root, fmt.Errorf("%s: not valid JSON in UTF-8", position)
	}
	return root, nil
}

// scan refuses a text that is empty or too deep. hujson recurses without a limit, and Go cannot recover from a stack
// overflow. The text ends in a newline.
func scan(text []byte) error {
	depth, empty := 0, true
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			continue
		case c == '/' && text[i+1] == '/':
			i += bytes.IndexByte(text[i:], '\n')
			continue
		case c == '/' && text[i+1] == '*':
			length := bytes.Index(text[i+2:], []byte("*/"))
			if length < 0 {
				return nil // hujson will say where
			}
			i += length + 3
			continue
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '[' || c == '{':
			if depth++; depth > MaxDepth {
				return fmt.Errorf("line %d: %w", lineAt(text, i), ErrTooDeep)
			}
		case c == ']' || c == '}':
			depth--
		}
		empty = false
	}
	if empty {
		return ErrEmpty
	}
	return nil
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

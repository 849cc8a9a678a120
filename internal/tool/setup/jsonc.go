package setup

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
)

var errBlank = errors.New("no value")

// parse reads an object in JSON with comments. The offsets in the result are those of text.
func parse(text string) (hujson.Value, error) {
	if strings.Contains(text, "\x00") {
		return hujson.Value{}, errors.New("line 1: not UTF-8 text")
	}
	if rest, ok := strings.CutPrefix(text, bom); ok {
		text = strings.Repeat(" ", len(bom)) + rest
	}
	root, err := hujson.Parse([]byte(text + "\n")) // a line comment must end in a newline
	if err != nil {
		if alone, err := hujson.Parse([]byte(text + "\n0")); err == nil && alone.StartOffset > len(text) {
			return root, errBlank
		}
		// The rest of hujson's message quotes the text, which may be a key.
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return root, fmt.Errorf("%s: not valid JSON", position)
	}
	if root.Value.Kind() != '{' {
		return root, fmt.Errorf("line %d: not a JSON object", lineOf(text, root.StartOffset))
	}
	return root, nil
}

func plainJSON(text string) (string, error) {
	root, err := parse(text)
	if errors.Is(err, errBlank) {
		return "{}", nil
	} else if err != nil {
		return "", err
	}
	return plain(root), nil
}

func plain(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return value.String()
}

// readJSON gives nothing for a file that is missing or broken.
func readJSON(path string) gjson.Result {
	text, _ := readText(path)
	text, _ = plainJSON(text)
	return gjson.Parse(text)
}

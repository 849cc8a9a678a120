package config

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/tailscale/hujson"
)

// ReadFile reads a JSON file that may have a BOM, comments and trailing commas, and gives it as plain JSON.
// A file with no value in it reads as an empty object.
func ReadFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = append(bytes.TrimPrefix(data, []byte("\uFEFF")), '\n') // a line comment must end in a newline
	plain, err := hujson.Standardize(data)
	if err == nil {
		return plain, nil
	}
	if _, blank := hujson.Parse(append(data, "{}"...)); blank == nil {
		return []byte("{}"), nil
	}
	// The rest of hujson's message quotes the text, which may be a key.
	position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
	return nil, fmt.Errorf("%s: %s: not valid JSON", path, position)
}

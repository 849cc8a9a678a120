package conversation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Apply does to messages in JSON what the shim does to the host's objects. What no patch touches keeps its bytes.
func Apply(messages []string, patches []Patch) ([]string, error) {
	result := make([]string, 0, len(messages))
	for index := 0; index <= len(messages); index++ {
		var message string
		if index < len(messages) {
			message = messages[index]
		}
		for ; len(patches) > 0 && patches[0].Message == index; patches = patches[1:] {
			var err error
			switch patch := patches[0]; patch.Op {
			case RemoveOp:
				message = ""
			case InsertOp:
				result = append(result, encode(patch.Value))
			default:
				message, err = patch.rewrite(message)
			}
			if err != nil {
				return nil, fmt.Errorf("message %d: %w", index, err)
			}
		}
		if message != "" {
			result = append(result, message)
		}
	}
	return result, nil
}

func (p Patch) rewrite(message string) (string, error) {
	keys := make([]string, len(p.Path))
	for i, key := range p.Path {
		keys[i] = fmt.Sprint(key)
	}
	path, value := strings.Join(keys, "."), encode(p.Value)
	if p.Op == AppendOp {
		if old := gjson.Get(message, path); old.IsArray() {
			path += ".-1"
		} else {
			value = strings.TrimSuffix(old.Raw, `"`) + value[1:]
		}
	}
	return sjson.SetRawOptions(message, path, value, &sjson.Options{Optimistic: true})
}

func encode(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // adapters give only strings and plain structs
	return string(bytes.TrimSpace(text.Bytes()))
}

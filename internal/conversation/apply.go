package conversation

import (
	"fmt"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/textutil"

	"github.com/sourcegraph/conc/iter"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Apply does to messages in JSON what the shim does to the host's objects. What no patch touches keeps its bytes.
func Apply(messages []string, patches []Patch) ([]string, error) {
	targets := make([]target, len(messages)+1) // the last takes an insertion at the end
	for i, message := range messages {
		targets[i].message = message
	}
	for _, patch := range patches {
		targets[patch.Message].patches = append(targets[patch.Message].patches, patch)
	}
	patched, err := iter.MapErr(targets, (*target).apply)
	return slices.Concat(patched...), err
}

// target is a message with its patches.
type target struct {
	message string
	patches []Patch
}

func (p *target) apply() (messages []string, err error) {
	for _, patch := range p.patches {
		switch {
		case patch.Op == RemoveOp && patch.Path == nil:
			p.message = ""
		case patch.Op == InsertOp:
			messages = append(messages, string(textutil.JSON(patch.Value)))
		default:
			if p.message, err = patch.Rewrite(p.message); err != nil {
				return nil, fmt.Errorf("message %d: %w", patch.Message, err)
			}
		}
	}
	if p.message != "" {
		messages = append(messages, p.message)
	}
	return messages, nil
}

// Rewrite applies a patch that has a path to one JSON object.
func (p Patch) Rewrite(message string) (string, error) {
	keys := make([]string, len(p.Path))
	for i, key := range p.Path {
		keys[i] = fmt.Sprint(key)
	}
	path, value := strings.Join(keys, "."), string(textutil.JSON(p.Value))
	if p.Op == RemoveOp {
		return sjson.Delete(message, path)
	}
	if p.Op == AppendOp {
		if old := gjson.Get(message, path); old.IsArray() {
			path += ".-1"
		} else {
			value = strings.TrimSuffix(old.Raw, `"`) + value[1:]
		}
	}
	return sjson.SetRawOptions(message, path, value, &sjson.Options{Optimistic: true})
}

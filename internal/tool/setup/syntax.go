package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/jsonc"
)

// jsonSyntax is that of Claude Code's files.
type jsonSyntax struct{}

const jsonServers = "mcpServers"

func (jsonSyntax) read(text string) (servers, projects gjson.Result, err error) {
	plain, err := jsonc.Object([]byte(text))
	return gjson.GetBytes(plain, jsonServers), gjson.GetBytes(plain, "projects"), err
}

func (jsonSyntax) put(text string, entry *agentEntry, h *fileRecord) (string, error) {
	d, err := openDocument(text, h)
	if err != nil {
		return "", err
	}
	if value, present := find(d.root, jsonServers, Name); present {
		err = d.rewrite(value, entry)
	} else {
		err = d.add([]string{jsonServers}, Name, encode(entry))
	}
	return d.text, err
}

func (jsonSyntax) remove(text string, h *fileRecord) (string, error) {
	d, err := openDocument(text, h)
	if err == nil {
		err = d.remove(jsonServers, Name)
	}
	if err != nil {
		return "", err
	}
	return d.restored()
}

// tomlSyntax is that of Codex's files. Our server is a table at the end, with no markers: Codex moves comments when it writes.
type tomlSyntax struct{}

const tomlServers = "mcp_servers"

func (tomlSyntax) read(text string) (servers, projects gjson.Result, err error) {
	var file map[string]any
	if err = toml.Unmarshal([]byte(strings.TrimPrefix(text, bom)), &file); err != nil {
		if fault, placed := errors.AsType[*toml.DecodeError](err); placed {
			line, _ := fault.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return servers, projects, err
	}
	both, err := json.Marshal([]any{file[tomlServers], file["projects"]})
	return gjson.GetBytes(both, "0"), gjson.GetBytes(both, "1"), err
}

func (t tomlSyntax) put(text string, entry *agentEntry, h *fileRecord) (string, error) {
	servers, _, err := t.read(text)
	if err == nil && servers.Get(Name).Exists() {
		text, err = removeTables(text, h, false)
	}
	if err != nil {
		return "", err
	}
	if h.Appended = ""; strings.TrimPrefix(text, bom) != "" {
		if h.Appended = lineEnd(text); !strings.HasSuffix(text, "\n") {
			h.Appended += lineEnd(text)
		}
	}
	body, _ := toml.Marshal(entry) // strings cannot fail
	text += h.Appended + strings.ReplaceAll("["+tomlServers+"."+Name+"]\n"+string(body), "\n", lineEnd(text))
	if servers, _, err := t.read(text); err != nil || !servers.IsObject() {
		return "", fmt.Errorf("%s cannot take another table; write each server as [%[1]s.NAME]", tomlServers)
	}
	return text, nil
}

func (t tomlSyntax) remove(text string, h *fileRecord) (string, error) {
	text, err := removeTables(text, h, true)
	if servers, _, _ := t.read(text); servers.Get(Name).Exists() { // Codex would refuse what is left, which has no command
		return "", errEdited
	}
	return text, err
}

// removeTables takes out our table's header and values, with nested those of the tables in it, and leaves every comment.
func removeTables(text string, h *fileRecord, nested bool) (string, error) {
	body := strings.TrimPrefix(text, bom)
	var parser unstable.Parser
	var spans [][2]int
	parser.Reset([]byte(body))
	for inside := false; parser.NextExpression(); {
		node := parser.Expression()
		raw := node.Raw
		if node.Kind != unstable.KeyValue {
			var path []string
			for key := node.Key(); key.Next(); {
				path, raw = append(path, string(key.Node().Data)), key.Node().Raw
			}
			if nested {
				path = path[:min(2, len(path))]
			}
			inside = slices.Equal(path, []string{tomlServers, Name})
		}
		if from, to := int(raw.Offset), int(raw.Offset+raw.Length); inside {
			if node.Kind != unstable.KeyValue {
				to += strings.IndexByte(body[to:], ']') + 1
			}
			if rest, _, _ := strings.Cut(body[to:], "\n"); isBlank(rest) {
				to = min(len(body), to+len(rest)+1)
			}
			spans = append(spans, [2]int{strings.LastIndexByte(body[:from], '\n') + 1, to})
		}
	}
	if len(spans) == 0 { // it has been written in another form
		return "", errEdited
	}
	for _, span := range slices.Backward(spans) {
		body = splice(body, span[0], span[1], "")
	}
	before, after := body[:spans[0][0]], body[spans[0][0]:]
	if tight := strings.TrimSuffix(before, lineEnd(text)); tight != before && strings.HasSuffix(tight, "\n") { // a blank line set it off
		if after == "" && strings.HasSuffix(before, h.Appended) {
			tight = strings.TrimSuffix(before, h.Appended)
		}
		before = tight
	} else if before == "" {
		after = strings.TrimLeft(after, "\r\n")
	}
	return text[:len(text)-len(strings.TrimPrefix(text, bom))] + before + after, nil
}

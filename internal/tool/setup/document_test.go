package setup

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"fast-opencode-compaction/internal/jsonc"

	"github.com/stretchr/testify/require"
)

var testServer = &serverEntry{Type: "local", Command: []string{Name, "mcp"}}

func withEntries(t testing.TB, text string) (string, *fileRecord) {
	h := &fileRecord{Plugins: []pluginChange{{List: "plugins", Spec: "ours"}}, Server: testServer}
	d, err := openDocument(text, h)
	require.NoError(t, err, text)
	require.NoError(t, d.add([]string{"plugins"}, "", `"ours"`), text)
	require.NoError(t, d.add([]string{"mcp", "servers"}, Name, encode(testServer)), text)
	return d.text, h
}

func TestAddFollowsTheFilesLayout(t *testing.T) {
	for name, test := range map[string]struct{ before, after string }{
		"empty":           {"", "{\n  \"plugins\": [\n    \"x\"\n  ]\n}\n"},
		"only a comment":  {"// mine", "// mine\n{\n  \"plugins\": [\n    \"x\"\n  ]\n}\n"},
		"one line":        {`{"a": 1}`, `{"a": 1, "plugins": ["x"]}`},
		"inline list":     {"{\n  \"plugins\": [\"a\"]\n}", "{\n  \"plugins\": [\"a\", \"x\"]\n}"},
		"tabs, CRLF, BOM": {bom + "{\r\n\t\"a\": 1 // why\r\n}\r\n", bom + "{\r\n\t\"a\": 1, // why\r\n\t\"plugins\": [\r\n\t\t\"x\"\r\n\t]\r\n}\r\n"},
		"trailing commas": {"{\n    \"plugins\": [\n        \"a\",\n        // \"b\",\n    ],\n}", "{\n    \"plugins\": [\n        \"a\",\n        // \"b\",\n        \"x\",\n    ],\n}"},
		"repeated key":    {`{"plugins": ["a"], "plugins": ["b"]}`, `{"plugins": ["a"], "plugins": ["b", "x"]}`},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := openDocument(test.before, &fileRecord{})
			require.NoError(t, err)
			require.NoError(t, d.add([]string{"plugins"}, "", `"x"`))
			require.Equal(t, test.after, d.text)
		})
	}
}

func TestRemoveKeepsWhatTheUserAdded(t *testing.T) {
	for before, after := range map[string]string{
		`{"plugins": ["ours", "b"]}`:                        `{"plugins": ["b"]}`,
		`{"plugins": ["a", "ours", "b"]}`:                   `{"plugins": ["a", "b"]}`,
		"{\"plugins\": [\n  \"ours\",\n  \"b\"\n]}":         "{\"plugins\": [\n  \"b\"\n]}",
		"{\"plugins\": [\n  \"a\",\n  \"ours\" // note\n]}": "{\"plugins\": [\n  \"a\"\n  // note\n]}",
		"{\"plugins\": [\"a\", // note\n  \"ours\"]}":       "{\"plugins\": [\"a\" // note\n  ]}",
		`{"plugins": [{"package": "ours", "options": {}}]}`: `{"plugins": [{"package": "ours", "options": {}}]}`,
	} {
		text, err := withoutEntries(before, &fileRecord{Plugins: []pluginChange{{List: "plugins", Spec: "ours"}}, Added: []string{"plugins"}})
		require.NoError(t, err)
		require.Equal(t, after, text)
	}
}

// scribe writes configurations in every layout that the format allows, sensible or not.
type scribe struct {
	*rand.Rand
	comments int
}

func (s *scribe) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *scribe) gap() (text string) {
	for range s.IntN(3) {
		s.comments++
		text += s.pick(" ", "\n", "\n  ", "\n\t", " \n\n    ", fmt.Sprintf(" // c%d , ] \n", s.comments), fmt.Sprintf("/* c%d // } */", s.comments))
	}
	return text
}

func (s *scribe) container(brackets string, list []string) string {
	text := brackets[:1]
	for i, item := range list {
		text += s.gap() + item + s.pick("", "", s.gap())
		if i < len(list)-1 || s.IntN(3) == 0 {
			text += ","
		}
	}
	return text + s.gap() + brackets[1:]
}

func (s *scribe) some(list ...string) []string {
	s.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list[:s.IntN(len(list)+1)]
}

func (s *scribe) config() string {
	member := func(key, value string) string { return encode(key) + ":" + s.gap() + value }
	servers := s.container("{}", s.some(member("a", "{}"), member("b", `{"command": ["x"]}`)))
	root := s.container("{}", s.some(
		member("model", `"é // ]"`),
		member("plugins", s.container("[]", s.some(`"a"`, `{"package": "b"}`, `"c"`))),
		member("mcp", s.container("{}", s.some(member("timeout", "5"), member("servers", servers)))),
	))
	text := s.pick("", bom) + s.gap() + s.pick(root, root, root, root, "") + s.gap() + s.pick("", "// last")
	return strings.ReplaceAll(text, "\n", s.pick("\n", "\r\n"))
}

func decoded(t *testing.T, text string) (value map[string]any) {
	plain, err := jsonc.Object([]byte(text))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(plain, &value))
	return value
}

func TestEditsAddOnlyOurEntriesAndUndoExactly(t *testing.T) {
	s := &scribe{Rand: rand.New(rand.NewPCG(6, 8))}
	comment := regexp.MustCompile(`// c\d+ , \] |/\* c\d+ // \} \*/`)
	child := func(parent map[string]any, key string) map[string]any {
		if parent[key] == nil {
			parent[key] = map[string]any{}
		}
		return parent[key].(map[string]any)
	}
	for range 5000 {
		before := s.config()
		after, h := withEntries(t, before)

		want := decoded(t, before)
		plugins, _ := want["plugins"].([]any)
		want["plugins"] = append(plugins, "ours")
		child(child(want, "mcp"), "servers")[Name] = decoded(t, encode(testServer))
		require.Equal(t, want, decoded(t, after), before)
		require.Equal(t, comment.FindAllString(before, -1), comment.FindAllString(after, -1), before)
		if strings.Contains(before, "\r\n") {
			require.Equal(t, strings.Count(after, "\n"), strings.Count(after, "\r\n"), before)
		}

		var saved fileRecord
		require.NoError(t, json.Unmarshal([]byte(encode(h)), &saved))
		undone, err := withoutEntries(after, &saved)
		require.NoError(t, err, after)
		require.Equal(t, before, undone, after)
	}
}

//go:build long

package memory

import (
	"compress/gzip"
	"flag"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/textutil"
)

var corpus = flag.String("corpus", "", "a folder of recorded conversations, each a .json.gz of {messages} in OpenCode's shape")

// named counts the user's messages and the edited paths that a text names.
type named struct{ messages, paths int }

// TestAViewNamesMoreThanTruncation compacts each recording at its end. A text names a message if it has its first 40 bytes,
// and a path if it has its folder and name. Each counts once in a conversation. Truncation keeps the newest bytes.
func TestAViewNamesMoreThanTruncation(t *testing.T) {
	if *corpus == "" {
		t.Skip("needs -corpus")
	}
	files, err := filepath.Glob(filepath.Join(*corpus, "*.json.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	histories := make([]*history, len(files))
	for i, file := range files {
		histories[i] = newHistory(t)
		histories[i].add(append(recorded(t, file), archivetest.Said("Go on.")...)...)
	}

	for _, budget := range []int{6000, 12_000, 24_000} {
		var all, byView, byTail named
		for _, h := range histories {
			messages, paths, whole := map[string]bool{}, map[string]bool{}, strings.Builder{}
			for _, r := range h.records[:len(h.records)-1] {
				action := conversation.ActionOf(r.Tool, r.Input)
				switch {
				case r.Kind == conversation.ReasoningRecord:
					continue
				case r.Kind == conversation.UserRecord:
					messages[textutil.Head(plain(r.Text), 40)] = true
				case (action.Kind == conversation.EditTool || action.Kind == conversation.WriteTool) && !r.Failed:
					for _, name := range action.Paths {
						paths[path.Join(path.Base(path.Dir(name)), path.Base(name))] = true
					}
				}
				whole.WriteString(r.Searchable() + "\n")
			}
			view := h.view(Removed, budget).Text
			all.messages, all.paths = all.messages+len(messages), all.paths+len(paths)
			byView.add(view, messages, paths)
			byTail.add(textutil.Tail(whole.String(), budget), messages, paths)
		}
		t.Logf("%d tokens: of %d user messages the view names %d and truncation %d; of %d edited paths, %d and %d",
			conversation.Tokens(budget), all.messages, byView.messages, byTail.messages, all.paths, byView.paths, byTail.paths)
		assert.Greater(t, byView.messages, byTail.messages*3/2)
		assert.Greater(t, byView.paths, byTail.paths*3/2)
	}
}

func (n *named) add(text string, messages, paths map[string]bool) {
	text = plain(text)
	for message := range messages {
		if strings.Contains(text, message) {
			n.messages++
		}
	}
	for name := range paths {
		if strings.Contains(text, name) {
			n.paths++
		}
	}
}

func plain(text string) string { return strings.Join(strings.Fields(sanitise(text)), " ") }

func recorded(t *testing.T, name string) []conversation.Record {
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	data, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	c := conversation.New(conversation.Decode(opencode.Host{}, gjson.GetBytes(data, "messages"))...)
	return c.Records(0, len(c.Messages))
}

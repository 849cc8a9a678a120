package setup

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATableLeavesAsItCame(t *testing.T) {
	entry, codex := &agentEntry{Command: `C:\it's "here"\x.exe`, Args: []string{"mcp"}, Variables: []string{"A"}}, Agents[1]
	const header = "[mcp_servers." + Name + "]"
	for _, text := range []string{
		"", bom, "\n", "a = 1", "# mixed\r\n\n", "a = 1\n\n\n", bom + "a = 1\r\n# end", "mcp_servers.x.command = 'x'\n", "[mcp_servers]\nx = { command = 'x' }\n",
		"prompt = '''\n" + header + "\ncommand = 1\n'''\n", "[[skills.config]]\npath = 'x'\n",
	} {
		h := &fileRecord{Agent: entry}
		added, err := codex.syntax.put(text, entry, h)
		require.NoError(t, err, text)
		assert.True(t, strings.HasPrefix(added, text))
		removed, err := codex.withoutEntry(added, h)
		require.NoError(t, err)
		assert.Equal(t, text, removed)
	}

	h := &fileRecord{Agent: entry}
	added, _ := codex.syntax.put("a = 1\n", entry, h)
	later := strings.NewReplacer(header, "[ mcp_servers . '"+Name+"' ]\n# Why.", "['mcp']", "[\n  \"mcp\",\n] # Its own.").Replace(added) + "\n[projects.x]\nb = 2\n"
	removed, err := codex.withoutEntry(later, h)
	require.NoError(t, err)
	assert.Equal(t, "a = 1\n# Why.\n # Its own.\n\n[projects.x]\nb = 2\n", removed)
}

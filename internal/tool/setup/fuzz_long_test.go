//go:build long

package setup

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAgentFiles(f *testing.F) {
	for _, seed := range []string{"", "a = 1", bom + "# c\r\n[mcp_servers.x]\r\ncommand = 'x'\r\n", "a = '''\n[x]\n'''\n\n", `{"mcpServers": {}}`, "{\n\t\"a\": 1 // c\n}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, agent := range Agents {
			entry := agent.entry
			entry.Command, entry.Args = Name, []string{"mcp"}
			h := &fileRecord{Agent: &entry}
			if servers, _, err := agent.syntax.read(text); err != nil || servers.Get(Name).Exists() {
				continue
			}
			if added, err := agent.syntax.put(text, &entry, h); err == nil {
				require.True(t, agent.isAsWritten(added, h), added)
				removed, err := agent.withoutEntry(added, h)
				require.NoError(t, err)
				require.Equal(t, text, removed)
			}
		}
	})
}

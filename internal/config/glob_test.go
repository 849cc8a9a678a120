package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProtectToolsTakesGlobs(t *testing.T) {
	options, messages := parse(`{"protectTools":["MCP_*","todo{read,write}"]}`)
	require.Empty(t, messages)
	for tool, want := range map[string]bool{
		"mcp_docs": true, "mcp_docs/get": true, "TodoWrite": true, "skill": true, "question": true, "my_mcp_docs": false, "todo": false,
	} {
		assert.Equal(t, want, options.Protects(tool), tool)
	}
}

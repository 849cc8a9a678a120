package config

import (
	"fmt"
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

func TestProtectPaths(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("USERPROFILE", "/home/me")
	for glob, paths := range map[string]map[string]bool{
		"docs/**/*.md":            {"docs/a.md": true, "/home/me/docs/shop/docs/x/y/A.MD": true, "../shop/docs/a.md": true, "a.md": false, "src/docs/a.md": false},
		"docs/*.md":               {"docs/a.md": true, "docs/x/a.md": false, "/home/me/docs/a.md": false},
		"docs/":                   {"docs/x/a.md": true, "src/docs/a.md": true, "/home/me/docs/shop/a.md": false, "docs2/a.md": false},
		"PLAN.md":                 {"PLAN.md": true, "x/PLAN.md": true, "/elsewhere/PLAN.md": true, "OLDPLAN.md": false},
		"./PLAN.md":               {"PLAN.md": true, "x/PLAN.md": false},
		"/home/me/docs/shop/*.go": {"a.go": true, "/home/me/docs/shop/a.go": true, "x/a.go": false},
		"~/notes/**":              {"/home/me/notes/a": true, "~/notes/a": true, "../../notes/a": true, "notes/a": false},
		"../lib/*":                {"/home/me/docs/lib/a": true, "lib/a": false},
		`app/\[id\]/*`:            {"app/[id]/page.tsx": true, "app/i/page.tsx": false},
	} {
		options, messages := parse(fmt.Sprintf(`{"protectPaths":[%q]}`, glob))
		require.Empty(t, messages)
		for name, want := range paths {
			assert.Equal(t, want, options.In("/home/me/docs/shop").ProtectsPath(name), "%s: %s", glob, name)
		}
	}
	options, _ := parse(`{"protectPaths":["docs/*.md"]}`)
	assert.True(t, options.ProtectsPath("/recorded/elsewhere/docs/a.md"), "with no directory")
}

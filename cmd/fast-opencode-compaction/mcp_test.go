package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/project"
)

// mcpClient is the SDK's own client, talking to the command in a process of its own.
type mcpClient struct {
	*sdk.ClientSession
	t testing.TB
}

func startMCP(t testing.TB, state, dir string, flags ...string) mcpClient {
	server := exec.Command(name, append([]string{"mcp"}, flags...)...) // TestMain puts it on the PATH
	server.Dir, server.Env = dir, append(os.Environ(), "FAST_OPENCODE_COMPACTION_STATE_DIR="+state)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: server}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, session.Close(), "the server exits with 0 when its input ends") })
	return mcpClient{session, t}
}

func (c mcpClient) tools() (names []string) {
	for tool, err := range c.Tools(c.t.Context(), nil) {
		require.NoError(c.t, err)
		names = append(names, tool.Name)
	}
	return names
}

func (c mcpClient) call(tool, field string, value any) string {
	result, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: map[string]any{field: value}})
	require.NoError(c.t, err)
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func TestMCPServesOneProject(t *testing.T) {
	state, shop, other := t.TempDir(), t.TempDir(), t.TempDir()
	a := archivetest.Open(t, state)
	said := archivetest.Add(t, a, archive.Conversation{Session: "s", Project: project.Root(shop)},
		archivetest.Said("Invoices moved to postgres://app:Tr0ub4dor9x@db/shop", "Good.")...)
	require.NoError(t, memory.Grow(t.Context(), a, "s"))
	tree, err := a.Tree("s")
	require.NoError(t, err)
	roots, err := tree.Roots(10)
	require.NoError(t, err)
	id, summary := said[0].Ref.String(), roots[0].Ref.String()

	client := startMCP(t, state, shop)
	assert.ElementsMatch(t, []string{"search", "get", "zoom", "save_note", "delete_note"}, client.tools())
	for _, text := range []string{client.call("search", "query", "where are invoices?"), client.call("get", "id", id), client.call("zoom", "id", summary)} {
		assert.Contains(t, text, "id="+id)
		assert.Contains(t, text, "postgres://app:[REDACTED]@db/shop")
	}
	assert.Equal(t, "error: the note is empty", client.call("save_note", "text", ""))
	assert.Contains(t, client.call("search", "query", 7), "error: ")

	notes := startMCP(t, state, other, "--notes-only", "--project", shop)
	assert.ElementsMatch(t, []string{"save_note", "delete_note"}, notes.tools())
	note := strings.TrimSuffix(strings.TrimPrefix(notes.call("save_note", "text", "Deploys need the VPN."), "Saved as id="), ".")
	assert.Contains(t, client.call("search", "query", "vpn"), "id="+note+" note")

	stranger := startMCP(t, state, other)
	assert.Contains(t, stranger.call("search", "query", "invoices vpn"), "No match")
	for _, id := range []string{id, summary, note} {
		assert.Contains(t, stranger.call("get", "id", id), "Nothing here")
	}
}

func TestMCPOutlastsABrokenArchive(t *testing.T) {
	state := t.TempDir()
	path := filepath.Join(state, archive.FileName)
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("junk", 4096)), 0o600))
	client := startMCP(t, state, t.TempDir())
	assert.Contains(t, client.call("save_note", "text", "a fact"), "error: archive "+path)
	require.NoError(t, os.Remove(path))
	assert.Contains(t, client.call("save_note", "text", "a fact"), "Saved")
}

func TestRestoreAddsOldNotesToNewOnes(t *testing.T) {
	state, shop := t.TempDir(), t.TempDir()
	t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", state)
	run := func(args ...string) string {
		output, err := exec.Command(name, args...).CombinedOutput()
		require.NoError(t, err, string(output))
		return string(output)
	}
	client, backup := startMCP(t, state, shop), filepath.Join(t.TempDir(), "backup.jsonl")
	client.call("save_note", "text", "An old fact")
	client.call("save_note", "text", "A lasting fact")
	run("archive", "export", backup)
	require.NoError(t, os.RemoveAll(state))
	client.call("save_note", "text", "A lasting fact")
	client.call("save_note", "text", "A new fact")

	assert.Contains(t, run("archive", "restore", "--keep-existing", backup), "with 1 record;")
	assert.Equal(t, 3, strings.Count(client.call("search", "query", "fact"), "id="))
	assert.Contains(t, run("archive", "restore", "--keep-existing", backup), "with 0 records;")
	run("archive", "inspect")
}

func TestSearchingOverMCPLeavesNoState(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	assert.Contains(t, startMCP(t, state, t.TempDir()).call("search", "query", "anything"), "No match")
	assert.NoDirExists(t, state)
}

func TestMCPSavesNoNoteWhereTheArchiveIsOff(t *testing.T) {
	state, shop := t.TempDir(), t.TempDir()
	entry := `{"plugins": [{"package": "` + name + `", "options": {"archive": false}}]}`
	require.NoError(t, os.WriteFile(filepath.Join(shop, "opencode.json"), []byte(entry), 0o600))
	assert.Regexp(t, `^error: .*"archive": false`, startMCP(t, state, shop).call("save_note", "text", "The zebrafish plan."))
	assert.NoFileExists(t, filepath.Join(state, archive.FileName))
}

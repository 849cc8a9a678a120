package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/project/projecttest"
)

func TestARemovedNoteLeavesNoTrace(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("repo shop; repo blog")
	m.do("note", "add", "--project", "shop", "--name", "pets", "--pin", "The zebrafish is first.")
	m.do("note", "add", "--project", "shop", "The wombat is second.")
	m.do("note", "add", "--project", "shop", "The heron stays.")
	assert.Len(t, m.finds("shop", "zebrafish"), 1)
	assert.Empty(t, m.finds("blog", "zebrafish"))
	assert.JSONEq(t, "[]", m.do("note", "list", "--json", "--project", "blog"))

	assert.Contains(t, m.do("note", "edit", "--project", "shop", "pets", "The quokka is first."), "pinned")
	assert.Empty(t, m.finds("shop", "zebrafish"))
	list := m.do("note", "list", "--json", "--project", "shop")
	assert.Contains(t, m.do("note", "rm", "--project", "shop", gjson.Get(list, `#(name=="pets").id`).Str), "Forgot the note")
	assert.Contains(t, m.do("forget", gjson.Get(list, `#(text%"*wombat*").id`).Str), "Forgot the note")

	var stored []byte
	files, err := filepath.Glob(filepath.Join(m.state, "archive.db*"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		stored = append(stored, content...)
	}
	assert.Equal(t, []string{"heron"}, slices.Compact(regexp.MustCompile("zebrafish|quokka|wombat|heron").FindAllString(string(stored), -1)))
}

func TestMCPDeletesOnlyUnpinnedNotes(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.Run("repo shop")
	m.do("note", "add", "--project", "shop", "--name", "mine", "--pin", "heron")
	client := startMCP(t, m.state, m.At("shop"), "--notes-only")
	client.call("save_note", "text", "zebrafish")
	id := gjson.Get(m.do("note", "list", "--json", "--project", "shop"), "1.id").Str
	assert.Contains(t, client.call("delete_note", "id", "mine"), "only the user")
	assert.Equal(t, "Deleted id="+id+".", client.call("delete_note", "id", id))
	assert.Empty(t, m.finds("shop", "zebrafish"))
	assert.Len(t, m.finds("shop", "heron"), 1)
}

func TestForgetDoesNotPassOverANotesName(t *testing.T) {
	m := newMember(t, projecttest.New(t))
	m.do("note", "add", "--name", "pets", "The zebrafish is first.")
	m.refused("note rm", "forget", "pets")
}

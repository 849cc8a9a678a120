package archive_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

func TestOnlyASetAsideArchiveThatMayHoldAConversationIsNamed(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	archivetest.Add(t, a, archive.Conversation{Session: "ses_old", Project: "/shop"}, archivetest.Said("The zebrafish plan.")...)
	a.Close()
	file, err := os.Stat(filepath.Join(dir, archive.FileName))
	require.NoError(t, err)
	aside, err := archive.SetAside(dir, file)
	require.NoError(t, err)

	a, later := archivetest.Open(t, dir), time.Now().Add(time.Second).UnixMilli()
	archivetest.Add(t, a, archive.Conversation{Session: "ses_new", Project: "/blog", Used: later}, archivetest.Said("The heron plan.")...)
	archivetest.Add(t, a, archive.Conversation{Session: "ses_imported", Project: "/blog", Used: 1}, archivetest.Said("The gannet plan.")...)
	archivetest.Add(t, a, archive.Conversation{Session: "ses_old", Project: "/shop", Used: later}, archivetest.Said("The zebrafish plan.")...)
	doubted := func() (names []string) {
		for _, scope := range []archive.Scope{{Session: "ses_old"}, {Session: "ses_new"}, {Session: "ses_imported"}, {Project: "/shop"}, {Project: "/blog"}} {
			traces, err := a.Traces(scope)
			require.NoError(t, err)
			if len(archive.SetAsideHolding(dir, traces)) > 0 {
				names = append(names, scope.Session+scope.Project)
			}
		}
		return names
	}
	assert.Equal(t, []string{"ses_old", "/shop"}, doubted())

	require.NoError(t, os.WriteFile(aside, []byte("All is lost but this: The zebrafish plan."), 0o600))
	assert.Equal(t, []string{"ses_old", "ses_imported", "/shop", "/blog"}, doubted())
}

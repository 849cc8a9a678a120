package importer_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/importer"
)

func history(t *testing.T, a *archive.Archive, session string) (texts []string) {
	require.NoError(t, a.History(session, 0, func(hit archive.Hit) bool { texts = append(texts, hit.Text); return true }))
	return texts
}

func copyOf(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("..", "..", "testdata", "import", name))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestARowThatChangesInPlaceIsUpdated(t *testing.T) {
	for name, table := range map[string]string{"opencode-2.db": "session_message", "opencode-1.db": "part"} {
		a, path := archivetest.Open(t, t.TempDir()), copyOf(t, name)
		_, err := importer.Run(t.Context(), a, importer.Options{Source: path})
		require.NoError(t, err)

		host, err := sql.Open("sqlite", archive.URI(path, ""))
		require.NoError(t, err)
		_, err = host.Exec("UPDATE " + table + " SET data = replace(data, 'port 6543', 'port 7000'), time_updated = time_updated + 1 WHERE instr(data, 'port 6543')")
		require.NoError(t, err)
		require.NoError(t, host.Close())

		report, err := importer.Run(t.Context(), a, importer.Options{Source: path})
		require.NoError(t, err)
		assert.Equal(t, archive.Merged{Updated: 1}, report.Records, name)
		conversations, err := a.Conversations()
		require.NoError(t, err)
		assert.Equal(t, []string{"Which port does staging use?", "I will look.", "Staging uses port 7000.", "Thanks — 谢谢.", "You are welcome."},
			history(t, a, conversations[0].Session))
	}
}

func TestAConversationForgottenDuringAnImportStaysForgotten(t *testing.T) {
	a, path := archivetest.Open(t, t.TempDir()), copyOf(t, "pi.jsonl")
	_, err := importer.Run(t.Context(), a, importer.Options{Source: path})
	require.NoError(t, err)
	report, err := importer.Run(t.Context(), a, importer.Options{Source: path, Detail: importer.Full, Progress: func(int, int) {
		_, err := a.Forget(t.Context(), archive.Scope{})
		require.NoError(t, err)
	}})
	require.NoError(t, err)
	report.ByHost = nil
	assert.Equal(t, importer.Report{Skipped: map[importer.Reason]int{importer.Forgotten: 1}}, report)
	conversations, err := a.Conversations()
	require.NoError(t, err)
	assert.Empty(t, conversations)
}

func TestAnImportOfSeveralTransactionsStoresAll(t *testing.T) {
	const sessions, messages = 5, 4500
	a, dir := archivetest.Open(t, t.TempDir()), t.TempDir()
	for session := range sessions {
		lines := []string{fmt.Sprintf(`{"type":"session","id":"s%d"}`, session)}
		for i := range messages {
			lines = append(lines, fmt.Sprintf(`{"type":"message","message":{"role":"user","content":"again","timestamp":%d}}`, i+1))
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(session, ".jsonl")), []byte(strings.Join(lines, "\n")), 0o600))
	}
	report, err := importer.Run(t.Context(), a, importer.Options{Source: dir})
	require.NoError(t, err)
	assert.Equal(t, []int{sessions, sessions * messages}, []int{report.New, report.Records.Added})
	for session := range sessions {
		assert.Len(t, history(t, a, fmt.Sprint("s", session)), messages)
	}
}

func TestGitImportsMayOverlapARebase(t *testing.T) {
	a, dir := archivetest.Open(t, t.TempDir()), t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	git := func(args ...string) {
		output, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).CombinedOutput()
		require.NoError(t, err, string(output))
	}
	git("init")
	git("commit", "--allow-empty", "-m", "Base")
	git("commit", "--allow-empty", "-m", "Draft")

	// Between this run's reading and its writing, the commit is amended and other runs come and go.
	amended := false
	_, err := importer.Git(t.Context(), a, importer.GitOptions{Directory: dir, Progress: func(int, int) {
		if amended {
			return
		}
		amended = true
		git("commit", "--allow-empty", "--amend", "-m", "Final")
		var others errgroup.Group
		for range 3 {
			others.Go(func() error {
				_, err := importer.Git(t.Context(), a, importer.GitOptions{Directory: dir})
				return err
			})
		}
		require.NoError(t, others.Wait())
	}})
	require.NoError(t, err)
	var subjects []string
	for _, text := range history(t, a, importer.GitSession(dir)) {
		subjects = append(subjects, strings.Fields(text)[0])
	}
	assert.Equal(t, []string{"Base", "Final"}, subjects)
}

package doctor

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/setup"
)

func only(t *testing.T, run func(check)) Finding {
	r := &Report{}
	run(r.check(openCode, "test"))
	require.Len(t, r.Findings, 1)
	assert.Equal(t, r.Findings[0].Status == OK, r.Findings[0].Fix == "")
	return r.Findings[0]
}

func TestArchive(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	path := filepath.Join(dir, archive.FileName)
	examine := func() Finding {
		before, _ := filepath.Glob(filepath.Join(dir, "*"))
		finding := only(t, func(c check) { checkArchive(t.Context(), c, dir) })
		after, _ := filepath.Glob(filepath.Join(dir, "*"))
		assert.Equal(t, before, after)
		return finding
	}
	assert.Contains(t, examine().Message, "none yet")

	a, err := archive.Open(dir)
	require.NoError(t, err)
	assert.Contains(t, examine().Message, "conversations: 0")
	a.Close()
	assert.Contains(t, examine().Message, "conversations: 0")

	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = db.Exec("PRAGMA user_version = 999")
	require.NoError(t, err)
	require.NoError(t, db.Close())
	assert.Contains(t, examine().Message, "newer release")

	require.NoError(t, os.WriteFile(path, []byte("This is no database, and has never been one."), 0o600))
	assert.Contains(t, examine().Message, "is damaged")
}

func TestLastError(t *testing.T) {
	dir := t.TempDir()
	telemetry.NoteError(dir, "endpoint", "refused\x1b[2J")
	finding := only(t, func(c check) { checkLastError(c, dir) })
	assert.Equal(t, Warning, finding.Status)
	assert.Contains(t, finding.Message, "endpoint: refused [2J")
}

func TestARefusedProbeShowsNoKey(t *testing.T) {
	requests := 0
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, `{"error": {"message": "bad `+r.Header.Get("Authorization")+`"}}`)
	}))
	defer endpoint.Close()
	options, messages := config.Parse(fmt.Appendf(nil, `{"provider": "custom", "model": "m", "baseUrl": %q, "apiKey": "hunter2hunter2"}`, endpoint.URL), os.Getenv)
	require.Empty(t, messages)

	finding := only(t, func(c check) { checkEndpoint(t.Context(), c, options) })
	assert.Equal(t, Problem, finding.Status)
	assert.NotContains(t, finding.Message+finding.Fix, "hunter2")
	assert.Equal(t, 1, requests)
}

func TestBuildFollowsTheShimsStatus(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	root, builds := t.TempDir(), filepath.Join(setup.CacheDir(), setup.Name, "builds")
	require.NoError(t, os.MkdirAll(builds, 0o700))
	write := func(name string, text []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(builds, name), text, 0o600))
	}
	examine := func(status buildStatus) Finding {
		write("status-1.json", textutil.JSON(status))
		return only(t, func(c check) { checkBuild(t.Context(), c, root) })
	}
	assert.Contains(t, examine(buildStatus{Root: t.TempDir(), Notice: "Install Go."}).Message, "not been built yet", "another package's")
	assert.Equal(t, "Install Go.", examine(buildStatus{Root: root, Notice: "Install Go."}).Fix)

	started := buildStatus{Root: root, Log: filepath.Join(builds, "a.log")}
	assert.Contains(t, examine(started).Message, "not been built yet", "the user has deleted the build")
	write("a.log", nil)
	assert.Contains(t, examine(started).Message, "being built")
	write("a.log.failed", nil)
	assert.Contains(t, examine(started).Message, "build failed")
}

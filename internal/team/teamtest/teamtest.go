// Package teamtest gives tests a real PostgreSQL, and a team's server on it.
package teamtest

import (
	"context"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/team/server"
)

// Found before any test can change the working folder.
var script = func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, ".ci", "postgres")
}()

// Postgres is a database server that lasts until the test ends.
type Postgres struct {
	URL string

	t       testing.TB
	dir     string
	process *os.Process
	exited  chan struct{}
}

// StartPostgres skips the test where there is none, unless REQUIRE_POSTGRES is set.
func StartPostgres(t testing.TB) *Postgres {
	if said, err := exec.Command(script, "check").CombinedOutput(); err != nil {
		require.Empty(t, os.Getenv("REQUIRE_POSTGRES"), "%v\n%s", err, said)
		t.Skipf("%v\n%s", err, said)
	}
	dir, err := os.MkdirTemp("/tmp", "postgres-") // a socket's path must be short, and another user must reach it
	require.NoError(t, err)
	p := &Postgres{URL: "postgres:///postgres?user=postgres&host=" + dir, t: t, dir: dir}
	t.Cleanup(func() { p.Crash(); os.RemoveAll(dir) })
	p.Start()
	return p
}

// Start waits until the server takes connections.
func (p *Postgres) Start() {
	var log strings.Builder
	cmd, exited := exec.Command(script, "run", p.dir), make(chan struct{})
	cmd.Stderr = &log
	require.NoError(p.t, cmd.Start())
	p.process, p.exited = cmd.Process, exited
	go func() { _ = cmd.Wait(); close(exited) }()
	for {
		if conn, err := pgx.Connect(context.Background(), p.URL); err == nil {
			conn.Close(context.Background())
			return
		}
		select {
		case <-exited:
			require.FailNow(p.t, "PostgreSQL has exited", log.String())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Crash ends every process of the server with no checkpoint, so that the next start recovers from the log.
func (p *Postgres) Crash() {
	if p.process != nil {
		_ = p.process.Signal(syscall.SIGQUIT) // it may have exited
		<-p.exited
	}
}

// Value runs a statement, and gives the first value of its result, if it has any.
func (p *Postgres) Value(query string) (value any) {
	conn, err := pgx.Connect(context.Background(), p.URL)
	require.NoError(p.t, err)
	defer conn.Close(context.Background())
	if err := conn.QueryRow(context.Background(), query).Scan(&value); err != pgx.ErrNoRows {
		require.NoError(p.t, err)
	}
	return value
}

// Server is a team's server in this process.
type Server struct {
	*server.Store
	URL string
	t   testing.TB
}

// Serve starts one that allows each key that many requests a second.
func (p *Postgres) Serve(rate int) Server {
	store, err := server.Open(p.t.Context(), p.URL)
	require.NoError(p.t, err)
	listening := httptest.NewServer(store.Handler(server.Config{Rate: rate, Log: zerolog.New(testLog{p.t}).Level(zerolog.ErrorLevel)}))
	p.t.Cleanup(func() { listening.Close(); store.Close() })
	return Server{store, listening.URL, p.t}
}

type testLog struct{ testing.TB }

func (l testLog) Write(line []byte) (int, error) {
	l.Log(string(line))
	return len(line), nil
}

// Key makes a member, and its space if need be.
func (s Server) Key(space, name string, role team.Role) string {
	if role == team.Admin {
		m, err := s.Init(s.t.Context(), space, name)
		require.NoError(s.t, err)
		return m.Key
	}
	m, err := s.Client(s.Key(space, "admin-of-"+name, team.Admin)).CreateKey(s.t.Context(), team.Member{Name: name, Role: role})
	require.NoError(s.t, err)
	return m.Key
}

// Client gives one for a key's own space.
func (s Server) Client(key string) *team.Client {
	c, err := team.NewClient(s.URL, "", key)
	require.NoError(s.t, err)
	return c
}

// Shop is a project to share records in.
var Shop = project.Identity{Remote: "example.com/team/shop", Roots: []string{"a1"}, Name: "shop"}

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/project/projecttest"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/team/teamtest"
)

// serveTeam starts the server in a process of its own, and gives the address on which it listens.
func serveTeam(t *testing.T, db *teamtest.Postgres, listen string) (*exec.Cmd, string) {
	server := exec.Command(name, "team", "serve", "--database", db.URL, "--listen", listen)
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait() })
	line, _ := bufio.NewReader(log).ReadString('\n')
	require.Equal(t, "listening", gjson.Get(line, "message").Str, line)
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return server, gjson.Get(line, "address").Str
}

// teammate runs commands in a folder, with a home and a state folder of their own.
type teammate struct {
	t          *testing.T
	dir, state string
	env        []string
}

func newTeammate(t *testing.T, dir string) *teammate {
	m := &teammate{t: t, dir: dir, state: t.TempDir()}
	m.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "FAST_OPENCODE_COMPACTION_STATE_DIR=" + m.state}
	return m
}

func (m *teammate) command(args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

func (m *teammate) run(args ...string) string {
	m.t.Helper()
	out, err := m.command(args...).CombinedOutput()
	require.NoError(m.t, err, "%s", out)
	return string(out)
}

func (m *teammate) fails(args ...string) string {
	m.t.Helper()
	out, err := m.command(args...).CombinedOutput()
	require.Error(m.t, err, "%s", out)
	return string(out)
}

func (m *teammate) logIn(printed string, flags ...string) {
	login := m.command(append([]string{"team", "login", "--no-keychain"}, flags...)...)
	login.Stdin = strings.NewReader(printed)
	out, err := login.CombinedOutput()
	require.NoError(m.t, err, "%s", out)
}

func TestATeamFromNothing(t *testing.T) {
	db, world := teamtest.StartPostgres(t), projecttest.New(t)
	world.Run("hosted shop; clone shop elsewhere; clone shop shallow --depth 1; clone shop fork; origin fork https://example.com/other/shop")
	admin, member, agent := newTeammate(t, world.At("shop")), newTeammate(t, world.At("elsewhere")), newTeammate(t, world.At("shallow"))
	assert.Contains(t, admin.fails("note", "add", "--share", "x"), "team login")

	printed := admin.run("team", "init", "--database", db.URL)
	assert.Contains(t, admin.fails("team", "init", "--database", db.URL), "already")
	server, address := serveTeam(t, db, "127.0.0.1:0")
	admin.logIn(printed, "--server", "http://"+address)
	member.run("install", "--scope", "project", "--skip-plugin", "--server", "http://"+address, "--space", "default")
	member.logIn(admin.run("team", "key", "create", "--name", "member", "--role", "writer", "--days", "1"))
	assert.Empty(t, world.Run("grep -rlF -e foc_ -e "+address+" elsewhere || true"))
	words := strings.Fields(admin.run("team", "key", "create", "--name", "agent", "--role", "reader"))
	agent.env = append(agent.env, "FAST_OPENCODE_COMPACTION_SERVER=http://"+address, "FAST_OPENCODE_COMPACTION_API_KEY="+words[len(words)-1])
	assert.Regexp(t, `member +writer +until`, admin.run("team", "key", "list"))

	const text = "Deploys need the VPN. password=hunter2hunter2"
	assert.Contains(t, admin.run("note", "add", "--share", "--dry-run", text), "VPN. password=[REDACTED]")
	admin.run("note", "add", "Deploys are my own business.")
	assert.EqualValues(t, 0, db.Value("SELECT count(*) FROM records"))
	admin.run("note", "add", "--share", "--name", "deploys", text)
	for _, m := range []*teammate{member, agent} {
		assert.Regexp(t, `^\w{10}  note deploys  \(\d{4}-.*, shared by admin\)\n.*$`, strings.TrimSpace(m.run("search", "how", "to", "deploy")))
	}
	assert.NotContains(t, admin.run("search", "deploys"), "shared by")
	assert.Contains(t, newTeammate(t, world.At("fork")).with(agent).run("search", "deploys"), "No match")
	id := gjson.Get(member.run("search", "--json", "--literal", "the vpn"), "0.id").Str
	assert.Equal(t, "Deploys need the VPN. password=[REDACTED]", member.run("show", "--raw", id))
	mcp := startMCP(t, member.state, member.dir)
	assert.Contains(t, mcp.call("search", "query", "deploys"), `shared by the teammate "admin"`)
	assert.Contains(t, mcp.call("get", "id", id), "Deploys need the VPN.")
	assert.Contains(t, agent.fails("note", "add", "--share", "x"), "role reader")
	assert.Contains(t, member.fails("team", "unshare", id), "no record")

	admin.run("team", "space", "create", "web")
	admin.run("team", "space", "use", "web")
	assert.Regexp(t, `default +admin\nweb +admin`, admin.run("team", "space", "list"))
	assert.Contains(t, member.fails("team", "space", "use", "web"), "in no space")
	admin.run("note", "rm", "deploys") // from the space in which it was shared
	assert.Contains(t, member.run("search", "deploys"), "No match")

	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.NoError(t, server.Wait())
	assert.Contains(t, member.run("note", "add", "--share", "Written offline."), "does not have this change yet")
	found := member.run("search", "offline")
	assert.Contains(t, found, "Written offline.")
	assert.Equal(t, 1, strings.Count(found, "The team's records are left out"))
	assert.Contains(t, member.run("team", "status"), "0 shared, 1 to send")
	report, _ := member.command("doctor").Output()
	assert.Regexp(t, `team +logged in to .*\nwarning +team +0 shared, 1 to send`, string(report))

	serveTeam(t, db, address)
	assert.Contains(t, member.run("team", "sync"), "Sent 1")
	assert.Contains(t, agent.run("search", "offline"), "shared by member")
	member.run("forget", "--all", "--yes")
	assert.EqualValues(t, 0, db.Value("SELECT count(*) FROM records"))

	evicted := archivetest.Open(t, member.state)
	archivetest.Add(t, evicted, archive.Conversation{Session: "old", Project: member.dir}, archivetest.Said("Evicted since.")...)
	member.run("team", "share", "old")
	count, err := evicted.Evict(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, 1, count)
	evicted.Close()
	assert.Contains(t, member.fails("forget", "--all"), "the team's server")
	member.run("forget", "--all", "--yes")
	assert.EqualValues(t, 0, db.Value("SELECT count(*) FROM records"))

	member.run("note", "add", "--share", "Left behind.")
	admin.run("team", "space", "use", "default")
	admin.run("team", "key", "revoke", "member")
	assert.Contains(t, member.run("team", "status"), "revoked")
	admin.run("team", "unshare", "--all", "--author", "member")
	assert.EqualValues(t, 0, db.Value("SELECT count(*) FROM records"))
	member.run("team", "logout")
	login, err := os.ReadFile(filepath.Join(member.state, "team.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(login), "foc_")
}

// with gives m another's variables.
func (m *teammate) with(other *teammate) *teammate {
	m.env = append(m.env, other.env[len(m.env):]...)
	return m
}

func TestKillsInMidSyncLoseAndDoubleNothing(t *testing.T) {
	const perRound = 1500
	db, m := teamtest.StartPostgres(t), newTeammate(t, t.TempDir())
	printed := m.run("team", "init", "--database", db.URL)
	server, address := serveTeam(t, db, "127.0.0.1:0")
	m.logIn(printed, "--server", "http://"+address)
	a, prose := archivetest.Open(t, m.state), archivetest.NewProse()
	stored := func() int64 { return db.Value("SELECT count(*) FROM records").(int64) }
	// The second batch of a session stops halfway for as long as the gate has a row.
	db.Value("CREATE TABLE gate ()")
	db.Value(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END'`)
	db.Value("CREATE TRIGGER hold BEFORE INSERT ON records FOR EACH ROW WHEN (NEW.seq = 750) EXECUTE FUNCTION hold()")

	for round, kill := range []func(client *exec.Cmd){
		func(client *exec.Cmd) { _ = client.Process.Kill() },
		func(*exec.Cmd) { _ = server.Process.Kill(); _ = server.Wait(); server, _ = serveTeam(t, db, address) },
		func(*exec.Cmd) { db.Crash(); db.Start() },
	} {
		session, texts := fmt.Sprint("session", round), make([]string, perRound)
		for i := range texts {
			texts[i] = fmt.Sprint(round, " ", i, " ", prose.Text(200))
		}
		archivetest.Add(t, a, archive.Conversation{Session: session, Project: m.dir}, archivetest.Said(texts...)...)
		require.NoError(t, a.Share(t.Context(), archive.Destination{Server: "http://" + address, Space: "default"}, archive.Scope{Session: session}))
		db.Value("INSERT INTO gate DEFAULT VALUES")
		client := m.command("team", "sync")
		require.NoError(t, client.Start())
		require.Eventually(t, func() bool { return db.Value("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'") != nil }, time.Minute, 10*time.Millisecond)
		kill(client)
		require.Error(t, client.Wait())
		require.EqualValues(t, round*perRound+team.MaxBatch, stored())
		db.Value("DELETE FROM gate")
		// The server finds out about each dead connection by using it.
		require.Eventually(t, func() bool { return m.command("team", "sync").Run() == nil }, time.Minute, 10*time.Millisecond)
		assert.EqualValues(t, (round+1)*perRound, stored())
		assert.Equal(t, stored(), db.Value("SELECT count(DISTINCT text) FROM records"))
	}
	assert.Contains(t, m.run("team", "share", "--dry-run", "session1"), "user \"\":\n1 0 ")
	m.run("team", "unshare", "session1")
	m.run("team", "sync")
	assert.EqualValues(t, 2*perRound, stored())
}

package importer_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/source"
)

const piFile = "2026-01-01T00-00-00-000Z_s.jsonl"

// machine has Pi's session "s" and OpenCode's fixture, both imported and located.
type machine struct {
	testing.TB
	*archive.Archive
	home, session string // of OpenCode
	options       config.Options
	unreadable    error
}

func newMachine(t *testing.T) *machine {
	m := &machine{TB: t, Archive: archivetest.Open(t, t.TempDir()), home: useHome(t)}
	m.sh(`mkdir -p .local/share/opencode && cp ` + copyOf(t, "opencode-2.db") + ` $DB`)
	m.sql("CREATE TABLE filler (x)")
	m.sh("cp $DB older.db")
	m.sql("INSERT INTO filler VALUES (zeroblob(1000000))")
	writeSession(t, m.home, "s")
	m.importAll()
	all, err := m.Tracked(archive.Scope{})
	require.NoError(t, err)
	m.session = all[0].Session
	return m
}

func useHome(t testing.TB) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, variable := range []string{"XDG_DATA_HOME", "OPENCODE_DB", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"} {
		t.Setenv(variable, "")
	}
	return home
}

func writeSession(t testing.TB, home, id string) {
	dir := filepath.Join(home, ".pi", "agent", "sessions", "shop")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "2026-01-01T00-00-00-000Z_"+id+".jsonl"), []byte(`{"type":"session","id":"`+id+`","cwd":"/shop"}
{"type":"message","id":"e","message":{"role":"user","content":"The zebrafish plan."}}`), 0o600))
}

func (m *machine) importAll() {
	for _, from := range []string{"", filepath.Join(m.home, ".pi", "agent", "sessions")} {
		_, err := importer.Run(m.Context(), m.Archive, importer.Options{Source: from, Agents: source.Agents[:1], Filter: importer.Filter{Trivial: true, Temporary: true}})
		require.NoError(m, err)
	}
	require.NoError(m, importer.Locate(m.Context(), m.Archive))
}

func (m *machine) sh(script string) {
	time.Sleep(20 * time.Millisecond) // a file's times come from a coarse clock
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = m.home, append(os.Environ(), "DB=.local/share/opencode/opencode.db", "PI=.pi/agent/sessions", "F="+piFile)
	output, err := command.CombinedOutput()
	require.NoError(m, err, string(output))
}

func (m *machine) sql(statement string) {
	db, err := sql.Open("sqlite", archive.URI(filepath.Join(m.home, ".local", "share", "opencode", "opencode.db"), ""))
	require.NoError(m, err)
	defer db.Close()
	_, err = db.Exec(statement)
	require.NoError(m, err)
}

func (m *machine) deleteBoth() {
	m.sql("DELETE FROM session_v2")
	m.sh("rm $PI/*/$F")
}

// left reconciles, and reports whether models are still served OpenCode's conversation and Pi's. Neither is ever erased.
func (m *machine) left() (served [2]bool) {
	_, err := importer.Reconcile(m.Context(), m.Archive, "", func(string, string) (config.Options, bool, error) { return m.options, false, m.unreadable })
	require.NoError(m, errors.Join(err, importer.Locate(m.Context(), m.Archive)))
	for i, session := range []string{m.session, "s"} {
		found, err := m.Overviews(archive.Scope{Session: session})
		require.NoError(m, err)
		require.Positive(m, found[0].Records)
		served[i] = found[0].Project != ""
	}
	return served
}

var both, neither = [2]bool{true, true}, [2]bool{}

func TestWhatAHostDeletesLeaves(t *testing.T) {
	m := newMachine(t)
	assert.Equal(t, both, m.left())
	m.sh("cp $PI/shop/$F trash")
	m.deleteBoth()
	assert.Equal(t, neither, m.left())

	m.sh("cp older.db .local/share/opencode/opencode-beta.db; mv trash $PI/shop/$F")
	m.importAll()
	assert.Equal(t, [2]bool{false, true}, m.left(), "another copy does not undo a deletion, but Pi's trash does")
}

func TestWhatOnlyLooksDeletedComesBack(t *testing.T) {
	m := newMachine(t)
	m.sh("cp $DB newest.db; mv $PI/shop/$F .")
	m.sql("DELETE FROM session_v2") // as a backup of the same size has it
	assert.Equal(t, neither, m.left())
	m.sh("cat newest.db >$DB; mkdir $PI/other; mv $F $PI/other")
	assert.Equal(t, both, m.left())
}

func TestOnlyTheVeryStoreCanSayThatAConversationIsDeleted(t *testing.T) {
	for name, change := range map[string]func(*machine){
		"missing":       func(m *machine) { m.sh("rm -r $DB $PI/shop") },
		"unreadable":    func(m *machine) { m.sh("echo damaged >$DB; rm -r $PI/shop; echo >$PI/shop") },
		"an empty file": func(m *machine) { m.sh(": >$DB; : >$PI/shop/$F") },
		"reset": func(m *machine) {
			m.sql("DELETE FROM session_v2")
			m.sh("cp $DB new; rm -r $DB $PI; cp new $DB; mkdir -p $PI/shop")
		},
		"migrated, and renamed": func(m *machine) {
			m.sql("CREATE TABLE session_v3 AS SELECT * FROM session_v2; DELETE FROM session_v2")
			m.sh("mv $PI/shop/$F $PI/shop/plan.jsonl.old")
		},
		"a backup copied over it, and moved to another project": func(m *machine) {
			m.sh("mv $DB real; mv older.db $DB")
			m.sql("DELETE FROM session_v2") // the backup is from before the conversation
			m.sh("cat $DB >real; mv real $DB; mkdir $PI/other; mv $PI/shop/$F $PI/other")
			m.left()
			m.sql("INSERT INTO filler VALUES (zeroblob(2000000))")
		},
		"other folders": func(m *machine) {
			m.Setenv("OPENCODE_DB", "other.db")
			m.sh(`mkdir new; mv $PI/shop/$F new; echo '{"sessionDir": "~/new"}' >.pi/agent/settings.json`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			change(m)
			assert.Equal(t, both, m.left())
			assert.Equal(t, both, m.left())
		})
	}
}

func TestAStoreIsFollowedWhenItMoves(t *testing.T) {
	m := newMachine(t)
	m.sh("cp $DB new; mv new $DB; mv $PI/shop $PI/store")
	assert.Equal(t, both, m.left())
	m.deleteBoth()
	assert.Equal(t, neither, m.left())
}

func TestACopyThatWasImportedIsNoStore(t *testing.T) {
	useHome(t)
	a := archivetest.Open(t, t.TempDir())
	for _, name := range []string{"pi.jsonl", "claude-code.jsonl", "opencode-2.json"} {
		path := copyOf(t, name)
		report, err := importer.Run(t.Context(), a, importer.Options{Source: path})
		require.Positive(t, report.New)
		require.NoError(t, errors.Join(err, importer.Locate(t.Context(), a), os.Remove(path)))
	}
	hidden, err := importer.Reconcile(t.Context(), a, "", func(string, string) (config.Options, bool, error) { return config.Default(), false, nil })
	require.NoError(t, err)
	assert.Zero(t, hidden)
}

func TestKeepDeletedIsHonoured(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, importer.Track(t.Context(), m.Archive, "opencode", source.Location{Session: m.session}, true))
	m.deleteBoth()
	m.unreadable = errors.New("line 1")
	assert.Equal(t, [2]bool{true, false}, m.left(), "the plugin had options that this process cannot see")

	m = newMachine(t)
	m.deleteBoth()
	m.options.KeepDeleted = true
	assert.Equal(t, both, m.left())
	m.options.KeepDeleted = false
	assert.Equal(t, both, m.left(), "what was kept stays")
}

func BenchmarkReconcile(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			m := &machine{TB: b, Archive: archivetest.Open(b, b.TempDir()), home: useHome(b)}
			for id := range n {
				writeSession(b, m.home, fmt.Sprint(id))
			}
			m.importAll()
			for b.Loop() {
				_, err := importer.Reconcile(b.Context(), m.Archive, "", nil)
				require.NoError(b, err)
			}
		})
	}
}

package keeper_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
)

// elsewhere opens the conversation in a second process.
func (c *chat) elsewhere() *chat {
	c.Status(c.Session) // which waits until all is stored
	p := &plugin{T: c.T, dir: c.dir, options: c.options}
	p.restart()
	c.Cleanup(func() { p.Close() })
	other := p.chat(c.Session)
	other.Model, other.Now, other.messages, other.sent = c.Model, c.Now, c.messages, c.sent
	return other
}

func TestSteeringFromAnotherProcessHolds(t *testing.T) {
	first := folded(t, nil)
	second := first.elsewhere()
	second.Now -= 60_000 // nor does a clock that is behind matter
	second.run("prune-pin", "notes/9.txt")
	second.run("prune-pause", "")
	breaks := first.breaks
	first.reads(2) // each of which stores the state
	first.pause().reads(60)
	assert.True(t, first.whole(File(9)))
	assert.Equal(t, breaks+1, first.breaks, "only the pin is an edit")

	first.run("prune-pin", "notes/5.txt")
	second.run("prune-pin", "notes/13.txt")
	first.send(Reply("Done."), User("Go on."))
	assert.Equal(t, []bool{true, false, true}, []bool{first.whole(File(5)), first.whole(File(7)), first.whole(File(13))})
	first.restart()
	assert.Regexp(t, `^paused; .*; 3 pins$`, first.panel())
}

func TestACommandInAProcessThatIsBehindLosesNothing(t *testing.T) {
	for _, command := range []string{"prune-pause", "prune-context", "prune-status"} {
		first := folded(t, nil)
		second := first.elsewhere()
		second.reads(8)
		second.run("prune-now", "")
		second.reads(1)
		second.Status("s")

		first.messages, first.sent, first.Now, first.breaks = second.messages, second.sent, second.Now, 0
		first.run(command, "")
		assert.Contains(t, first.panel(), second.panel(), command)
		first.reads(1)
		assert.Zero(t, first.breaks, command)
	}
}

func TestACommandAnswersOnceItIsStored(t *testing.T) {
	c := folded(t, nil)
	c.Status("s")
	db, err := sql.Open("sqlite", archive.URI(filepath.Join(c.dir, archive.FileName), "_pragma=busy_timeout(60000)"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TRIGGER refuse BEFORE UPDATE ON conversations BEGIN SELECT raise(ABORT, 'no room'); END`)
	require.NoError(t, err)
	assert.Regexp(t, `comes back.*\nThat is not stored yet.*no room`, c.run("prune-pin", "notes/9.txt"))
	c.send()
	assert.True(t, c.whole(File(9)))

	_, err = db.Exec(`DROP TRIGGER refuse`)
	require.NoError(t, err)
	assert.NotContains(t, c.run("prune-pause", ""), "not stored")
	var state string
	require.NoError(t, db.QueryRow(`SELECT state FROM conversations WHERE session = 's'`).Scan(&state))
	assert.Regexp(t, `notes/9.txt.*"paused":true`, state)
}

//go:build unix

package telemetry

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const childDirVariable = "TELEMETRY_TEST_CHILD_DIR"

// inChild runs the calling test again in a process of its own, which finds dir in childDirVariable.
func inChild(t *testing.T, dir string) {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDirVariable+"="+dir)
	output, err := cmd.CombinedOutput()
	assert.NoError(t, err, string(output))
}

func TestEightProcessesLoseNothingAcrossARotation(t *testing.T) {
	const processes, goroutines, each = 8, 4, 25
	if dir := os.Getenv(childDirVariable); dir != "" {
		r := Open(dir, func(_, message string) { t.Error(message) })
		var group sync.WaitGroup
		for g := range goroutines {
			group.Go(func() {
				for i := range each {
					run := pruned()
					run.Session, run.EndpointCost = fmt.Sprint(os.Getpid(), g, i), 0.001
					r.Record(run)
					if i%10 == 0 {
						r.flush()
					}
				}
			})
		}
		group.Wait()
		r.Close()
		return
	}

	dir := t.TempDir()
	old := strings.Repeat(" ", rotateBytes-100_000) + "\n"
	write(t, dir, LedgerFile, old)
	var group sync.WaitGroup
	for range processes {
		group.Go(func() { inChild(t, dir) })
	}
	group.Wait()

	const total = processes * goroutines * each
	rotated := read(t, dir, LedgerFile+RotatedSuffix)
	require.InDelta(t, rotateBytes+500, len(rotated), 500, "it rotates once, at the limit")
	var sessions []string
	distinct := map[string]bool{}
	for line := range strings.Lines(rotated[len(old):] + read(t, dir, LedgerFile)) {
		require.True(t, json.Valid([]byte(line)), line)
		session := gjson.Get(line, "session").Str
		sessions, distinct[session] = append(sessions, session), true
	}
	assert.Equal(t, []int{total, total}, []int{len(sessions), len(distinct)})
	s := stats(t, dir)
	assert.Equal(t, []int{total, 2 * total, 600 * total, total},
		[]int{s.Runs, s.Dropped, s.TokensSaved, s.ByProvider["zen:jev-1.13-free"].Changed})
	assert.Equal(t, 0.001*total, s.EndpointCost)
}

// A limit on file size fails writes as a full disk does, part of the way through. It binds a whole process.
func TestFullDisk(t *testing.T) {
	dir := os.Getenv(childDirVariable)
	if dir == "" {
		dir = t.TempDir()
		inChild(t, dir)
		assert.EqualValues(t, 5, stats(t, dir).Runs, "the totals wait for room")
		var valid []bool
		for line := range strings.Lines(read(t, dir, LedgerFile)) {
			valid = append(valid, json.Valid([]byte(line)))
		}
		assert.Equal(t, []bool{true, false, true}, valid)
		leftovers, _ := filepath.Glob(filepath.Join(dir, StatsFile+"?*"))
		assert.Empty(t, leftovers)
		return
	}

	var heard notices
	r := Open(dir, heard.add)
	r.Record(pruned())
	before := read(t, dir, StatsFile)
	var roomy syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy))
	full := roomy
	full.Cur = 500 // more than one ledger line; less than two, or than the totals
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &full))
	for range 3 {
		r.Record(pruned())
		r.flush()
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy))
	assert.Equal(t, before, read(t, dir, StatsFile))
	assert.Equal(t, []string{"telemetry-write"}, heard.causes)
	r.Record(pruned())
	r.Close()
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	record(t, dir, pruned(), Run{Entry: Entry{Requests: 1}})
	NoteError(dir, "endpoint", "refused")
	log := Logger(dir, true)
	log.Info().Send()

	names, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(names), 5)
	for _, name := range append(names, dir) {
		info, err := os.Stat(name)
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, name)
	}
}

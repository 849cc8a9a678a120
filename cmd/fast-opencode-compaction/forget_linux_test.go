package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

func TestForgetOpensAnArchiveOnADiskWithNoByteFree(t *testing.T) {
	if !archivetest.CanMount(t) {
		return
	}
	state := archivetest.Disk(t, 16<<20)
	t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", state)
	a := archivetest.Open(t, state)
	for _, session := range []string{"a", "b"} {
		archivetest.Add(t, a, archive.Conversation{Session: session}, archivetest.NewProse().Calls(400, 4000)...)
	}
	a.Close()
	forget := func(args ...string) (string, error) {
		archivetest.FillDisk(t, state)
		output, err := exec.Command(name, append([]string{"forget"}, args...)...).CombinedOutput()
		return string(output), err
	}

	output, err := forget("a")
	require.NoError(t, err, output)

	archive.ReleaseReserve(state) // as an earlier release left it
	output, err = forget("b")
	assert.Error(t, err)
	assert.Contains(t, output, "the disk is full; forgetting needs")
	output, err = forget("--all", "--yes")
	require.NoError(t, err, output)

	a = archivetest.Open(t, state)
	left, err := a.Conversations()
	require.NoError(t, err)
	assert.Empty(t, left)
	forgotten, err := a.Forgotten()
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"a": true, "b": true}, forgotten)
}

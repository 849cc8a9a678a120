package importer

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/importer/source"
)

// HeapAfterReading reads one file as an import does, and measures the heap while its records wait to be stored.
func HeapAfterReading(t *testing.T, path string, heap func() int64) int64 {
	found, err := source.Open(source.Search{Path: path})
	require.NoError(t, err)
	collected := newCollector(Dialogue, false)
	transcripts, err := found.Items[0].Read(collected.options())
	require.NoError(t, err)
	defer collected.release()
	defer runtime.KeepAlive([]any{collected, transcripts})
	return heap()
}

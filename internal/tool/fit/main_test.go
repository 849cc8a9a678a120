package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/tool/sample"
)

func TestFitOnAFolder(t *testing.T) {
	folder, out := t.TempDir(), filepath.Join(t.TempDir(), "weights.bin")
	for seed := range uint64(4) {
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(seed, ".json")), sample.New(seed, 90_000).JSON(), 0o600))
	}
	var report strings.Builder
	require.NoError(t, run(&report, []string{folder}, options{out: out, folds: 2}))
	assert.Regexp(t, `^AUC 0\.\d+ for names`, report.String())

	fitted, err := os.Stat(out)
	require.NoError(t, err)
	shipped, err := os.Stat("../../judge/weights.bin")
	require.NoError(t, err)
	assert.Equal(t, shipped.Size(), fitted.Size(), "the shipped weights have another shape: fit them again")
}

func TestNothingToLearnFrom(t *testing.T) {
	file := filepath.Join(t.TempDir(), "short.json")
	require.NoError(t, os.WriteFile(file, sample.New(1, 1).JSON(), 0o600))
	assert.ErrorContains(t, run(nil, []string{file}, options{folds: 2}), "no conversation is long enough")
}

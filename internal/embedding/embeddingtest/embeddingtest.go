// Package embeddingtest gives tests the real model.
package embeddingtest

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/embedding"
)

// CacheVariable names the cache folder.
const CacheVariable = "FAST_OPENCODE_COMPACTION_CACHE_DIR"

// Found before any test can move the home folder. The program's own cache is not touched.
var userCache, noUserCache = os.UserCacheDir()

var install = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(userCache, "fast-opencode-compaction-tests", filepath.Base(embedding.LocalModel))
	return dir, embedding.Install(context.Background(), dir, "", func(int64, int64) {})
})

// Dir gives a folder with the model, which the first run on a machine downloads.
func Dir(t testing.TB) string {
	require.NoError(t, noUserCache)
	dir, err := install()
	require.NoError(t, err)
	return dir
}

// Use puts the model where the program looks for it, until the test ends.
func Use(t testing.TB) { t.Setenv(CacheVariable, filepath.Dir(Dir(t))) }

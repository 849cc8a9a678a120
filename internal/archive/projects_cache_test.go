package archive_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/project"
)

func TestAProjectCacheSeesEveryOtherWriter(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	cache := &archive.ProjectCache{Archive: a}
	register := func(s project.Store) {
		_, err := project.Place(t.Context(), s, t.TempDir(), 1, project.Register)
		require.NoError(t, err)
	}
	for _, writer := range []project.Store{cache, cache, a, archivetest.Open(t, dir), cache} {
		register(writer)
		register(cache)
		stored, _ := a.Checkouts()
		cached, _ := cache.Checkouts()
		assert.Equal(t, stored, cached)
		visits, _ := a.Visits()
		cachedVisits, _ := cache.Visits()
		assert.ElementsMatch(t, visits, cachedVisits)
	}
}

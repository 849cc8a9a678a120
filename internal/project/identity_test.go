package project_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/project/projecttest"
)

func TestIdentityMatchesClonesAndNothingElse(t *testing.T) {
	w, a := projecttest.New(t), archivetest.Open(t, t.TempDir())
	w.Run(`hosted shop; clone shop ssh; origin ssh git@example.com:team/shop.git; clone shop shallow --depth 1; git clone -q shop local
		clone shop fork; origin fork https://example.com/other/shop; repo namesake; origin namesake https://example.com/team/shop
		repo solo; git clone -q solo solo2; mkdir -p a/shop b/shop`)
	identity := func(path string) project.Identity {
		id, err := project.IdentityOf(t.Context(), a, "", w.At(path))
		require.NoError(t, err)
		assert.NotContains(t, id.Remote+id.Name, w.At(""))
		return id
	}
	for pair, same := range map[[2]string]bool{
		{"shop", "ssh"}: true, {"shop", "shallow"}: true, {"shop", "local"}: true, {"solo", "solo2"}: true, {"a/shop", "b/shop"}: true,
		{"shop", "fork"}: false, {"shop", "namesake"}: false, {"shop", "a/shop"}: false, {"shop", "solo"}: false,
	} {
		assert.Equal(t, same, identity(pair[0]).Same(identity(pair[1])), pair)
	}
	assert.False(t, project.Identity{}.Same(project.Identity{}))
}

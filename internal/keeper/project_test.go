package keeper_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/format/opencode"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/project/projecttest"
	"fast-opencode-compaction/internal/recall"
)

func TestRecallFollowsTheRepositoryInTheDirectory(t *testing.T) {
	w, p := projecttest.New(t), start(t, Object{})
	w.Run("repo shop")
	p.Close()
	p.Keeper = keeper.New(keeper.Config{Options: p.options, Format: opencode.Host{}, Host: "opencode", Directory: w.At("shop"), StateDir: p.dir, Notify: func(keeper.Notice) {}})
	search := func(c *chat) string {
		c.send(User("Go on."))
		return c.recall(recall.Request{Query: "zebrafish", Scope: recall.ProjectScope}).Text
	}
	first := p.chat("first")
	first.send(User("The zebrafish costs nine."))
	assert.Contains(t, search(first), "costs nine")

	w.Run("mv shop store; repo shop")
	search(first) // that it goes on does not move it
	assert.NotContains(t, search(p.chat("second")), "costs nine")

	w.Run("rm -rf shop; mv store shop")
	assert.Contains(t, search(p.chat("third")), "costs nine")
}

package keeper_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
)

func TestProtectToolsAddsGlobsToTheDefaults(t *testing.T) {
	c := start(t, Object{"protectTools": []string{"docs_*"}}).chat("s")
	for n, tool := range []string{"docs_get", "skill", "web_get"} {
		c.send(Step(tool, tool, Object{}, File(1000+n))...)
	}
	c.reads(10)
	c.PruneNow("s", c.Now)
	c.reads(1)
	assert.Equal(t, []bool{true, true, false}, []bool{c.whole(File(1000)), c.whole(File(1001)), c.whole(File(1002))})
}

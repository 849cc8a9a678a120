package keeper_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/engine"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
)

func TestProtectToolsAddsGlobsToTheDefaults(t *testing.T) {
	c := start(t, Object{"protectTools": []string{"docs_*"}}).chat("s")
	for n, tool := range []string{"docs_get", "skill", "web_get"} {
		c.send(Step(tool, tool, Object{}, File(1000+n))...)
	}
	c.reads(10)
	c.run("prune-now", "")
	c.reads(1)
	assert.Equal(t, []bool{true, true, false}, []bool{c.whole(File(1000)), c.whole(File(1001)), c.whole(File(1002))})
}

func TestProtectPathsKeepsTheCallsThatNameAFile(t *testing.T) {
	for glob, want := range map[string][]bool{"src/**/*.go": {true, true, true, false}, "other/**": {false, false, false, false}} {
		options := serve(t, always(0)).options(0.5)
		options["protectPaths"] = []string{glob}
		c := start(t, options).chat("s")
		c.send(Step("a", "read", Object{"path": "src/cart.go"}, File(1000))...)
		c.send(Step("b", "read", Object{"filePath": filepath.Join(c.dir, "src", "api", "orders.go")}, File(1001))...)
		c.send(Step("c", "shell", Object{"command": "cat ./src/tax.go"}, File(1002))...)
		c.send(Step("d", "read", Object{"path": "vendor/src/lib.go"}, File(1003))...)
		c.reads(10)
		c.run("prune-now", "")
		c.reads(1)
		assert.Equal(t, want, []bool{c.whole(File(1000)), c.whole(File(1001)), c.whole(File(1002)), c.whole(File(1003))}, glob)
	}
}

func TestAThresholdCanFollowTheWindow(t *testing.T) {
	p := start(t, Object{"thresholdTokens": "10%"})
	small, large := p.chat("small"), p.chat("large")
	small.Model.Window = 200_000
	for _, c := range []*chat{small, large} {
		c.reads(15)
		c.pause().reads(1)
	}
	assert.Contains(t, small.text(), marker)
	assert.NotContains(t, large.text(), marker)
	p.restart()
	assert.Regexp(t, `Pruning starts at 100(k|,000) tokens`, p.Status("large"))
}

func TestOptionsFollowASwitchOfModel(t *testing.T) {
	c := start(t, Object{"models": Object{
		"p/eager*":  Object{"thresholdTokens": 5000, "pruneToast": false},
		"p/careful": Object{"protectPaths": []string{"notes/"}},
	}}).chat("s")
	c.reads(12)
	assert.NotContains(t, c.pause().reads(1), marker)
	c.Model.ID = "eager-2"
	assert.Contains(t, c.pause().reads(1), marker)
	assert.Empty(t, c.told(true))
	c.Model.ID, c.Hook = "careful", engine.GenerateHook
	assert.Contains(t, c.send(), marker, "a title's model changes nothing")
	c.Hook = engine.StepHook
	assert.NotContains(t, c.reads(1), marker)
	c.Model.ID = "m"
	assert.Contains(t, c.reads(1), marker)
}

func TestAModelCanBeKeptFromTheEndpoint(t *testing.T) {
	e := serve(t, always(0))
	options := e.options(0.5)
	options["thresholdTokens"], options["models"] = 5000, Object{"private/*": Object{"provider": "local"}}
	p := start(t, options)
	for _, provider := range []string{"private", "public"} {
		c := p.chat(provider)
		c.Model.Provider = provider
		c.reads(12)
		assert.Contains(t, c.pause().reads(1), marker)
		assert.Equal(t, provider == "public", e.requests() > 0, provider)
	}
}

package keeper_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/config"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
)

func TestANumericThresholdGivesTheThreeWayRule(t *testing.T) {
	e := serve(t, func(kind, input string) float64 {
		if strings.Contains(input, "notes/5.txt") || kind == "call" && strings.Contains(input, "notes/7.txt") {
			return 0.4
		}
		return 0.2
	})
	c := start(t, e.options(0.3)).chat("s")
	c.reads(40)
	assert.True(t, c.whole(File(5)), "keep")
	assert.Contains(t, c.sent, Read(7)[0], "truncate keeps the call")
	assert.False(t, c.whole(File(7)))
	assert.NotContains(t, c.sent, Read(9)[0], "drop")
}

func TestAutoKeepsWhatTheEndpointWants(t *testing.T) {
	e := serve(t, func(_, input string) float64 {
		if strings.Contains(input, "notes/5.txt") {
			return 0.5
		}
		return 0.1
	})
	c := start(t, e.options(nil)).chat("s")
	c.reads(60)
	assert.True(t, c.whole(File(5)))
	assert.False(t, c.whole(File(7)))
	assert.LessOrEqual(t, e.requests(), c.breaks+1, "it is asked only when a prune is due")
	assert.EqualValues(t, e.requests(), c.lastLine().Get("sessionRequests").Int())
}

func TestBunchedScoresDoNotCutTheFileBeingEdited(t *testing.T) {
	c := start(t, serve(t, always(0.2)).options(nil)).chat("s")
	line := "\tif invoice.TotalCents > customerCreditLimit { return ErrOverLimit }"
	source := "package billing\n\nfunc checkCredit(invoice Invoice) error {\n" + strings.Repeat("\t// checked below\n", 9) + line + "\n\tinvoice.markChecked(clock.Now())\n" + strings.Repeat("\t// nothing more\n", 40) + "}\n"
	c.reads(22)
	c.send(Step("r", "read", Object{"path": "billing/credit.go"}, source)...)
	c.send(Step("e", "edit", Object{"path": "billing/credit.go", "oldString": "\tinvoice.markChecked(clock.Now())", "newString": "\tinvoice.markChecked(now)"}, "Edited.")...)
	for range 4 {
		c.send(Step("t", "shell", Object{"command": "go vet ./billing"}, "undefined: now")...)
	}
	c.pause().send(Reply("It does not build yet."), User("Fix checkCredit in billing/credit.go."))
	assert.Less(t, c.share(), 0.6)
	assert.True(t, c.whole(line))
}

func TestLateAnswersServeTheNextRequest(t *testing.T) {
	release := make(chan struct{})
	e := serve(t, func(_, input string) float64 {
		if <-release; strings.Contains(input, "notes/5.txt") {
			return 0.9
		}
		return 0.1
	})
	options := e.options(nil)
	options["waitMs"] = 10
	c := start(t, options).chat("s")
	c.reads(21)
	c.pause().reads(1)
	assert.False(t, c.whole(File(5)), "the built-in judge decides meanwhile")
	close(release)
	require.Eventually(t, func() bool { c.send(); return c.whole(File(5)) }, 10*time.Second, 20*time.Millisecond)
	assert.Equal(t, 1, e.requests())
	assert.Less(t, c.share(), 0.6)
}

func TestDecisionsOutliveTheEndpoint(t *testing.T) {
	c := start(t, serve(t, always(0)).options(0.5)).chat("s")
	before := c.reads(40)
	c.configure(serve(t, always(-1)).options(0.5))
	assert.Equal(t, before, c.send())

	c.reads(60)
	assert.Less(t, c.share(), 0.4)
	assert.Len(t, c.told(false), 1)
	line := c.lastLine()
	assert.Equal(t, "local", line.Get("judge").Str)
	assert.NotEmpty(t, line.Get("lastError").Str)
}

func TestHundredsOfCallsFitATinyState(t *testing.T) {
	e := serve(t, always(0))
	c := start(t, Object{"provider": "custom", "baseUrl": e.url, "model": "laya", "keepThreshold": 0.5, "dailyRequestCap": 10_000, "waitMs": 4000}).chat("s")
	for n := range 541 {
		c.messages = append(c.messages, Step("id", "read", Object{"path": n}, File(n)[:900])...)
	}
	c.send()
	assert.Less(t, c.share(), 0.1)
	assert.Equal(t, "endpoint", c.lastLine().Get("judge").Str)
}

// withKey starts with only a key in the environment, and the scripted endpoint in place of the hosted one.
func withKey(t *testing.T, variable string, e *endpoint, options Object) *plugin {
	p := start(t, nil)
	p.options, _ = config.Parse([]byte(JSON(options)), func(name string) string { return map[string]string{variable: "test-key"}[name] })
	p.options.BaseURL, p.options.MovedURL = e.url, ""
	p.restart()
	return p
}

func TestZensKeyAloneServesOnlyItsOwnModels(t *testing.T) {
	e, options := serve(t, always(0.1)), Object{"keepThreshold": 0.5}
	offline := start(t, options).chat("s")
	c := withKey(t, "OPENCODE_API_KEY", e, options).chat("s")
	for range 40 {
		require.Equal(t, offline.reads(1), c.reads(1))
	}
	c.run("prune-now", "")
	c.send()
	assert.Less(t, c.share(), 0.9)
	assert.Zero(t, e.requests())
	assert.Empty(t, c.told(false))
	assert.Contains(t, c.Status("s"), "Judge: built-in")
	assert.Equal(t, "local", c.lastLine().Get("provider").Str)

	c.Model.Provider = "opencode"
	c.reads(40)
	asked := e.requests()
	assert.Positive(t, asked)
	assert.Len(t, c.told(false), 1)
	assert.Contains(t, c.Status("s"), "Judge: zen")
	assert.Equal(t, "zen", c.lastLine().Get("provider").Str)

	c.Model.Provider = "anthropic"
	c.reads(40)
	c.run("prune-now", "")
	assert.Equal(t, asked, e.requests())
	assert.Contains(t, c.Status("s"), "Judge: built-in")
	assert.Equal(t, "local", c.lastLine().Get("judge").Str)
}

func TestADetectedEndpointIsAnnouncedOnce(t *testing.T) {
	for provider, notices := range map[any]int{nil: 1, "typesafe": 0} {
		p := withKey(t, "TYPESAFE_API_KEY", serve(t, always(0.1)), Object{"provider": provider})
		p.chat("a").reads(2)
		p.chat("b").reads(2)
		assert.Len(t, p.told(false), notices)
	}
}

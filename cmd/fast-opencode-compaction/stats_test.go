package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/telemetry"
)

func TestStatsCommand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", dir)
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that --follow prints once
	run := func(args ...string) (string, error) {
		var out strings.Builder
		root := newRootCommand()
		root.SetOut(&out)
		root.SetArgs(append([]string{"stats"}, args...))
		err := root.ExecuteContext(ended)
		return out.String(), err
	}
	output := func(args ...string) string {
		out, err := run(args...)
		require.NoError(t, err)
		return out
	}

	assert.Contains(t, output(), "no changed request yet")
	assert.Equal(t, "[]", gjson.Get(output("--json"), "rows").Raw)
	assert.NoDirExists(t, dir)

	recorder := telemetry.Open(dir, nil)
	recorder.Record(telemetry.Run{Entry: telemetry.Entry{
		Session: "ses_1", Provider: "local", TokensBefore: 9000, TokensAfter: 4500, CostBefore: 0.25, CostAfter: 0.75,
	}})
	recorder.Close()
	assert.Regexp(t, `\nses_1 +1 +4.5k \(50%\) +-\$0.50 `, output("--by", "conversation"))
	assert.Equal(t, `["local",4500,-0.5]`,
		gjson.Get(output("--by", "provider", "--json"), "[rows.0.key,total.tokensSaved,total.moneySaved]").Raw)
	assert.Equal(t, 1, strings.Count(output("--json", "--follow"), "\n"))
	assert.Equal(t, output(), output("--follow"))

	_, err := run("--by", "week")
	assert.EqualError(t, err, `cannot group by "week": use day, provider or conversation`)
}

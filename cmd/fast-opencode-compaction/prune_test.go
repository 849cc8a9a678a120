package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/tool/sample"
)

func TestPruneScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: filepath.Join("testdata", "prune"), Setup: func(env *testscript.Env) error {
		env.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", filepath.Join(env.WorkDir, "state"))
		env.Setenv("HOME", env.WorkDir)
		return nil
	}})
}

func runWithInput(t testing.TB, input []byte, args ...string) []byte {
	var out bytes.Buffer
	cmd := newRootCommand()
	cmd.SetArgs(args)
	cmd.SetIn(bytes.NewReader(input))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	require.NoError(t, cmd.Execute())
	return out.Bytes()
}

func useEmptyState(t testing.TB) {
	dir := t.TempDir()
	t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", dir)
	for _, variable := range []string{"HOME", "USERPROFILE", "XDG_DATA_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(variable, filepath.Join(dir, "agents"))
	}
}

func sampleFile(t testing.TB, tokens int) string {
	file := filepath.Join(t.TempDir(), "sample.json")
	require.NoError(t, os.WriteFile(file, sample.New(7, tokens).JSON(), 0o600))
	return file
}

func TestReplayAgreesWithThePluginsCore(t *testing.T) {
	useEmptyState(t)
	score := gjson.ParseBytes(runWithInput(t, nil, "replay", "--json", sampleFile(t, 200_000)))
	saved := (score.Get("unpruned.bill").Float() - score.Get("pruned.bill").Float()) * demoModel.Prices.Input / 1e6
	var shown float64
	_, status, _ := bytes.Cut(runWithInput(t, nil, "demo", "--seed=7"), []byte("Saved: about $"))
	_, err := fmt.Sscanf(string(status), "%f", &shown)
	require.NoError(t, err)
	assert.InEpsilon(t, shown, saved, 0.1)
}

func TestAHigherKeepThresholdPrunesMore(t *testing.T) {
	file := sampleFile(t, 200_000)
	tokens := func(threshold string) int64 {
		return gjson.GetBytes(runWithInput(t, nil, "replay", "--json", "--set", "keepThreshold="+threshold, file), "pruned.tokens").Int()
	}
	assert.Equal(t, tokens("auto"), tokens("0.5"))
	assert.IsDecreasing(t, []int64{tokens("0"), tokens("0.2"), tokens("0.5"), tokens("0.9")})
}

func TestReplayAsksAnEndpointOnlyWhenTold(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	t.Setenv("TYPESAFE_API_KEY", "test-key")
	options, err := (&settings{}).options()
	require.NoError(t, err)
	assert.Empty(t, options.BaseURL)

	runWithInput(t, nil, "replay", "--set", "provider=typesafe", "--set", "baseUrl="+server.URL, sampleFile(t, 100_000))
	assert.Positive(t, requests.Load())
}

func BenchmarkPrune(b *testing.B) {
	for _, tokens := range []int{20_000, 1_000_000, 10_000_000} {
		request := sample.New(7, tokens).JSON()
		for _, conversation := range []string{"new", "known"} {
			b.Run(fmt.Sprintf("%s/%d", conversation, tokens), func(b *testing.B) {
				useEmptyState(b)
				runWithInput(b, request, "prune")
				b.SetBytes(int64(len(request)))
				for b.Loop() {
					if conversation == "new" {
						useEmptyState(b)
					}
					runWithInput(b, request, "prune")
				}
			})
		}
	}
}

func BenchmarkReplay(b *testing.B) {
	for _, tokens := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(tokens), func(b *testing.B) {
			file := sampleFile(b, tokens)
			for b.Loop() {
				runWithInput(b, nil, "replay", file)
			}
		})
	}
}

func TestPruneTellsConversationsWithOneOpeningApart(t *testing.T) {
	useEmptyState(t)
	prune := func(messages ...string) []gjson.Result {
		request := `{"messages":[` + strings.Join(messages, ",") + `]}`
		return gjson.GetBytes(runWithInput(t, []byte(request), "prune"), "messages").Array()
	}
	opening := opencodetest.User("Continue.")
	first, second := []string{opening, opencodetest.Reply("The zebrafish plan.")}, []string{opening, opencodetest.Reply("The wombat plan.")}
	for n := range 30 {
		first, second = append(first, opencodetest.Read(n)...), append(second, opencodetest.Read(100+n)...)
	}
	prune(opening)
	before := prune(first...)
	require.Contains(t, fmt.Sprint(before), "recall id=")
	prune(opening) // the second one's first request, which must not rewind the first
	prune(second...)
	after := prune(append(first, opencodetest.Read(50)...)...)
	assert.Equal(t, fmt.Sprint(before), fmt.Sprint(after[:len(before)]))

	for _, word := range []string{"zebrafish", "wombat"} {
		assert.Contains(t, string(runWithInput(t, nil, "search", word)), "The "+word+" plan.")
	}
	require.NoError(t, archive.Opener(readArchive).With(func(a *archive.Archive) error {
		stored, err := a.Conversations()
		assert.Len(t, stored, 2)
		return err
	}))
}

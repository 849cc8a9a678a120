package endpoint

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/config"
)

// TestMain lets the test binary stand in for a key command, and for another sidecar.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	switch os.Args[2] {
	case "key":
		fmt.Printf("key-%d\r\nlogin: me\n", os.Getpid())
	case "hang":
		time.Sleep(time.Minute)
	case "fail":
		fmt.Println(testKey)
		os.Exit(1)
	case "reserve":
		u := usage{dir: os.Args[3], limit: 100, notify: func(_, message string) { panic(message) }}
		for u.reserve(noon) == nil {
			fmt.Print("+")
		}
	}
}

func keyCommand(argv ...string) func(*config.Options) {
	return func(o *config.Options) { o.APIKey, o.APIKeyCommand = "", argv }
}

func TestKeyCommand_RunsAgainOnlyAfterARefusal(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r received) {
		if r.number == 2 {
			w.WriteHeader(401)
		} else {
			answering(w, r)
		}
	}, keyCommand(os.Args[0], "act", "key"))
	var keys []string
	for i := range 3 {
		g.Ask(t.Context(), reads(1).at(noon.Add(time.Duration(i)*time.Hour)))
		keys = append(keys, g.requests()[i].http.Header.Get("Authorization"))
	}
	assert.Regexp(t, `^Bearer key-\d+$`, keys[0])
	assert.Equal(t, keys[0], keys[1])
	assert.NotEqual(t, keys[1], keys[2])
}

func TestKeyCommand_Faults(t *testing.T) {
	for says, argv := range map[string][]string{
		"did not finish":       {os.Args[0], "act", "hang"},
		"exit status 1":        {os.Args[0], "act", "fail"},
		"printed no key":       {os.Args[0], "act", "silent"},
		"could not be started": {filepath.Join(t.TempDir(), testKey)},
	} {
		g := newRig(t, answering, keyCommand(argv...))
		if says == "did not finish" {
			g.key.timeout = 200 * time.Millisecond
		}
		assert.Equal(t, "key", g.Ask(t.Context(), reads(1)).Error)
		assert.Contains(t, g.notices["key"], says)
		assert.NotContains(t, g.notices["key"], testKey)
		assert.Empty(t, g.requests())
		assert.False(t, g.Ready(noon.Add(time.Minute)), "later steps must not wait for it again")
	}
}

func TestDailyCap(t *testing.T) {
	g := newRig(t, answering)
	path := filepath.Join(g.dir, usageFile)
	for _, ignored := range []string{`{"day":"2027-01-01","requests":200}`, `{"day":`} {
		require.NoError(t, os.WriteFile(path, []byte(ignored), 0o600))
		assert.True(t, g.Ready(noon))
	}

	require.NoError(t, os.WriteFile(path, []byte(`{"day":"2027-01-02","requests":198}`), 0o600))
	outcome := g.Ask(t.Context(), reads(200))
	assert.Equal(t, []any{2, 64, "cap"}, []any{outcome.Requests, len(outcome.Answers), outcome.Error})
	assert.Contains(t, g.notices["cap"], "dailyRequestCap")
	assert.False(t, g.Ready(noon))

	tomorrow := noon.Add(12 * time.Hour)
	assert.True(t, g.Ready(tomorrow))
	g.Ask(t.Context(), reads(1).at(tomorrow))
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, `{"day":"2027-01-03","requests":1}`, string(saved))
}

func TestDailyCap_HoldsInMemoryWhenTheFileCannotBeWritten(t *testing.T) {
	g := newRig(t, answering, func(o *config.Options) { o.DailyRequestCap = 3 })
	require.NoError(t, os.Mkdir(filepath.Join(g.dir, usageFile), 0o700))
	assert.Equal(t, 3, g.Ask(t.Context(), reads(200)).Requests)
	assert.False(t, g.Ready(noon))
	assert.Contains(t, g.notices["usage"], usageFile)
}

func TestDailyCap_IsExactAcrossProcesses(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	var granted atomic.Int64
	var processes sync.WaitGroup
	for range 8 {
		processes.Go(func() {
			output, err := exec.Command(os.Args[0], "act", "reserve", dir).Output()
			assert.NoError(t, err)
			granted.Add(int64(strings.Count(string(output), "+")))
		})
	}
	processes.Wait()
	assert.EqualValues(t, 100, granted.Load())

	for name, mode := range map[string]os.FileMode{"": 0o700, usageFile: 0o600, usageFile + ".lock": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.True(t, info.Mode().Perm() == mode || runtime.GOOS == "windows", name)
	}
}

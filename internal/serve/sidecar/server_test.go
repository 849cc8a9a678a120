package sidecar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
)

const configureLine = `{"id":1,"method":"configure","params":{"host":"opencode","options":{"provider":"local"}}}`

func requestLine(id int, text string) string {
	return fmt.Sprintf(`{"id":%d,"method":"request","params":{"session":"s","hook":"step"},"messages":[{"role":"user","content":[{"type":"text","text":%q}]}]}`, id, text)
}

func useScratchState(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", dir)
	t.Setenv("XDG_DATA_HOME", dir)
}

func printed(t *testing.T, lines ...string) gjson.Result {
	useScratchState(t)
	var out bytes.Buffer
	require.NoError(t, Serve(strings.NewReader(strings.Join(lines, "\n")+"\n"), &out, "1.2.3"))
	return asArray(out.String())
}

func TestBadLinesGetErrorsAndTheRestGoesOn(t *testing.T) {
	out := printed(t, requestLine(9, "early"), "garbage", configureLine, "", `{"id":2,"method":"dance"}`, `{"id":3,"method":"request","params":{"keep":"x"}}`,
		`{"id":4,"method":"request","params":{"session":"s","keep":5,"revision":"old"}}`, `{"id":77,"result":{}}`, requestLine(5, "hello"))
	assert.JSONEq(t, `{"method":"hello","params":{"protocol":1,"version":"1.2.3"}}`, out.Get("0").Raw)
	assert.Contains(t, out.Get("#(id==9).error").Str, "configure must be called first")
	assert.Contains(t, out.Get("#(id==2).error").Str, `unknown method "dance"`)
	assert.Contains(t, out.Get("#(id==3).error").Str, "keep")
	assert.True(t, out.Get("#(id==4).result.resend").Bool())
	assert.NotEmpty(t, out.Get("#(id==5).result.revision").Str)
}

type fragileHost struct{ opencode.Host }

func (h fragileHost) Decode(raw string) conversation.Message {
	if strings.Contains(raw, "poison") {
		panic("cannot read password=hunter2hunter2")
	}
	return h.Host.Decode(raw)
}

func TestAPanicCostsOneRequest(t *testing.T) {
	useScratchState(t)
	var out bytes.Buffer
	s := &server{encoder: json.NewEncoder(&out)}
	for _, line := range []string{configureLine, requestLine(2, "poison"), requestLine(3, "poison"), requestLine(4, "fine")} {
		call, err := parse(line)
		require.NoError(t, err)
		if s.handle(call); call.id == 1 {
			s.host = fragileHost{}
		}
	}
	s.keeper.Close()
	lines := asArray(out.String())
	assert.Equal(t, "internal error", lines.Get("#(id==2).error").Str)
	assert.NotEmpty(t, lines.Get("#(id==4).result.revision").Str)
	assert.Len(t, lines.Get(`#(method=="notice")#`).Array(), 1)
	assert.NotContains(t, out.String(), "hunter2")
}

func FuzzServe(f *testing.F) {
	for _, line := range []string{
		requestLine(2, "hello"), `{"id":2,"method":"request","params":{"session":"s","keep":-4,"overhead":-1,"model":{"window":1}},"messages":[null,3]}`,
		`{"id":2,"method":"tool","params":{"session":"s","name":"recall","input":{"id":"x","offset":-1}}}`,
		`{"id":2,"method":"command","params":{"session":"s","name":"prune-now"}}`, `{"method":"event","params":{"type":"session.deleted","data":7}}`,
		`{"id":"2","method":`, `{"id":1e99,"error":"x"}`,
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		out := printed(t, configureLine, line, requestLine(1234567, "after"))
		assert.NotContains(t, out.Raw, "internal error")
		assert.True(t, out.Get("#(id==1234567).result").Exists())
	})
}

func asArray(lines string) gjson.Result {
	return gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",") + "]")
}

func TestMessagesSentAheadComeFirst(t *testing.T) {
	ahead := `{"method":"messages","messages":[{"role":"user","content":[{"type":"text","text":"sent ahead"}]}]}`
	printed(t, configureLine, ahead, ahead, requestLine(2, "the rest"))
	a := archivetest.Open(t, os.Getenv("FAST_OPENCODE_COMPACTION_STATE_DIR"))
	var texts []string
	require.NoError(t, a.History("s", 0, func(hit archive.Hit) bool {
		texts = append(texts, hit.Text)
		return true
	}))
	assert.Equal(t, []string{"sent ahead", "sent ahead", "the rest"}, texts)
}

func TestOnlyAShimThatAsksIsToldToRemoveAPart(t *testing.T) {
	const request = `{"id":2,"method":"request","params":{"session":"s","hook":"step","model":{"id":"claude-opus-5-5"}},"messages":[` +
		`{"role":"user","content":[{"type":"text","text":"Hello."}]},` +
		`{"role":"assistant","content":[{"type":"reasoning","text":"Written without our system text."},{"type":"text","text":"Hello."}]},` +
		`{"role":"user","content":[{"type":"text","text":"Go on."}]}]}`
	assert.Equal(t, "[]", printed(t, configureLine, request).Get("#(id==2).result.patches").Raw)
	asking := strings.Replace(configureLine, `"host"`, `"removesParts":true,"host"`, 1)
	assert.Equal(t, `[["content",0]]`, printed(t, asking, request).Get("#(id==2).result.patches.#.path").Raw)
}

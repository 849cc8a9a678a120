//go:build long

package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// FuzzExchange checks that any two requests reach the upstream, as JSON if they were that, and that any response comes back.
func FuzzExchange(f *testing.F) {
	for i, d := range dialects {
		c := newClient(d, "a")
		first := c.body()
		c.messages = append(c.messages, d.step("a", "read", "{}", "text")...)
		f.Add(uint8(i), first, c.body(), events(d.usage, d.says("Hello."))+d.calls("id", `{"query":"a word"}`))
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, which uint8, first, second, response string) {
		r.TB = t
		r.script(func(w http.ResponseWriter, _ *http.Request) {
			io.Copy(w, iotest.HalfReader(strings.NewReader(response)))
		})
		for _, body := range []string{first, second} {
			_, text := r.post(dialects[int(which)%len(dialects)].path, nil, body)
			_, sent := r.last()
			require.Equal(t, response, text)
			require.True(t, sent == body || gjson.Valid(sent), sent)
		}
		require.NotContains(t, r.told(), "internal error")
		r.TB = f
	})
}

package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

// sized gives a conversation of that many tokens, with system text and tools of about Claude Code's size.
func sized(d dialect, who string, tokens int, header ...string) *client {
	c := newClient(d, who, header...)
	c.head = strings.Replace(c.head, `"TOOL"`, `"TOOL","description":"`+strings.Repeat("It does things. ", 3000)+`"`, 1)
	return c.read((tokens*conversation.BytesPerToken - len(c.head)) / len(output(who, 100)))
}

// BenchmarkStep sends each new step through a plain reverse proxy and through ours, and gives the medians. "whole" is the worst
// case, in which nothing is pruned and so the upstream gets as many bytes from us.
func BenchmarkStep(b *testing.B) {
	for _, tokens := range []int{100_000, 1_000_000} {
		for _, d := range dialects {
			for _, mode := range []string{"pruned", "whole"} {
				b.Run(fmt.Sprint(tokens, "/", d.name, "/", mode), func(b *testing.B) { benchmarkStep(b, d, tokens, mode == "whole") })
			}
		}
	}
}

func benchmarkStep(b *testing.B, d dialect, tokens int, whole bool) {
	r := newRig(b, func(o *config.Options) {
		if whole {
			o.ThresholdTokens = 1 << 30
		}
	})
	if whole {
		r.Window = 1 << 30
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, got *http.Request) {
		io.Copy(io.Discard, got.Body)
		io.WriteString(w, events(`{"type":"ping"}`, strings.ReplaceAll(d.usage, "00", "")))
	}))
	defer upstream.Close()
	address, _ := url.Parse(upstream.URL)
	r.Upstream = func(*http.Request) *url.URL { return address }
	bare := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) }, FlushInterval: -1})
	defer bare.Close()

	c := sized(d, "a", tokens)
	if d.name != "chat" {
		c.header.Set(SessionHeader, "s")
	}
	var body []byte
	timed := func(base string) time.Duration {
		request, _ := http.NewRequest(http.MethodPost, base+d.path, bytes.NewReader(body))
		request.Header = c.header
		time.Sleep(5 * time.Millisecond) // a model takes far longer, and the last step is stored meanwhile
		start := time.Now()
		response, err := plain.RoundTrip(request)
		require.NoError(b, err)
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
		return time.Since(start)
	}
	body = []byte(c.turn().body())
	first := timed(r.url)
	r.keeper.Status(r.histories.list[0].session) // which waits for the archive
	var ours, theirs []time.Duration
	for b.Loop() {
		c.messages = append(c.messages, d.step(fmt.Sprint("more", len(ours)), "shell", `{"command":"true"}`, fmt.Sprint("ok ", len(ours)))...)
		text := c.body()
		if at := strings.LastIndex(text, `"type":"tool_result"`); at >= 0 { // as Claude Code moves its mark
			text = text[:at] + `"cache_control":{"type":"ephemeral"},` + text[at:]
		}
		body = append(body[:0], text...)
		theirs, ours = append(theirs, timed(bare.URL)), append(ours, timed(r.url))
	}
	median := func(times []time.Duration) float64 { slices.Sort(times); return times[len(times)/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds()*1000, "first-ms")
	b.ReportMetric(median(theirs), "plain-ms")
	b.ReportMetric(median(ours)-median(theirs), "added-ms")
}

// Each conversation has 100,000 tokens, and each stream has carried 1 MB.
func TestFiftyStreamsStayWithinTheirMemory(t *testing.T) {
	const streams, boundMB = 50, 150
	r := newRig(t)
	stream := strings.Repeat(events(`{"delta":{"type":"thinking_delta","thinking":"`+strings.Repeat("x", 1000)+`"}}`), 1000)
	r.script(func(w http.ResponseWriter, got *http.Request) {
		io.WriteString(w, stream)
		w.(http.Flusher).Flush()
		<-got.Context().Done()
	})
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapInuse+stats.StackInuse) >> 20
	}
	before := heap()
	for i := range streams {
		c := sized(dialects[0], fmt.Sprint("who", i), 100_000, SessionHeader, fmt.Sprint(i))
		response := r.open(c.path, c.header, c.body())
		defer response.Body.Close()
		_, err := io.CopyN(io.Discard, response.Body, int64(len(stream)))
		require.NoError(t, err)
	}
	held := heap() - before
	t.Logf("%d streams hold %d MB", streams, held)
	assert.Less(t, held, boundMB)
}

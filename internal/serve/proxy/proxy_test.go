package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatIsUnknownPassesUnchanged(t *testing.T) {
	r := newRig(t)
	header := http.Header{"Authorization": {"Bearer k"}, "X-Future": {"a", "b"}, "X-Forwarded-For": {"gateway"}, "User-Agent": {"test"}, "Sec-Fetch-Mode": {"cors"}}
	for _, status := range []int{http.StatusOK, http.StatusTemporaryRedirect, http.StatusBadRequest, http.StatusTooManyRequests} {
		r.script(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", r.upstream.URL+"/elsewhere")
			w.WriteHeader(status)
			io.WriteString(w, `{"error": "as it is"}`)
		})
		for path, body := range map[string]string{"/a%2Fb?x=1;y": "\xff", "/v1/messages?beta=true": `{"messages":[{},]}`, "/responses": `{"input":"Hello."}`} {
			response, text := r.post(path, header, body)
			got, sent := r.last()
			got.Header.Del("Content-Length")
			assert.Equal(t, []any{"/base" + path, header, body}, []any{got.RequestURI, got.Header, sent})
			assert.Equal(t, []any{status, r.upstream.URL + "/elsewhere", `{"error": "as it is"}`}, []any{response.StatusCode, response.Header.Get("Location"), text})
		}
		response, text := r.post("/v1/messages", header, newClient(dialects[0], "a").body())
		assert.Equal(t, []any{status, `{"error": "as it is"}`}, []any{response.StatusCode, text})
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	for _, refused := range []struct {
		path   string
		header http.Header
		status int
	}{
		{"/v1/messages", http.Header{"Origin": {"null"}}, http.StatusForbidden},
		{"/v1/models", http.Header{"Sec-Fetch-Site": {"same-origin"}}, http.StatusForbidden},
		{"/v1/messages", http.Header{"Host": {"localhost.example"}}, http.StatusForbidden},
		{"/responses", http.Header{"Upgrade": {"websocket"}, "Connection": {"Upgrade"}}, http.StatusUpgradeRequired},
		{ToolsPath, http.Header{"Authorization": {"Bearer other"}}, http.StatusForbidden},
	} {
		response, _ := r.post(refused.path, refused.header, "{}")
		assert.Equal(t, refused.status, response.StatusCode, refused.header)
	}

	connection, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	require.NoError(t, err)
	defer connection.Close()
	fmt.Fprintf(connection, "POST /responses HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", MaxBodyBytes+1)
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	require.NoError(t, err)
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	got, _ := r.last()
	assert.Nil(t, got)

	r.script(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	response, text := r.post("/responses?key=secret", nil, "{}")
	assert.Equal(t, http.StatusBadGateway, response.StatusCode)
	assert.NotContains(t, text, "secret")
}

func TestStreamsAreUnbufferedAndCanBeCancelled(t *testing.T) {
	r, cancelled := newRig(t), make(chan struct{})
	r.script(func(w http.ResponseWriter, got *http.Request) {
		io.WriteString(w, "data: {\"half")
		w.(http.Flusher).Flush()
		<-got.Context().Done()
		close(cancelled)
	})
	response := r.open("/v1/messages", nil, newClient(dialects[0], "a").body())
	start, err := bufio.NewReader(response.Body).ReadString('f')
	require.NoError(t, err)
	assert.Equal(t, "data: {\"half", start)
	response.Body.Close()
	<-cancelled
}

func TestCompressedRequestsArePruned(t *testing.T) {
	r, c := newRig(t), newClient(dialects[2], "a", "Thread-Id", "t")
	want := r.pruned(c)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	io.WriteString(zipper, c.body())
	zipper.Close()
	encoder, _ := zstd.NewWriter(nil)
	for encoding, body := range map[string]string{"gzip": zipped.String(), "zstd": string(encoder.EncodeAll([]byte(c.body()), nil))} {
		c.header.Set("Content-Encoding", encoding)
		r.post(c.path, c.header, body)
		got, sent := r.last()
		assert.True(t, sent == want && got.Header.Get("Content-Encoding") == "", encoding)

		r.post(c.path, c.header, body[:100])
		got, sent = r.last()
		assert.True(t, sent == body[:100] && got.Header.Get("Content-Encoding") == encoding, encoding)
	}
	assert.Equal(t, unreadable, r.told())
}

func TestNoCredentialIsStored(t *testing.T) {
	t.Setenv("FAST_OPENCODE_COMPACTION_DEBUG", "1")
	const key = "dummy-credential"
	r, c := newRig(t), newClient(dialects[0], "a", "Authorization", "Bearer "+key, "X-Api-Key", key)
	c.path += "?key=" + key
	r.pruned(c)
	got, _ := r.last()
	assert.Equal(t, key, got.Header.Get("X-Api-Key"))
	r.stop()
	files, _ := filepath.Glob(filepath.Join(r.dir, "*"))
	require.Contains(t, files, filepath.Join(r.dir, "debug.log"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		assert.False(t, bytes.Contains(data, []byte(key)), file)
	}
}

func TestTheVersionIsNotDoubled(t *testing.T) {
	r := newRig(t)
	for _, test := range [][3]string{
		{"/v1", "/models", "/v1/models"},
		{"/v1", "/v1/models", "/v1/models"},
		{"/a%2Fb/v1/?team=1", "/v1/models?n=2", "/a%2Fb/v1/models?team=1&n=2"},
		{"", "/v1/models", "/v1/models"},
		{"/v1/team/", "/v1/messages", "/v1/team/v1/messages"},
	} {
		base, _ := url.Parse(r.upstream.URL + test[0])
		New(Config{Upstream: Under(base)}, r.keeper).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, r.url+test[1], nil))
		got, _ := r.last()
		assert.Equal(t, test[2], got.RequestURI)
	}
}

func TestAResponseThatIsCompressedUnaskedIsReadAsItComes(t *testing.T) {
	r, c, received := newRig(t), newClient(dialects[0], "a").read(40).turn(), make(chan struct{})
	r.script(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipper := gzip.NewWriter(w)
		io.WriteString(zipper, events(c.usage))
		zipper.Flush()
		w.(http.Flusher).Flush()
		<-received
		zipper.Close()
	})
	response := r.open(c.path, nil, c.body())
	stream := bufio.NewReader(response.Body)
	line, _ := stream.ReadString('\n')
	close(received)
	_, err := io.ReadAll(stream)
	require.NoError(t, cmp.Or(err, response.Body.Close()))
	assert.Equal(t, []string{"data: " + c.usage + "\n", ""}, []string{line, response.Header.Get("Content-Encoding")})
	r.reply("")
	r.send(c.read(1))
	r.stop()
	ledger, _ := os.ReadFile(filepath.Join(r.dir, "ledger.jsonl"))
	assert.Contains(t, string(ledger), `"cacheRead":900`)
}

func TestHopByHopHeadersStopHereAndTrailersPass(t *testing.T) {
	r, c := newRig(t), newClient(dialects[0], "a", "Connection", "X-Hop, x-forwarded-for", "X-Hop", "1", "X-Forwarded-For", "gateway", "User-Agent", "test")
	r.script(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Cost")
		io.WriteString(w, events(c.usage))
		w.Header().Set("X-Cost", "7")
	})
	response, _ := r.post(c.path, c.header, c.body())
	got, _ := r.last()
	assert.ElementsMatch(t, []string{"Accept-Encoding", "Content-Length", "User-Agent"}, slices.Collect(maps.Keys(got.Header)))
	assert.Equal(t, "7", response.Trailer.Get("X-Cost"))
}

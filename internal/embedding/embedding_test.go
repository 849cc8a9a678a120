package embedding_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/embedding/bert"
	"fast-opencode-compaction/internal/embedding/embeddingtest"
)

// The figures are the start of what ONNX Runtime gives with Hugging Face's tokenizer.
func TestLocalAgreesWithTheReference(t *testing.T) {
	texts := []string{"which tool did we pick to detect leaked credentials?", "Café naïve: parseHTTPRequest(user_id) → 数据库 costs $5 🙂", "", strings.Repeat("the quick brown fox ", 100)}
	want := [][]float32{{-0.16494, 0.00498, -0.04045, -0.02142}, {-0.03414, 0.01525, 0.04261, 0.00392}, {-0.11884, 0.04830, -0.00255, -0.01101}, {-0.03447, -0.03379, 0.00018, -0.02553}}
	embed := embedding.Local(embeddingtest.Dir(t))
	vectors, err := embed(t.Context(), texts)
	require.NoError(t, err)
	for i, text := range texts {
		assert.InDeltaSlice(t, want[i], vectors[i][:4], 0.0005, text)
		alone, err := embed(t.Context(), texts[i:i+1])
		require.NoError(t, err)
		assert.Equal(t, alone[0], vectors[i], "a text's vector owes nothing to the others in its batch")
	}
}

func TestADamagedModelIsAnError(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, embedding.Install(t.Context(), dir, embeddingtest.Dir(t), func(int64, int64) {}))
	for _, size := range []int64{90_000_000, 50_000_000, 20_000, 5000, 3, 0} {
		require.NoError(t, os.Truncate(filepath.Join(dir, bert.WeightsFile), size))
		_, err := embedding.Local(dir)(t.Context(), []string{"text"})
		assert.ErrorContains(t, err, bert.WeightsFile, size)
		assert.ErrorContains(t, embedding.Check(dir), "checksum")
	}
}

func TestInstallKeepsOnlyWhatHasTheChecksum(t *testing.T) {
	source, dir, requests, tampered := embeddingtest.Dir(t), t.TempDir(), 0, true
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests++; tampered && filepath.Base(r.URL.Path) == bert.WeightsFile {
			fmt.Fprint(w, "other weights")
			return
		}
		http.ServeFile(w, r, filepath.Join(source, filepath.Base(r.URL.Path)))
	}))
	defer hub.Close()
	t.Setenv("HF_ENDPOINT", hub.URL)
	var share float64
	install := func() error {
		return embedding.Install(t.Context(), dir, "", func(done, total int64) { share = float64(done) / float64(total) })
	}
	require.ErrorContains(t, install(), "checksum")
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	assert.Equal(t, []string{filepath.Join(dir, bert.VocabularyFile)}, left)

	tampered = false
	require.NoError(t, install())
	require.NoError(t, install())
	assert.NoError(t, embedding.Check(dir))
	assert.Equal(t, 3, requests, "what is there is not fetched again")
	assert.Equal(t, 1.0, share)
}

func TestChunksCoverAText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"word ", "end. ", "\n\n", "数据库", "。", strings.Repeat("é", 400)}), 0, 25).Draw(t, "pieces"), "")
		joined := ""
		for _, chunk := range embedding.Chunks(text, "") {
			require.True(t, utf8.ValidString(chunk.Text))
			require.Less(t, len(chunk.Text), 700)
			joined += chunk.Text
		}
		require.Equal(t, strings.Join(strings.Fields(text), ""), strings.ReplaceAll(joined, " ", ""))
	})
	assert.Equal(t, []embedding.Chunk{{0, "Yes, do.\nShall I use Postgres ?"}}, embedding.Chunks("Yes, do.", "Shall I use **Postgres**?"))
}

func TestEndpoint(t *testing.T) {
	var status int
	var answer, asked string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked += r.URL.Path + " " + r.Header.Get("Authorization") + " " + string(body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	}))
	defer server.Close()
	embed, err := embedding.Endpoint(server.URL+"/v1/", "m", "the-key")
	require.NoError(t, err)
	ask := func(withStatus int, withAnswer string) ([][]float32, error) {
		status, answer, asked = withStatus, withAnswer, ""
		return embed(t.Context(), []string{"a", "b"})
	}

	vectors, err := ask(200, `{"data":[{"index":1,"embedding":[0,2]},{"index":0,"embedding":[4,0]}]}`)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float32{1, 0, 0, 1}, append(vectors[0], vectors[1]...), 1e-6)
	assert.Equal(t, `/v1/embeddings Bearer the-key {"input":["a","b"],"model":"m"}`, strings.TrimSpace(asked))

	for _, bad := range []string{"", "<html>", `{"data":[{"embedding":[1]}]}`, `{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`, `{"data":[{},{}]}`} {
		_, err = ask(200, bad)
		assert.Error(t, err, bad)
	}
	_, err = ask(401, "the-key is wrong")
	assert.ErrorContains(t, err, "401 Unauthorized: … is wrong")
	_, err = ask(307, "")
	assert.ErrorContains(t, err, "307")
	assert.NotContains(t, asked, "elsewhere")

	for _, address := range []string{"localhost:11434", "http://a:b@localhost", "http://example.invalid/v1"} {
		_, err = embedding.Endpoint(address, "m", "the-key")
		assert.Error(t, err, address)
	}
}

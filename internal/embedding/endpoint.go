package embedding

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tphakala/simd/f32"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

// endpointClient follows no redirect, so that text goes only where the user said.
var endpointClient = &http.Client{Timeout: 2 * time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Endpoint asks an OpenAI-compatible server, whose address may lack the closing /embeddings. The key may be empty.
func Endpoint(address, model, key string) (Embedder, error) {
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" || target.User != nil {
		return nil, errors.New("an embeddings endpoint is a full http or https address, with no password in it")
	}
	if key != "" && target.Scheme != "https" && !config.IsLoopback(target) {
		return nil, errors.New("an embeddings endpoint must use https to receive a key")
	}
	target.Path = strings.TrimSuffix(strings.TrimSuffix(target.Path, "/"), "/embeddings") + "/embeddings"
	return func(ctx context.Context, texts []string) (vectors [][]float32, _ error) {
		const mostInputs = 32 // some servers take no more
		for inputs := range slices.Chunk(texts, mostInputs) {
			more, err := ask(ctx, target.String(), model, key, inputs)
			if err != nil {
				return nil, fmt.Errorf("the embeddings endpoint at %s: %w", target.Host, err)
			}
			vectors = append(vectors, more...)
		}
		return vectors, nil
	}, nil
}

func ask(ctx context.Context, address, model, key string, texts []string) ([][]float32, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(textutil.JSON(map[string]any{"model": model, "input": texts})))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", "application/json"); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := endpointClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the address, whose query may hold a key
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 32<<20))
	if err != nil {
		return nil, err
	}
	if said := string(body); response.StatusCode != http.StatusOK {
		if key != "" {
			said = strings.ReplaceAll(said, key, "…")
		}
		return nil, fmt.Errorf("%s: %s", response.Status, textutil.Line(redact.Text(textutil.Head(said, 4000)), 200))
	}
	return parseVectors(body, len(texts))
}

func parseVectors(body []byte, count int) ([][]float32, error) {
	var answer struct {
		Data []struct {
			Index     int       `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &answer); err != nil || len(answer.Data) != count {
		return nil, fmt.Errorf("its answer is not a list of %d embeddings", count)
	}
	sort.SliceStable(answer.Data, func(i, j int) bool { return answer.Data[i].Index < answer.Data[j].Index })
	vectors := make([][]float32, count)
	for i, item := range answer.Data {
		if len(item.Embedding) == 0 || len(item.Embedding) != len(answer.Data[0].Embedding) {
			return nil, errors.New("its embeddings are empty or of different sizes")
		}
		vectors[i] = item.Embedding
		f32.Normalize(vectors[i], vectors[i])
	}
	return vectors, nil
}

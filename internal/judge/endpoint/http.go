package endpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	userAgent    = "fast-opencode-compaction"
	maxBodyBytes = 1 << 20 // 64 answers take about 3 KB
)

type response struct {
	status int
	header http.Header
	body   []byte // one byte more than maxBodyBytes when there was too much
}

func (r response) gone() bool { return r.status == http.StatusNotFound || r.status == http.StatusGone }

// exchange asks one batch's questions.
func (r *round) exchange(ctx context.Context, b batch, body []byte) (reply, *failure) {
	address := r.opts.BaseURL
	if r.moved.Load() {
		address = r.opts.MovedURL
	}
	response, f := r.post(ctx, address, body)
	if response.gone() && address == r.opts.BaseURL && r.opts.MovedURL != "" {
		address = r.opts.MovedURL
		response, f = r.post(ctx, address, body)
	}
	if f != nil {
		return reply{}, f
	}
	if address == r.opts.MovedURL {
		r.moved.Store(!response.gone())
	}
	if response.status/100 != 2 {
		return reply{}, r.refusal(response, b.tokens)
	}
	return r.decode(b, response.body)
}

// post makes one request, which counts against the daily cap whatever comes of it.
func (r *round) post(ctx context.Context, address string, body []byte) (response, *failure) {
	if ctx.Err() != nil {
		return response{}, r.unreachable(ctx, ctx.Err())
	}
	if f := r.usage.reserve(r.now()); f != nil {
		return response{}, f
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(r.opts.TimeoutMs)*time.Millisecond)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return response{}, r.unreachable(ctx, err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", userAgent)
	if r.credentials.key != "" {
		request.Header.Set("Authorization", "Bearer "+r.credentials.key)
	}
	for name, value := range r.opts.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("X-Opencode-Session", url.PathEscape(r.Session))

	started := time.Now()
	answer, err := r.http.Do(request)
	if err != nil {
		return response{}, r.unreachable(ctx, err)
	}
	defer func() { _ = answer.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(answer.Body, maxBodyBytes+1))
	if err != nil {
		return response{}, r.unreachable(ctx, err)
	}
	r.log.Debug().Int("status", answer.StatusCode).Int("sent", len(body)).Int("received", len(content)).
		Dur("ms", time.Since(started)).Msg("endpoint request")
	return response{answer.StatusCode, answer.Header, content}, nil
}

func (r *round) unreachable(ctx context.Context, err error) *failure {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper quotes the address, whose query may hold a key
	}
	switch {
	case ctx.Err() != nil:
		return &failure{kind: canceled, message: "the request was given up before the endpoint answered; check baseUrl and the network"}
	case errors.Is(err, context.DeadlineExceeded):
		return &failure{kind: timeoutFailure, message: fmt.Sprintf("the endpoint did not answer within %d ms; check the server, or raise timeoutMs", r.opts.TimeoutMs)}
	}
	return &failure{kind: transportFailure, message: fmt.Sprintf("the endpoint cannot be reached (%s); check baseUrl and the network", r.credentials.quote(err.Error()))}
}

package sidecar

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

// generate has the host run one of its models, with the user's own login.
func (s *server) generate(ctx context.Context, model, prompt string) (string, error) {
	provider, id, _ := strings.Cut(model, "/")
	result, err := s.call(ctx, "generate", generateParams{provider, id, prompt})
	return result.Get("text").Str, err
}

// call asks the shim, and waits for its reply until ctx ends.
func (s *server) call(ctx context.Context, method string, params any) (gjson.Result, error) {
	id, replied := s.lastID.Add(1), make(chan incoming, 1)
	s.waiting.Store(id, replied)
	defer s.waiting.Delete(id)
	s.send(outgoing{ID: id, Method: method, Params: params})
	select {
	case <-ctx.Done():
		return gjson.Result{}, ctx.Err()
	case reply := <-replied:
		if reply.failure != "" {
			return gjson.Result{}, errors.New(reply.failure)
		}
		return reply.result, nil
	}
}

// deliver hands a reply to its call, unless that has given up.
func (s *server) deliver(reply incoming) {
	if replied, ok := s.waiting.LoadAndDelete(reply.id); ok {
		replied.(chan incoming) <- reply
	}
}

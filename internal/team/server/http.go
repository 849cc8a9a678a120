package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"fast-opencode-compaction/internal/team"
)

const (
	requestTime = 30 * time.Second
	stopTime    = 20 * time.Second
)

// Config says how a store is served.
type Config struct {
	Rate              int    // requests a second for each key, on this server
	CertFile, KeyFile string // "" for plain HTTP
	Log               zerolog.Logger
}

func refuse(status int, format string, args ...any) error {
	return &team.Refusal{Status: status, Message: fmt.Sprintf(format, args...)}
}

// A route is refused to a caller below its role.
type route struct {
	pattern string
	role    team.Role
	answer  func(*http.Request, caller) (any, error)
}

func (s *Store) routes() []route {
	return []route{
		{"GET /v1/me", team.Reader, decoded(s.me)},
		{"GET /v1/spaces", team.Reader, decoded(s.spaces)},
		{"POST /v1/spaces", team.Admin, decoded(s.createSpace)},
		{"GET /v1/keys", team.Admin, decoded(s.keys)},
		{"POST /v1/keys", team.Admin, decoded(s.createKey)},
		{"POST /v1/keys/revoke", team.Admin, decoded(s.revokeKey)},
		{"POST /v1/records", team.Writer, decoded(s.put)},
		{"POST /v1/records/remove", team.Writer, decoded(s.remove)},
		{"POST /v1/records/get", team.Reader, decoded(s.get)},
		{"POST /v1/search", team.Reader, decoded(s.search)},
	}
}

func decoded[In, Out any](answer func(context.Context, caller, In) (Out, error)) func(*http.Request, caller) (any, error) {
	return func(r *http.Request, c caller) (any, error) {
		var in In
		if r.Method == http.MethodPost {
			err := json.NewDecoder(r.Body).Decode(&in)
			if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				return nil, refuse(http.StatusRequestEntityTooLarge, "a request has at most %d bytes", team.MaxBodyBytes)
			} else if err != nil {
				return nil, refuse(http.StatusBadRequest, "the body is not this route's JSON: %v", err)
			}
		}
		return answer(r.Context(), c, in)
	}
}

// Handler gives the API, and /health, which needs no key.
func (s *Store) Handler(config Config) http.Handler {
	var limiters sync.Map // only a valid key gets one
	admit := func(c caller, role team.Role) error {
		limiter, _ := limiters.LoadOrStore(string(c.key), rate.NewLimiter(rate.Limit(config.Rate), 2*config.Rate))
		switch {
		case !limiter.(*rate.Limiter).Allow():
			return refuse(http.StatusTooManyRequests, "a key may make %d requests a second", config.Rate)
		case slices.Index(team.Roles, c.Role) < slices.Index(team.Roles, role):
			return refuse(http.StatusForbidden, "this takes the role %s, and %s has the role %s", role, c.Name, c.Role)
		}
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		if err := s.pool.Ping(r.Context()); err != nil {
			config.Log.Error().Err(err).Int("status", reply(w, nil, err)).Msg("health")
		} else {
			reply(w, map[string]string{"status": "ok"}, nil)
		}
	})
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			started := time.Now()
			ctx, cancel := context.WithTimeout(r.Context(), requestTime)
			defer cancel()
			var answer any
			c, err := s.authenticate(ctx, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.URL.Query().Get("space"))
			if err == nil {
				err = admit(c, route.role)
			}
			if err == nil {
				answer, err = route.answer(r.WithContext(ctx), c)
			}
			status, level := reply(w, answer, err), zerolog.InfoLevel
			if status >= http.StatusInternalServerError {
				level = zerolog.ErrorLevel
			}
			config.Log.WithLevel(level).Str("route", route.pattern).Int("status", status).Str("space", c.Space).Str("member", c.Name).
				Str("remote", r.RemoteAddr).Dur("ms", time.Since(started)).Err(err).Msg("request")
		})
	}
	return http.MaxBytesHandler(mux, team.MaxBodyBytes)
}

// reply keeps what the database said for the log.
func reply(w http.ResponseWriter, answer any, err error) (status int) {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // it fails only when the client has gone
		return http.StatusOK
	}
	refusal := &team.Refusal{Status: http.StatusServiceUnavailable, Message: "the database failed; try again later"}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && (strings.HasPrefix(cause.Code, "22") || strings.HasPrefix(cause.Code, "54")) {
		refusal = &team.Refusal{Status: http.StatusBadRequest, Message: "the database cannot take a value of this request: " + cause.Message}
	}
	if errors.As(err, &refusal); refusal.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, refusal.Message, refusal.Status)
	return refusal.Status
}

// Serve answers until ctx ends, and then lets the requests that have begun finish.
func (s *Store) Serve(ctx context.Context, listener net.Listener, config Config) error {
	server := &http.Server{
		Handler: s.Handler(config), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: requestTime, WriteTimeout: 2 * requestTime, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() {
		if config.CertFile != "" {
			failed <- server.ServeTLS(listener, config.CertFile, config.KeyFile)
		} else {
			failed <- server.Serve(listener)
		}
	}()
	config.Log.Info().Stringer("address", listener.Addr()).Bool("tls", config.CertFile != "").Msg("listening")
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	config.Log.Info().Msg("stopping")
	ctx, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	return server.Shutdown(ctx)
}

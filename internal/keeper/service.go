// Package keeper runs live conversations: for each request it joins the planner, the judges, the archive and the ledger.
package keeper

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/telemetry"
)

// Config is what a Service needs of its host.
type Config struct {
	Options   config.Options
	Host      conversation.Host
	HostName  string
	Directory string
	StateDir  string
	Notify    func(Notice) // called from any goroutine

	// Generate has one of the host's models, "provider/model", answer a prompt. It is nil where there is no host.
	Generate func(ctx context.Context, model, prompt string) (string, error)
}

// Notice is a message for the user. The model never sees it.
type Notice struct {
	Message string `json:"message"`
	Quiet   bool   `json:"quiet,omitempty"` // news, not trouble
}

// Service serves the conversations of one host in one directory. It is safe for concurrent use.
type Service struct {
	Config
	project  string
	log      zerolog.Logger
	recorder *telemetry.Recorder
	endpoint *endpoint.Client // nil with provider local
	storage  *storage

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	writes  sync.WaitGroup // what Close must let finish
	chores  sync.WaitGroup // what Close may cut short
	written chan struct{}  // wakes the upkeep
	told    sync.Map       // causes that the user has heard of

	summarising sync.Mutex // held while the summary model is at work

	mu       sync.Mutex
	sessions map[string]*session
}

// New starts a service. It cannot fail: what does not work gets a notice, and the rest goes on.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, project: project.Root(cfg.Directory), sessions: map[string]*session{}, written: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.recorder = telemetry.Open(cfg.StateDir, s.warn)
	s.log = telemetry.Logger(cfg.StateDir, config.Debug())
	s.storage = &storage{dir: cfg.StateDir, warn: s.warn}
	if cfg.Options.Provider != "local" {
		s.endpoint = endpoint.New(cfg.Options, cfg.StateDir, s.warn, s.log)
	}
	s.spawn(&s.chores, s.upkeep)
	return s
}

// Close finishes what was waiting to be written.
func (s *Service) Close() {
	s.writes.Wait()
	s.cancel()
	s.chores.Wait()
	s.recorder.Close()
	s.storage.close()
}

// warn tells the user of each cause once.
func (s *Service) warn(cause, message string) {
	if _, told := s.told.LoadOrStore(cause, true); told {
		return
	}
	message = redact.Text(message) // it may quote a conversation, as a panic does
	s.log.Warn().Str("cause", cause).Msg(message)
	s.Notify(Notice{Message: message})
	telemetry.NoteError(s.StateDir, cause, message)
}

// Panicked reports a bug that a caller has recovered from.
func (s *Service) Panicked(cause any) {
	s.log.Error().Interface("panic", cause).Bytes("stack", debug.Stack()).Msg("recovered")
	s.warn("bug", fmt.Sprintf("An internal error cost one request its pruning (%v). Please report it, with the debug log if you can.", cause))
}

func (s *Service) spawn(group *sync.WaitGroup, work func()) {
	group.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				s.Panicked(cause)
			}
		}()
		work()
	})
}

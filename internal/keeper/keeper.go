// Package keeper runs the engine for live conversations, with real storage: it holds them in memory, writes them to the
// archive and the ledger off the request path, and looks after the archive between requests.
package keeper

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/telemetry"
)

// Config is what a Keeper needs of its host.
type Config struct {
	Options   config.Options
	Format    conversation.Format
	Host      string
	Directory string
	StateDir  string
	Notify    func(Notice) // called from any goroutine

	// OptionsOf gives the options that hold for a host in a directory. Without it, no deletion is followed.
	OptionsOf func(host, directory string) (config.Options, error)
	// MayArchive gives an error if other options than these forbid storing a directory's notes. It may be nil.
	MayArchive func(directory string) error
	// HostKeepsSystem says that the host stores system text with a conversation, and so asks for it only once.
	HostKeepsSystem bool
	// Isolated keeps a model's recall within its own conversation, for a host whose conversations are different people's.
	Isolated bool
	// Generate has one of the host's models, "provider/model", answer a prompt. It is nil where there is no host.
	Generate func(ctx context.Context, model, prompt string) (string, error)
}

// Notice is a message for the user. The model never sees it.
type Notice struct {
	Message string `json:"message"`
	Quiet   bool   `json:"quiet,omitempty"` // news, not trouble
}

// Keeper serves the conversations of one host in one directory. It is safe for concurrent use.
type Keeper struct {
	*shared
	recorder      *telemetry.Recorder
	endpoint      *endpoint.Client // nil with provider local
	announced     sync.Once
	searchNoticed sync.Once
	live          *registry
	stop          context.CancelFunc

	claiming      sync.Mutex
	claimsCleared time.Time
}

// shared is what the keeper's parts have in common.
type shared struct {
	Config
	log      zerolog.Logger
	warn     telemetry.Warn
	archives *archives

	ctx     context.Context // ends at Close
	writes  sync.WaitGroup  // what Close must let finish
	chores  sync.WaitGroup  // what Close may cut short
	written chan struct{}   // wakes the upkeep
}

// New starts a keeper. It cannot fail: what does not work gets a notice, and the rest goes on.
func New(cfg Config) *Keeper {
	s := &shared{Config: cfg, log: telemetry.Logger(cfg.StateDir, config.Debug()), written: make(chan struct{}, 1)}
	s.warn = s.teller()
	s.archives = &archives{dir: cfg.StateDir, warn: s.warn}
	k := &Keeper{shared: s, recorder: telemetry.Open(cfg.StateDir, s.warn)}
	s.ctx, k.stop = context.WithCancel(context.Background())
	k.live = &registry{start: k.newLive, byID: map[string]*live{}}
	if cfg.Options.Provider != config.Local {
		k.endpoint = endpoint.New(cfg.Options, cfg.StateDir, s.warn, s.log)
	}
	s.spawn(&s.chores, (&upkeep{shared: s, live: k.live}).run)
	return k
}

// Close finishes what was waiting to be written.
func (k *Keeper) Close() {
	k.live.close()
	k.writes.Wait()
	k.stop()
	k.chores.Wait()
	k.recorder.Close()
	k.archives.close()
}

// project gives the key of the directory's project. It is looked up each time, since the repository there can change, and
// another process can merge projects. Without the archive on disk, a path does for what is held in memory.
func (s *shared) project(mode project.Mode) string {
	disk, err := s.archives.disk()
	if err != nil {
		return project.Root(s.Directory)
	}
	key, _ := project.Identify(s.ctx, disk, s.Directory, mode) // what is wrong with the archive will fail its next use too
	return key
}

// teller gives a Warn that tells the user of each cause once, and logs each message that differs from its cause's last.
func (s *shared) teller() telemetry.Warn {
	var last sync.Map
	return func(cause, message string) {
		before, told := last.Swap(cause, message)
		if before == message {
			return
		}
		message = redact.Text(message) // it may quote a conversation, as a panic does
		s.log.Warn().Str("cause", cause).Msg(message)
		telemetry.NoteError(s.StateDir, cause, message)
		if !told {
			s.Notify(Notice{Message: message})
		}
	}
}

// Panicked reports a bug that a caller has recovered from.
func (s *shared) Panicked(cause any) {
	s.log.Error().Interface("panic", cause).Bytes("stack", debug.Stack()).Msg("recovered")
	s.warn("bug", fmt.Sprintf("An internal error cut one piece of work short (%v), and the plugin goes on. Please report it, with the debug log if you can.", cause))
}

// guard runs work, and reports a panic instead of ending the process with it.
func (s *shared) guard(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Panicked(cause)
		}
	}()
	work()
}

func (s *shared) spawn(group *sync.WaitGroup, work func()) { group.Go(func() { s.guard(work) }) }

func (s *shared) wakeUpkeep() {
	select {
	case s.written <- struct{}{}:
	default:
	}
}

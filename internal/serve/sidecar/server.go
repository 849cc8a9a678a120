package sidecar

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/queue"
)

type server struct {
	// Set by configure, which is handled before the next line is read.
	keeper *keeper.Keeper
	host   conversation.Host // nil for an application
	queue  *queue.Queue
	setup  setup

	removesParts bool

	exchanges exchanges

	calls  sync.WaitGroup
	aborts sync.Map      // by id, what ends the context of each call from the shim
	ended  chan struct{} // closed after those contexts, when the input ends

	lastEvent, lastQueueChange chan struct{} // each closed once it has been handled

	lastID  atomic.Int64
	waiting sync.Map // by id, the channels of calls to the shim

	mu      sync.Mutex
	encoder *json.Encoder
}

// Serve answers the shim until in ends, and then finishes what it has started.
func Serve(in io.Reader, out io.Writer, version string) error {
	s := &server{encoder: json.NewEncoder(out), ended: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	s.encoder.SetEscapeHTML(false)
	s.send(outgoing{Method: "hello", Params: hello{Protocol, version}})
	defer func() {
		cancel()
		close(s.ended)
		s.calls.Wait()
		if s.keeper != nil {
			s.keeper.Close()
		}
	}()

	var batches []batch // for the next call
	limited := &io.LimitedReader{R: in}
	reader := bufio.NewReaderSize(limited, 256<<10)
	for {
		limited.N = maxLineBytes
		line, err := reader.ReadString('\n')
		switch {
		case limited.N == 0:
			return fmt.Errorf("a line is longer than %d MB", maxLineBytes>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case strings.TrimSpace(line) == "":
			continue
		}
		call, err := parse(line)
		switch {
		case err != nil:
			s.send(outgoing{Error: err.Error()})
		case call.method == "" && (call.result.Exists() || call.failure != ""):
			s.deliver(call)
		case s.keeper == nil:
			s.handle(call) // in order: what follows depends on it
		case call.method == "messages":
			batches = append(batches, s.decodeLater(call))
		case call.method == "abort":
			if abort, ok := s.aborts.Load(call.params.Get("id").Int()); ok {
				abort.(context.CancelFunc)()
			}
		default:
			call.batches, batches = batches, nil
			s.start(ctx, call)
		}
	}
}

// eventWait is how long a call waits for the events before it. Only a deletion takes that long.
const eventWait = 50 * time.Millisecond

// start handles a call in the background, after any earlier event: a request is planned by the usage that one reports.
// Changes to the queue take turns, since the order in which they are stored is the order of the jobs.
func (s *server) start(ctx context.Context, call incoming) {
	var abort context.CancelFunc
	call.ctx, abort = context.WithCancel(ctx)
	s.aborts.Store(call.id, abort)
	earlier, done := s.lastEvent, make(chan struct{})
	if call.method == "event" || call.method == "response" {
		s.lastEvent = done
	}
	var turn chan struct{}
	if call.method == "enqueue" || call.method == "cancel" {
		turn, s.lastQueueChange = s.lastQueueChange, done
	}
	s.calls.Go(func() {
		defer close(done)
		defer s.aborts.Delete(call.id)
		defer abort()
		if turn != nil {
			<-turn
		}
		if earlier != nil {
			select {
			case <-earlier:
			case <-time.After(eventWait):
			}
		}
		s.handle(call)
	})
}

// batch gives messages that were sent ahead of their request. It panics if their decoding did.
type batch func() []conversation.Message

func (s *server) decodeLater(call incoming) batch {
	var decoding conc.WaitGroup
	var messages []conversation.Message
	if format, err := s.formatOf(call); err == nil { // or else the request fails in the same way
		decoding.Go(func() { messages = conversation.Decode(format, call.messages) })
	}
	return func() []conversation.Message {
		decoding.Wait()
		return messages
	}
}

// handle answers a call that has an id, even if it panics.
func (s *server) handle(call incoming) {
	reply := outgoing{ID: call.id, Error: "internal error"}
	defer func() {
		if cause := recover(); cause != nil && s.keeper != nil {
			s.keeper.Panicked(cause)
		}
		if call.id != 0 {
			s.send(reply)
		}
	}()
	if result, err := s.dispatch(call); err != nil {
		reply.Error = err.Error()
	} else {
		reply.Result, reply.Error = result, ""
	}
}

func (s *server) send(message outgoing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.encoder.Encode(message) // if the shim has gone, the input ends too
}

// generate has the host run one of its models, with the user's own login.
func (s *server) generate(ctx context.Context, model, prompt string) (string, error) {
	provider, id, _ := strings.Cut(model, "/")
	result, err := s.call(ctx, "generate", generateParams{provider, id, prompt})
	return result.Get("text").Str, err
}

// call asks the shim, and waits for its reply until ctx ends.
func (s *server) call(ctx context.Context, method string, params any) (gjson.Result, error) {
	id, replied := s.ask(method, params)
	result, err := s.await(id, replied, ctx.Done())
	if errors.Is(err, errNoReply) {
		err = ctx.Err()
	}
	return result, err
}

// callToEnd is for work that must not overlap with what follows. When ctx ends it tells the shim, and goes on waiting.
func (s *server) callToEnd(ctx context.Context, method string, params any) (gjson.Result, error) {
	id, replied := s.ask(method, params)
	defer context.AfterFunc(ctx, func() { s.send(outgoing{Method: "abort", Params: abortParams{id}}) })()
	return s.await(id, replied, s.ended)
}

func (s *server) ask(method string, params any) (int64, chan incoming) {
	id, replied := s.lastID.Add(1), make(chan incoming, 1)
	s.waiting.Store(id, replied)
	s.send(outgoing{ID: id, Method: method, Params: params})
	return id, replied
}

var errNoReply = errors.New("the shim did not reply")

func (s *server) await(id int64, replied chan incoming, giveUp <-chan struct{}) (gjson.Result, error) {
	var reply incoming
	select {
	case reply = <-replied:
	case <-giveUp:
		if _, waiting := s.waiting.LoadAndDelete(id); waiting {
			return gjson.Result{}, errNoReply
		}
		reply = <-replied
	}
	if reply.failure != "" {
		return gjson.Result{}, errors.New(reply.failure)
	}
	return reply.result, nil
}

// deliver hands a reply to its call, unless that has given up.
func (s *server) deliver(reply incoming) {
	if replied, ok := s.waiting.LoadAndDelete(reply.id); ok {
		replied.(chan incoming) <- reply
	}
}

// Package chat serves one endless conversation in the browser. Each turn sends a model the view of all earlier turns and
// the live one. The archive holds all state, drafts included, so every tab and every process shows the same.
package chat

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/project"
)

// Config describes a chat.
type Config struct {
	// Keeper needs only its directories, Notify, OptionsOf and MayArchive.
	Keeper keeper.Config
	// Endpoint is nil for the demo, which has a conversation and a project of its own, so no agent finds its replies.
	Endpoint *Endpoint
	Window   int // the model's, in tokens; 0 to ask the server
}

// Chat answers the messages of one project's conversation, until Close.
type Chat struct {
	thread  *keeper.Thread
	about   about
	lock    *flock.Flock
	stop    context.CancelFunc
	working sync.WaitGroup
}

// about is what the page says of the chat.
type about struct {
	Model  string `json:"model"`
	Server string `json:"server,omitempty"`
	Folder string `json:"folder,omitempty"`
	Demo   bool   `json:"demo,omitempty"`
}

// Open starts a chat, which goes on with any messages that were left waiting.
func Open(cfg Config) (_ *Chat, err error) {
	c, own := &Chat{}, cfg.Keeper
	replier := &replier{fits: math.MaxInt}
	var destination string
	if e := cfg.Endpoint; e != nil {
		own.Host, own.Directory, destination = "chat", project.Root(own.Directory), e.base.String()
		c.about = about{Model: e.model, Server: e.base.Host, Folder: own.Directory}
		server := &sized{Endpoint: e, given: cfg.Window}
		replier.model, replier.window = server.complete, server.window
	} else {
		own.Host, own.Directory = "chat-demo", own.StateDir
		c.about = about{Model: "Simulated replies", Demo: true}
		replier.model, replier.window = simulate, func(context.Context) int { return cmp.Or(cfg.Window, demoWindow) }
	}
	own.Options = config.Default()
	own.Options.Provider = config.Local
	own.Options.ArchiveMaxMB = math.MaxInt32 // the limit is an option of each host's, and theirs to enforce
	k := keeper.New(own)
	if c.thread, err = k.Thread(); err == nil {
		c.lock, err = join(filepath.Join(own.StateDir, "chats", c.thread.ID), destination, c.about.Model, own.Directory)
	}
	if err != nil {
		k.Close()
		return nil, err
	}

	replier.thread, replier.name = c.thread, c.about.Model
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.working.Go(func() {
		if err := c.thread.Work(ctx, replier.reply); err != nil {
			own.Notify(keeper.Notice{Message: "Cannot answer messages: " + err.Error()})
		}
	})
	return c, nil
}

// Close interrupts a reply that is under way, and keeps what there is of it.
func (c *Chat) Close() {
	c.stop()
	c.working.Wait()
	c.thread.Close()
	c.lock.Close()
}

// join lets processes share a conversation only if they have the same settings. Any of them may answer a message, which
// must go to the model that its page names.
func join(dir string, settings ...string) (*flock.Flock, error) {
	name := conversation.NewRef(settings...).String()
	own := flock.New(filepath.Join(dir, name), flock.SetPermissions(0o600))
	if err := cmp.Or(os.MkdirAll(dir, 0o700), own.RLock()); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if other := flock.New(filepath.Join(dir, entry.Name())); err == nil && entry.Name() != name {
			free, lockErr := other.TryLock()
			if other.Close(); !free {
				err = cmp.Or(lockErr, errors.New("this project's chat is already running with another model, or in another checkout; stop that one first"))
			}
		}
	}
	if err != nil {
		own.Close()
	}
	return own, err
}

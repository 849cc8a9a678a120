// Package sidecar speaks the stdio protocol of PROTOCOL.md. shim/protocol.ts has the same messages.
package sidecar

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/keeper"

	"github.com/tidwall/gjson"
)

// Protocol changes when a shim and a binary could no longer understand each other.
const Protocol = 1

// Limits of one request, far above real use. The shim passes over a request beyond them.
const (
	MaxRequestBytes = 256 << 20
	MaxDepth        = 200
)

// heldSize is how many characters the shim keeps besides its newest conversation. That is more than the sidecar does, since
// the last edits that stand in for a failed sidecar go with them.
const heldSize = 10_000_000

// maxLineBytes allows for escapes and for characters of several bytes, since the shim counts UTF-16 units.
const maxLineBytes = 3 * MaxRequestBytes

type hello struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
}

// outgoing is a reply, a call to the shim or, with no id, a notification.
type outgoing struct {
	ID     int64  `json:"id,omitempty"`
	Method string `json:"method,omitempty"`
	Params any    `json:"params,omitempty"`
	Result any    `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// incoming is a call from the shim or, with no method, a reply. Its JSON is left in the line, which can be megabytes long.
type incoming struct {
	id                       int64
	method, failure          string
	params, result, messages gjson.Result
	head                     gjson.Result // of an application's request
	batches                  []batch
	ctx                      context.Context // ends when the shim aborts the call, or goes
}

func parse(line string) (incoming, error) {
	root := gjson.Parse(line)
	if !root.IsObject() {
		return incoming{}, errors.New("a line is not a JSON object")
	}
	fields := root.Map() // one pass over the line
	return incoming{
		id: fields["id"].Int(), method: fields["method"].Str, failure: fields["error"].Str,
		params: fields["params"], result: fields["result"], messages: fields["messages"], head: fields["head"],
	}, nil
}

func (in incoming) decode(params any) error {
	if err := json.Unmarshal([]byte(in.params.Raw), params); err != nil {
		return fmt.Errorf("params of %s: %w", in.method, err)
	}
	return nil
}

type configureParams struct {
	Host      string          `json:"host"`
	Directory string          `json:"directory"`
	Options   json.RawMessage `json:"options"` // Pi's are in files
	Trusted   bool            `json:"trusted"` // whether Pi trusts the directory
	Shared    bool            `json:"shared"`  // whether an application's conversations may recall each other

	RemovesParts bool `json:"removesParts"` // whether the shim heeds the path of a remove patch
}

// setup is all that the shim registers with its host.
type setup struct {
	Enabled  bool                 `json:"enabled"`
	System   string               `json:"system,omitempty"`
	Tools    []tool               `json:"tools"`
	Commands []keeper.CommandInfo `json:"commands"`
	Events   []string             `json:"events"`
	Limits   limits               `json:"limits"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"input"`
	Writes      bool            `json:"writes,omitempty"` // so a read-only agent should not get it
}

type limits struct {
	RequestSize   int   `json:"requestSize"`
	Depth         int   `json:"depth"`
	Conversations int   `json:"conversations"`
	HeldSize      int   `json:"heldSize"`
	IdleMs        int64 `json:"idleMs"`
}

type toolParams struct {
	Session string          `json:"session"`
	Name    string          `json:"name"`
	Input   json.RawMessage `json:"input"`
}

type panelResult struct {
	Lines []string `json:"lines"`
}

type textResult struct {
	Text string `json:"text"`
}

type generateParams struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Prompt   string `json:"prompt"`
}

type eventParams struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

type eventResult struct {
	Retry bool `json:"retry,omitempty"`
}

type abortParams struct {
	ID int64 `json:"id"`
}

// prepared is the reply to an application's request.
type prepared struct {
	keeper.Reply
	Offer []conversation.Patch `json:"offer,omitzero"` // nil when it is that of the revision
}

type searchParams struct {
	Query   string `json:"query"`
	Session string `json:"session"`
	Literal bool   `json:"literal"`
	Limit   int    `json:"limit"`
}

type job struct {
	Session string          `json:"session"`
	ID      string          `json:"id"`
	State   string          `json:"state"`
	Input   json.RawMessage `json:"input,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	Error   string          `json:"error,omitempty"`
}

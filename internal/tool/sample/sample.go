// Package sample makes up a coding conversation in OpenCode's shape, for the demo, tests and benchmarks.
// An agent works through small tasks in the back end of a shop. The same seed gives the same conversation.
package sample

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"fast-opencode-compaction/internal/conversation"
)

// Request is a whole conversation, as `prune` and `replay` read it.
type Request struct {
	Messages []Message `json:"messages"`
}

// Message is one of OpenCode's messages, with the time that a recording adds.
type Message struct {
	ID      string `json:"id,omitempty"`
	Role    string `json:"role"`
	Time    int64  `json:"time,omitempty"`
	Content []Part `json:"content"`
}

// Part is text, reasoning, a call or a result.
type Part struct {
	Type   string            `json:"type"`
	Text   string            `json:"text,omitempty"`
	ID     string            `json:"id,omitempty"`
	Name   string            `json:"name,omitempty"`
	Input  map[string]string `json:"input,omitempty"`
	Result *Result           `json:"result,omitempty"`
}

// Result is what a tool gave.
type Result struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// JSON encodes the request.
func (r Request) JSON() []byte {
	encoded, _ := json.Marshal(r) // strings and numbers cannot fail
	return encoded
}

// author writes the conversation.
type author struct {
	Request
	random *rand.Rand
	now    time.Time
	bytes  int
	files  map[string]*file
}

// New gives whole tasks until their text has about that many tokens.
func New(seed uint64, tokens int) Request {
	a := &author{random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC), files: map[string]*file{}}
	for a.bytes < conversation.BytesPerToken*tokens {
		a.task()
	}
	return a.Request
}

func (a *author) task() {
	noun, change := a.pick(nouns), changes[a.random.IntN(len(changes))]
	pause := 1 + a.random.IntN(3)
	if a.random.IntN(5) == 0 {
		pause = 25 // a break, which outlasts the cache
	}
	a.now = a.now.Add(time.Duration(pause) * time.Minute)
	a.add("user", Part{Type: "text", Text: fmt.Sprintf(change.request, noun)})

	files := make([]*file, 3+a.random.IntN(4))
	for i := range files {
		files[i] = a.file(noun)
	}
	target := files[a.random.IntN(2)]
	function := target.functions[a.random.IntN(len(target.functions))]
	a.step(fmt.Sprintf("I will find where each %s is handled.", noun), "grep", grep(files), "pattern", "^func ", "path", "internal/"+noun)
	for _, f := range files {
		a.step("", "read", f.numbered(), "path", f.path)
	}
	if a.random.IntN(2) == 0 {
		a.step("", "shell", a.log(noun), "command", "git log --oneline -40 -- internal/"+noun)
	}

	command := "go test -v ./internal/" + noun
	line := target.lines[function.line+1]
	a.edit(function.name+" is the place for this.", target, function.line+1, fmt.Sprintf(change.guard, noun)+"\n"+line)
	if a.random.IntN(2) == 0 {
		a.step("", "shell", a.tests(files, function.name), "command", command)
		a.edit("The check also turns away drafts, which the tests allow.", target, function.line+1,
			strings.Replace(target.lines[function.line+1], "if ", "if !"+noun+".IsDraft() && ", 1))
	}
	a.step("", "shell", a.tests(files, ""), "command", command)
	a.add("assistant", Part{Type: "text", Text: fmt.Sprintf("%s in %s now %s. The package's tests pass.", function.name, target.path, change.done)})
}

func (a *author) edit(text string, f *file, line int, replacement string) {
	a.step(text, "edit", "Edited "+f.path, "path", f.path, "oldString", f.lines[line], "newString", replacement)
	f.lines[line] = replacement
}

// step adds a call, whose input is given as keys and values in turn, and its result.
func (a *author) step(text, tool, output string, input ...string) {
	call := Part{Type: "tool-call", ID: fmt.Sprint("call_", len(a.Messages)), Name: tool, Input: map[string]string{}}
	for i := 0; i < len(input); i += 2 {
		call.Input[input[i]] = input[i+1]
	}
	if text == "" {
		a.add("assistant", call)
	} else {
		a.add("assistant", Part{Type: "text", Text: text}, call)
	}
	a.Messages = append(a.Messages, Message{Role: "tool", Content: []Part{{Type: "tool-result", ID: call.ID, Name: tool, Result: &Result{"text", output}}}})
	a.bytes += len(output)
}

func (a *author) add(role string, parts ...Part) {
	a.now = a.now.Add(time.Duration(3+a.random.IntN(12)) * time.Second)
	a.Messages = append(a.Messages, Message{ID: fmt.Sprint("msg_", len(a.Messages)), Role: role, Time: a.now.UnixMilli(), Content: parts})
}

func (a *author) pick(words []string) string { return words[a.random.IntN(len(words))] }

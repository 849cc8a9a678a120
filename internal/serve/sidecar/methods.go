package sidecar

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/textutil"
	installer "fast-opencode-compaction/internal/tool/setup"
)

func (s *server) dispatch(call incoming) (any, error) {
	if (s.keeper == nil) != (call.method == "configure") {
		return nil, errors.New("configure must be called first, and only once")
	}
	switch call.method {
	case "configure":
		return s.configure(call)
	case "request":
		return s.request(call)
	case "system":
		return textResult{s.keeper.System()}, nil
	case "tool":
		return s.tool(call)
	case "command", "panel":
		return s.command(call)
	}
	switch {
	case s.host == nil:
		return s.dispatchSDK(call)
	case call.method == "event":
		return s.event(call)
	}
	return nil, fmt.Errorf("unknown method %q", call.method)
}

func (s *server) configure(call incoming) (any, error) {
	var params configureParams
	if err := call.decode(&params); err != nil {
		return nil, err
	}
	var (
		host     conversation.Host
		options  config.Options
		messages []config.Problem
	)
	switch params.Host {
	case "opencode":
		host = opencode.Host{}
		options, messages = config.Parse(params.Options, os.Getenv)
	case "pi":
		host = pi.Host{}
		options, messages = config.Load(pi.OptionFiles(params.Directory, params.Trusted), os.Getenv)
	case sdkHost:
		options, messages = config.Parse(params.Options, os.Getenv)
	default:
		return nil, fmt.Errorf("unknown host %q", params.Host)
	}
	if !options.Enabled {
		return setup{}, nil
	}
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		s.notify(keeper.Notice{Message: message.String()})
	}
	s.host, s.keeper = host, keeper.New(keeper.Config{
		Options: options, Format: host, Host: params.Host, Directory: params.Directory, StateDir: dir,
		Notify: s.notify, OptionsOf: installer.Options, MayArchive: installer.MayArchive, HostKeepsSystem: params.Host == "pi", Generate: s.generate,
		Isolated: host == nil && !params.Shared,
	})
	s.queue = s.keeper.NewQueue()

	result := setup{Enabled: true, Tools: []tool{}, Commands: keeper.Commands,
		Limits: limits{
			RequestSize: MaxRequestBytes, Depth: MaxDepth,
			Conversations: keeper.MaxConversations, HeldSize: heldSize, IdleMs: keeper.IdleAfter.Milliseconds(),
		},
	}
	if host != nil {
		result.Events = host.Events()
	}
	if !options.DryRun {
		result.System = prune.Explanation
		result.Tools = []tool{{Name: recall.ToolName, Description: recall.ToolDescription, Input: recall.ToolInput}}
		if options.Archive && host != nil && (params.Host != "opencode" || !installer.RunsServer(params.Directory)) { // which has tools for notes
			result.Tools = append(result.Tools, tool{Name: notes.ToolName, Description: notes.ToolDescription, Input: notes.ToolInput, Writes: true})
		}
	}
	s.setup, s.removesParts = result, params.RemovesParts
	return result, nil
}

func (s *server) notify(notice keeper.Notice) {
	notice.Message = textutil.Printable(notice.Message) // it can quote a project's options, or an endpoint
	s.send(outgoing{Method: "notice", Params: notice})
}

func (s *server) request(call incoming) (any, error) {
	var request keeper.Request
	if err := call.decode(&request); err != nil {
		return nil, err
	}
	if request.Session == "" {
		return nil, errors.New("a request needs a session")
	}
	format, err := s.formatOf(call)
	if err != nil {
		return nil, err
	}
	var messages []conversation.Message
	for _, decoded := range call.batches {
		messages = append(messages, decoded()...)
	}
	messages = append(messages, conversation.Decode(format, call.messages)...)
	if s.host == nil {
		return s.prepare(call, request, messages)
	}
	reply := s.keeper.Request(request, messages)
	if !s.removesParts { // it would remove the whole message, and leave results without their calls
		reply.Patches = slices.DeleteFunc(reply.Patches, func(p conversation.Patch) bool { return p.Op == conversation.RemoveOp && p.Path != nil })
	}
	return reply, nil
}

func (s *server) tool(call incoming) (any, error) {
	var params toolParams
	if err := call.decode(&params); err != nil {
		return nil, err
	}
	switch {
	case params.Session == "":
	case params.Name == recall.ToolName:
		return runTool(params, func(request recall.Request) (any, error) { return s.keeper.Recall(s.session(params.Session), request) })
	case params.Name == notes.ToolName:
		return runTool(params, func(request notes.Request) (any, error) {
			text, err := s.keeper.Note(request)
			return textResult{text}, err
		})
	}
	return nil, fmt.Errorf("no tool %q for session %q", params.Name, params.Session)
}

func runTool[Input any](params toolParams, run func(Input) (any, error)) (any, error) {
	var input Input
	if err := json.Unmarshal(params.Input, &input); err != nil {
		return nil, fmt.Errorf("input of %s: %w", params.Name, err)
	}
	return run(input)
}

func (s *server) event(call incoming) (any, error) {
	var params eventParams
	if err := call.decode(&params); err != nil {
		return nil, err
	}
	return eventResult{s.keeper.Event(s.host.Event(params.Type, string(params.Data)))}, nil
}

func (s *server) command(call incoming) (any, error) {
	var command keeper.Command
	if err := call.decode(&command); err != nil {
		return nil, err
	}
	if command.Session == "" {
		return nil, errors.New("a command needs a session")
	}
	if command.Session = s.session(command.Session); call.method == "panel" {
		return panelResult{s.keeper.Panel(command)}, nil
	}
	text, err := s.keeper.Run(command)
	if err != nil { // which the user is shown too
		return nil, errors.New(textutil.Printable(err.Error()))
	}
	return textResult{textutil.Printable(text)}, nil
}

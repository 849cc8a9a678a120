package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/serve/proxy"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/launch"
)

// exitStatus ends the program with an agent's status, and no message of ours.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func newRunCommand() *cobra.Command {
	var flags settings
	cmd := &cobra.Command{
		Use:   "run claude|codex [-- ARGS]",
		Short: "Run Claude Code or Codex with its requests pruned",
		Long: `Start the agent behind a proxy on 127.0.0.1, with the recall tool, and exit with its
status. Requests go where they would have gone. No file of the agent's is changed.`,
		Example:   "  " + name + " run claude\n  " + name + " run codex -- resume --last",
		ValidArgs: slices.Sorted(maps.Keys(launch.Agents)),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && launch.Agents[args[0]] == nil {
				return fmt.Errorf("unknown agent %q; usage: %s", args[0], cmd.UseLine())
			}
			return takes(1, len(args))(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := runAgent(cmd, &flags, args[0], args[1:])
			if err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; the agent's own arguments go after --", err)
	})
	flags.addFlags(cmd)
	return cmd
}

func runAgent(cmd *cobra.Command, flags *settings, agent string, args []string) (status int, _ error) {
	path, err := exec.LookPath(agent)
	if err != nil {
		return 0, fmt.Errorf("%s is not installed, or not on the PATH", agent)
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	listener, err := proxy.Listen(0)
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	notices := &notices{cmd: cmd, hold: term.IsTerminal(int(os.Stderr.Fd()))}
	defer notices.flush()

	env, address, token := os.Environ(), "http://"+listener.Addr().String(), rand.Text()
	plan, err := launch.Agents[agent](args, dir, launch.Proxy{
		URL: address, ToolsURL: address + proxy.ToolsPath, ServerName: proxy.ServerName, RecallTool: proxy.RecallTool, Token: token,
	})
	if err != nil {
		listener.Close()
		cmd.PrintErrf("%s: %s runs unpruned: %s.\n", name, agent, textutil.Printable(err.Error()))
		return launch.Run(path, args, env)
	}
	defer plan.Close()
	for variable, value := range plan.Env {
		env = append(env, variable+"="+value)
	}
	for variable, value := range plan.Network { // where net/http looks
		os.Setenv(variable, value)
	}
	k, err := flags.keeper(plan.Directory, notices.add)
	if err != nil {
		return 0, err
	}
	defer k.Close()

	p := proxy.New(proxy.Config{
		Upstream: plan.Upstream, Roots: plan.Roots, Token: token, Version: version,
		Window: cmp.Or(int(flags.window), plan.Window), OwnRecall: true, Ephemeral: plan.Ephemeral,
	}, k)
	ctx, stop := context.WithCancel(cmd.Context())
	served := make(chan error, 1)
	go func() { served <- p.Serve(ctx, listener) }()
	started := time.Now()
	status, err = launch.Run(path, plan.Args, env)
	stop()
	if err := <-served; err != nil {
		notices.add(keeper.Notice{Message: "The proxy stopped: " + err.Error()})
	}
	if !p.Used() && time.Since(started) > 10*time.Second { // not for --version and the like
		notices.add(keeper.Notice{Message: "No request for a model came through the proxy. If " + agent + " made any, a setting that overrules its base URL sent them past."})
	}
	return status, err
}

// notices keeps ours off a terminal while the agent draws on it.
type notices struct {
	cmd  *cobra.Command
	hold bool

	mu   sync.Mutex
	held []keeper.Notice
}

// add keeps only the newest of what is mere news, such as a prune.
func (n *notices) add(notice keeper.Notice) {
	n.mu.Lock()
	n.held = append(slices.DeleteFunc(n.held, func(old keeper.Notice) bool { return old.Quiet && notice.Quiet }), notice)
	if n.mu.Unlock(); !n.hold {
		n.flush()
	}
}

func (n *notices) flush() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, notice := range n.held {
		n.cmd.PrintErrf("%s: %s\n", name, textutil.Printable(notice.Message))
	}
	n.held = nil
}

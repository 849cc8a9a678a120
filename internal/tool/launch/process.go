package launch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// Run starts an agent on our own terminal, passes signals on, and gives its exit status as a shell would.
func Run(path string, args []string, env []string) (status int, _ error) {
	agent := exec.Command(path, args...)
	agent.Stdin, agent.Stdout, agent.Stderr, agent.Env = os.Stdin, os.Stdout, os.Stderr, env
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup, which the agent should inherit
			signal.Notify(signals, s)
		}
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // or a notice that nobody reads would end the proxy under the agent
	if err := agent.Start(); err != nil {
		return 0, err
	}
	go func() { // it stays, so that a second Ctrl+C does not cut the last writes short
		for s := range signals {
			// A terminal has sent its keys' signals to the agent too, and two in a row would make it quit.
			if s != os.Interrupt && s != syscall.SIGQUIT || !inForeground() {
				_ = agent.Process.Signal(s) // it may just have ended
			}
		}
	}()
	err := agent.Wait()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		if wait := exit.Sys().(syscall.WaitStatus); wait.Signaled() {
			return 128 + int(wait.Signal()), nil
		}
		return exit.ExitCode(), nil
	}
	return 0, err
}

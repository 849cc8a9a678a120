package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/textutil"
)

// teamGroup is a command that only holds others.
func teamGroup(use, short, example string, commands ...*cobra.Command) *cobra.Command {
	group := teamCommand(use, short, example, takes(0, 0), func(cmd *cobra.Command, _ []string) error { return cmd.Help() })
	group.AddCommand(commands...)
	return group
}

func teamCommand(use, short, example string, args cobra.PositionalArgs, run func(*cobra.Command, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Example: "  " + name + " team " + example, Args: args, RunE: run}
}

func newTeamCommand() *cobra.Command {
	return teamGroup("team", "Share notes and conversations through a team's server", "status",
		newTeamInitCommand(), newTeamServeCommand(), newTeamSpaceCommand(), newTeamKeyCommand(), newTeamLoginCommand(), newTeamShareCommand(), newTeamUnshareCommand(),
		teamCommand("logout", "Forget the key; what is shared stays so", "logout", takes(0, 0), teamLogout),
		teamCommand("status", "Show the login, what is shared, and what waits", "status", takes(0, 0), reading(teamStatus)),
		teamCommand("sync", "Send what waits, now", "sync", takes(0, 0), reading(teamSync)))
}

// say prints a line that may hold a server's text.
func say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), textutil.Printable(fmt.Sprintf(format, args...)))
	return err
}

func readLogin() (team.Login, error) {
	dir, err := config.StateDir()
	if err != nil {
		return team.Login{}, err
	}
	return team.ReadLogin(dir)
}

func teamClient() (*team.Client, error) {
	dir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	return team.Connect(dir)
}

// teamSource gives the team's records of a project, or of all for "".
func teamSource(cmd *cobra.Command, key, directory string) *team.Source {
	dir, _ := config.StateDir() // without which there would be no archive either
	return &team.Source{StateDir: dir, Project: key, Directory: directory, Failed: func(notice string) { cmd.PrintErrln(textutil.Printable(notice)) }}
}

func newTeamLoginCommand() *cobra.Command {
	var server, space string
	var noKeychain bool
	cmd := teamCommand("login", "Check a key from the terminal or standard input, and keep it", "login --server https://memory.example.com", takes(0, 0),
		func(cmd *cobra.Command, _ []string) error {
			login, err := readLogin()
			if server = cmp.Or(server, os.Getenv(team.ServerVariable), login.Server); err != nil || server == "" {
				return cmp.Or(err, errors.New("name the team's server with --server"))
			}
			key, err := readKey(cmd)
			if err != nil {
				return err
			}
			c, err := team.NewClient(server, cmp.Or(space, os.Getenv(team.SpaceVariable)), key)
			if err != nil {
				return err
			}
			if c.Server == login.Server && !login.HasKey() { // as install chose it
				c.Space = cmp.Or(c.Space, login.Space)
			}
			me, err := c.Me(cmd.Context())
			if err == nil {
				err = login.Store(c.In(me.Space), !noKeychain)
			}
			if err != nil {
				return err
			}
			place := login.Path()
			if login.Keychain {
				place = "the keychain"
			}
			return say(cmd, "Logged in as %s. The key is in %s. Nothing is shared until you ask.", describeMember(c, me), place)
		})
	cmd.Flags().StringVar(&server, "server", "", "the server's `URL`")
	cmd.Flags().StringVar(&space, "space", "", "the space's `name`; by default, the key's own")
	cmd.Flags().BoolVar(&noKeychain, "no-keychain", false, "keep the key in a file of mode 0600")
	return cmd
}

// readKey takes no flag, since other users can read a command's arguments. Of several lines it takes the last, which is where
// the commands that make a key print it.
func readKey(cmd *cobra.Command) (key string, _ error) {
	if file, ok := cmd.InOrStdin().(*os.File); ok && isTerminalStream(file) {
		cmd.PrintErr("Key: ")
		defer cmd.PrintErrln()
		typed, err := term.ReadPassword(int(file.Fd()))
		return string(typed), err
	}
	lines := bufio.NewScanner(io.LimitReader(textutil.Reader(cmd.InOrStdin()), 4096))
	for lines.Scan() {
		key = cmp.Or(lines.Text(), key)
	}
	return key, lines.Err()
}

func describeMember(c *team.Client, m team.Member) string {
	return fmt.Sprintf("%s (%s) in the space %s at %s", m.Name, m.Role, m.Space, c.Server)
}

func teamLogout(cmd *cobra.Command, _ []string) error {
	login, err := readLogin()
	if err != nil {
		return err
	} else if !login.HasKey() {
		return say(cmd, "There is no login.")
	}
	if err := login.Remove(); err != nil {
		return err
	}
	return say(cmd, "Logged out of %s.", login.Server)
}

func teamStatus(cmd *cobra.Command, a *archive.Archive, _ []string) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	c, err := teamClient()
	if err != nil {
		err = say(cmd, "Login: %v", err)
	} else if me, meErr := c.Me(ctx); meErr != nil {
		err = say(cmd, "Login: the space %q; %v", c.Space, meErr)
	} else {
		var shares []string
		shares, err = a.Shares(archive.Destination{Server: c.Server, Space: me.Space})
		err = cmp.Or(err, say(cmd, "Login: %s", describeMember(c, me)))
		for _, share := range shares {
			err = cmp.Or(err, say(cmd, "Sharing: %s", share))
		}
	}
	err = cmp.Or(err, a.FillOutbox(cmd.Context()))
	backlogs, listErr := a.Backlogs()
	for _, b := range backlogs {
		err = cmp.Or(err, say(cmd, "Records: %s", team.Describe(b)))
	}
	if len(backlogs) == 0 {
		err = cmp.Or(err, say(cmd, "Records: none shared, and none waiting"))
	}
	return cmp.Or(err, listErr)
}

// chooseTeam is install's step. It writes into the state folder whatever the scope, since no project may name the server.
func chooseTeam(server, space string) (string, error) {
	login, err := readLogin()
	if err == nil {
		err = login.Use(server, space)
	}
	outcome := fmt.Sprintf("%s names %s", login.Path(), login.Server)
	if !login.HasKey() {
		outcome += "\n`" + name + " team login` takes your key"
	}
	return outcome, err
}

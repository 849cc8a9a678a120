package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/team/server"
)

// withStore gives a command the flag that names the database, and a RunE that opens it.
func withStore(cmd *cobra.Command, run func(*server.Store) error) *cobra.Command {
	url := cmd.Flags().String("database", "", "PostgreSQL's `URL`; PGPASSWORD may hold its password")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *url == "" { // which would mean whatever database is on this machine
			return errors.New("name the database with --database")
		}
		store, err := server.Open(cmd.Context(), *url)
		if err != nil {
			return err
		}
		defer store.Close()
		return run(store)
	}
	return cmd
}

func newTeamInitCommand() *cobra.Command {
	cmd := teamCommand("init", "Set up the database, and print an admin's key", "init --database postgres://localhost/memory", takes(0, 0), nil)
	space, admin := cmd.Flags().String("space", "default", "the space's `name`"), cmd.Flags().String("name", "admin", "the admin's `name`")
	return withStore(cmd, func(store *server.Store) error {
		m, err := store.Init(cmd.Context(), *space, *admin)
		return printKey(cmd, m, err)
	})
}

func printKey(cmd *cobra.Command, m team.Member, err error) error {
	if err != nil {
		return err
	}
	return say(cmd, "The key of %s (%s) in the space %s. It is shown only now:\n%s", m.Name, m.Role, m.Space, m.Key)
}

func newTeamServeCommand() *cobra.Command {
	cmd := teamCommand("serve", "Run the server until interrupted", "serve --database postgres://localhost/memory", takes(0, 0), nil)
	var config server.Config
	address := cmd.Flags().String("listen", "127.0.0.1:7411", "the `address` to listen on")
	cmd.Flags().IntVar(&config.Rate, "rate", 100, "requests a second for each key")
	cmd.Flags().StringVar(&config.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this `file`")
	cmd.Flags().StringVar(&config.KeyFile, "tls-key", "", "the `file` with that certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return withStore(cmd, func(store *server.Store) error {
		if config.Rate < 1 {
			return errors.New("--rate must be at least 1")
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return err
		}
		config.Log = zerolog.New(cmd.ErrOrStderr()).With().Timestamp().Logger()
		return store.Serve(ctx, listener, config)
	})
}

// asMember gives a command's RunE, which needs a login.
func asMember(run func(*cobra.Command, *team.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := teamClient()
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

func newTeamSpaceCommand() *cobra.Command {
	return teamGroup("space", "Manage spaces, which share nothing with each other", "space list",
		teamCommand("create NAME", "Make a space, with you as its admin", "space create web", takes(1, 1), asMember(func(cmd *cobra.Command, c *team.Client, args []string) error {
			m, err := c.CreateSpace(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return say(cmd, "Made the space %s. `%s team space use %[1]s` switches to it.", m.Space, name)
		})),
		teamCommand("list", "List your key's spaces", "space list", takes(0, 0), asMember(func(cmd *cobra.Command, c *team.Client, _ []string) error {
			spaces, err := c.Spaces(cmd.Context())
			for _, m := range spaces {
				err = cmp.Or(err, say(cmd, "%-24s %s", m.Space, m.Role))
			}
			return err
		})),
		teamCommand("use NAME", "Search and share in another space", "space use web", takes(1, 1), asMember(useSpace)))
}

func useSpace(cmd *cobra.Command, c *team.Client, args []string) error {
	if os.Getenv(team.KeyVariable)+os.Getenv(team.SpaceVariable) != "" {
		return fmt.Errorf("the variables count here, not the login; set %s", team.SpaceVariable)
	}
	me, err := c.In(args[0]).Me(cmd.Context())
	login, readErr := readLogin()
	if err = cmp.Or(err, readErr); err == nil {
		err = login.Use("", me.Space)
	}
	if err != nil {
		return err
	}
	return say(cmd, "Now %s.", describeMember(c, me))
}

func newTeamKeyCommand() *cobra.Command {
	var m team.Member
	var days uint16
	create := teamCommand("create", "Make a key for this space, and print it once", "key create --name ci --role reader --days 90", takes(0, 0),
		asMember(func(cmd *cobra.Command, c *team.Client, _ []string) error {
			if days > 0 {
				m.Expires = new(time.Now().AddDate(0, 0, int(days)))
			}
			made, err := c.CreateKey(cmd.Context(), m)
			return printKey(cmd, made, err)
		}))
	create.Flags().StringVar(&m.Name, "name", "", "whose it is: the `name` on their records")
	create.Flags().StringVar((*string)(&m.Role), "role", string(team.Writer), "reader, writer or admin")
	create.Flags().Uint16Var(&days, "days", 0, "let it expire after this `number` of days")
	cobra.CheckErr(create.MarkFlagRequired("name"))
	return teamGroup("key", "Manage this space's keys, as its admin", "key list", create,
		teamCommand("list", "List the keys' names", "key list", takes(0, 0), asMember(func(cmd *cobra.Command, c *team.Client, _ []string) error {
			members, err := c.Keys(cmd.Context())
			for _, m := range members {
				expiry := "does not expire"
				if m.Expires != nil {
					expiry = "until " + m.Expires.Local().Format(time.DateTime)
				}
				err = cmp.Or(err, say(cmd, "%-24s %-7s %s", m.Name, m.Role, expiry))
			}
			return err
		})),
		teamCommand("revoke NAME", "End a key at once; its records stay", "key revoke ci", takes(1, 1), asMember(func(cmd *cobra.Command, c *team.Client, args []string) error {
			if _, err := c.RevokeKey(cmd.Context(), args[0]); err != nil {
				return err
			}
			return say(cmd, "Revoked the key of %s.", args[0])
		})))
}

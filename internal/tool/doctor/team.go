package doctor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/tool/setup"
)

// checkTeam says nothing to someone who is in no team. Only a probe asks the server.
func checkTeam(ctx context.Context, c check, stateDir string, probe bool) {
	switch client, err := team.Connect(stateDir); {
	case errors.Is(err, team.ErrNoLogin):
	case err != nil:
		c.warn(err.Error(), "run `"+setup.Name+" team login`, or mend the variables")
	case !probe:
		c.ok(fmt.Sprintf("logged in to %s, space %q", client.Server, client.Space))
	default:
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if me, err := client.Me(ctx); err != nil {
			c.warn(err.Error(), "ask whoever runs the server")
		} else {
			c.ok(fmt.Sprintf("logged in to %s, space %q, as %s (%s)", client.Server, me.Space, me.Name, me.Role))
		}
	}
	for _, b := range archive.BacklogsAt(filepath.Join(stateDir, archive.FileName)) {
		if b.ToSend+b.ToRemove > 0 {
			c.warn(team.Describe(b), "run `"+setup.Name+" team sync`")
		} else {
			c.ok(team.Describe(b))
		}
	}
}

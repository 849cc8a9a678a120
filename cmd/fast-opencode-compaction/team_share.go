package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/team"
)

// sendWait is how long a command that changed something waits for the server. The outbox keeps the rest.
const sendWait = 5 * time.Second

const fewToEmbed = 10 // records that such a command embeds itself

type shareOptions struct {
	project, all, dryRun bool
	author               string
}

func newTeamShareCommand() *cobra.Command {
	var o shareOptions
	cmd := teamCommand("share {SESSION | NOTE | --project}", "Share a conversation as it goes on, a note, or this project's messages from now on",
		"share --dry-run ses_4f2a9c", takes(0, 1), reading(o.share))
	cmd.Flags().BoolVar(&o.project, "project", false, "share what is said in this project from now on")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "print what would go, and send nothing")
	return cmd
}

func newTeamUnshareCommand() *cobra.Command {
	var o shareOptions
	cmd := teamCommand("unshare {SESSION | NOTE | ID | --project | --all}", "Remove from the server, and stop sharing", "unshare ses_4f2a9c", takes(0, 1), reading(o.unshare))
	cmd.Flags().BoolVar(&o.project, "project", false, "this project's conversations and notes")
	cmd.Flags().BoolVar(&o.all, "all", false, "all of yours in this space, from any machine, and all that this one has shared")
	cmd.Flags().StringVar(&o.author, "author", "", "as an admin, remove the ID or --all of the member with this `name`")
	cmd.MarkFlagsMutuallyExclusive("project", "all")
	cmd.MarkFlagsMutuallyExclusive("project", "author")
	return cmd
}

// destination gives the space in which to share, if the key may. A server that is out of reach is no reason to refuse.
func destination(ctx context.Context) (to archive.Destination, _ error) {
	c, err := teamClient()
	if err != nil {
		return to, err
	}
	ctx, cancel := context.WithTimeout(ctx, sendWait/2)
	defer cancel()
	me, err := c.Me(ctx)
	if refusal, ok := errors.AsType[*team.Refusal](err); ok && (refusal.Status == 401 || refusal.Status == 403) {
		return to, err
	} else if err != nil && c.Space == "" {
		return to, fmt.Errorf("%w; to share while it is out of reach, set %s", err, team.SpaceVariable)
	} else if me.Role == team.Reader {
		return to, fmt.Errorf("%s has the role reader, which cannot share", me.Name)
	}
	return archive.Destination{Server: c.Server, Space: cmp.Or(me.Space, c.Space)}, nil
}

// findShared gives the conversation that a user has named, or else the note of the current project.
func findShared(ctx context.Context, a *archive.Archive, named string) (c archive.Conversation, note *notes.Note, _ error) {
	c, found, err := a.Conversation(named)
	if err != nil || found {
		return c, nil, err
	}
	p, err := projectOf(ctx, a, "", project.Follow)
	if err != nil {
		return c, nil, err
	}
	n, err := notes.Book{Archive: a, Project: p.Key}.Find(named)
	if err != nil {
		return c, nil, fmt.Errorf("the archive has no such session, and %w", err)
	}
	return archive.Conversation{Project: p.Key}, &n, nil
}

func (o *shareOptions) share(cmd *cobra.Command, a *archive.Archive, args []string) error {
	ctx := cmd.Context()
	if o.project == (len(args) == 1) {
		return errors.New("name one thing to share: a session id, a note, or --project")
	} else if o.project {
		return o.shareProject(cmd)
	}
	c, note, err := findShared(ctx, a, args[0])
	switch {
	case err != nil:
		return err
	case c.Project == "":
		return errors.New("that conversation is in no project; its host may have deleted it")
	case o.dryRun && note != nil:
		return printOutgoing(cmd, archive.Hit{Record: conversation.NewNote(note.Name, note.Text)})
	case o.dryRun:
		return cmp.Or(a.History(c.Session, 0, func(hit archive.Hit) bool {
			if (hit.Kind == conversation.UserRecord || hit.Kind == conversation.AssistantRecord) && hit.Text != "" {
				err = printOutgoing(cmd, hit)
			}
			return err == nil
		}), err)
	}
	to, err := destination(ctx)
	if err == nil && note != nil {
		err = a.ShareNote(ctx, to, c.Project, note.ID)
	} else if err == nil {
		err = a.Share(ctx, to, archive.Scope{Session: c.Session})
	}
	if err != nil {
		return err
	}
	sendSoon(cmd, a)
	return say(cmd, "Sharing %s with the space %s.", args[0], to.Space)
}

func printOutgoing(cmd *cobra.Command, hit archive.Hit) error {
	r := team.Redacted(hit)
	return say(cmd, "%s %q:\n%s\n", r.Kind, r.Title, r.Text)
}

func (o *shareOptions) shareProject(cmd *cobra.Command) error {
	const what = "the messages of this project's conversations from now on, with secrets removed; no earlier ones, notes, tool output or reasoning"
	if o.dryRun {
		return say(cmd, "Nothing would go now. This would share %s.", what)
	}
	to, err := destination(cmd.Context())
	if err != nil {
		return err
	}
	return archive.Opener(openArchive).With(func(a *archive.Archive) error {
		p, err := projectOf(cmd.Context(), a, "", project.Register)
		if err == nil {
			err = a.Share(cmd.Context(), to, archive.Scope{Project: p.Key})
		}
		if err != nil {
			return err
		}
		return say(cmd, "The space %s gets %s.", to.Space, what)
	})
}

func (o *shareOptions) unshare(cmd *cobra.Command, a *archive.Archive, args []string) (err error) {
	ctx := cmd.Context()
	switch wide := o.project || o.all; {
	case wide == (len(args) == 1), !wide && args[0] == "":
		return errors.New("name one thing to unshare: a session id, a note, a record's id, --project or --all")
	case o.project:
		var p archive.Project
		if p, err = projectOf(ctx, a, "", project.Follow); err == nil {
			err = a.Unshare(ctx, archive.Scope{Project: p.Key})
		}
	case o.all && o.author == "":
		err = a.Unshare(ctx, archive.Scope{})
		fallthrough
	case o.all:
		err = cmp.Or(err, removeFromServer(cmd, team.Removal{Author: o.author, All: true}))
	default:
		err = o.unshareOne(cmd, a, args[0])
	}
	if err != nil {
		return err
	}
	if sendSoon(cmd, a) {
		return say(cmd, "It is not shared now.")
	}
	return nil
}

func (o *shareOptions) unshareOne(cmd *cobra.Command, a *archive.Archive, named string) error {
	c, note, err := findShared(cmd.Context(), a, named)
	unknown := errors.Is(err, notes.ErrUnknown)
	switch id, notID := conversation.ParseRef(named); {
	case notID == nil && (unknown || o.author != ""):
		return removeFromServer(cmd, team.Removal{Author: o.author, ID: &id})
	case o.author != "":
		return notID
	case note != nil:
		return a.UnshareNote(cmd.Context(), c.Project, note.ID)
	case err == nil || unknown && a.HasShared(archive.Scope{Session: named}): // it may have been evicted since
		return a.Unshare(cmd.Context(), archive.Scope{Session: named})
	}
	return err
}

// removeFromServer is for what this machine's outbox may not know of.
func removeFromServer(cmd *cobra.Command, removal team.Removal) error {
	c, err := teamClient()
	if err != nil {
		return err
	}
	count, err := c.Remove(cmd.Context(), removal)
	if err == nil && count.Records == 0 && !removal.All {
		err = fmt.Errorf("the server has no record with the id %s by %s", removal.ID, cmp.Or(removal.Author, "you"))
	}
	return err
}

func teamSync(cmd *cobra.Command, a *archive.Archive, _ []string) error {
	if _, err := teamClient(); err != nil {
		return err
	}
	done, err := search.Outbox(a).Sync(cmd.Context(), time.Minute)
	if err != nil {
		return fmt.Errorf("sent %d and removed %d, and the rest waits: %w", done.Sent, done.Removed, err)
	}
	return say(cmd, "Sent %d, removed %d. Nothing waits.", done.Sent, done.Removed)
}

// sendSoon tries the outbox after a change, and reports whether that emptied it. The change stands either way.
func sendSoon(cmd *cobra.Command, a *archive.Archive) bool {
	ctx, cancel := context.WithTimeout(cmd.Context(), sendWait)
	defer cancel()
	if backlogs, _ := a.Backlogs(); len(backlogs) > 0 {
		if records, _, _ := a.Unembedded(fewToEmbed); records < fewToEmbed {
			_ = search.Embed(ctx, a, nil) // or else the vectors follow later
		}
	}
	_, err := search.Outbox(a).Sync(ctx, sendWait)
	if err != nil {
		cmd.PrintErrf("The team's server does not have this change yet: %v. A running plugin tries again, and so does `%s team sync`.\n", err, name)
	}
	return err == nil
}

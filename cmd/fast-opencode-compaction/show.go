package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

type showOptions struct {
	raw, json bool
	around    uint16
}

func newShowCommand() *cobra.Command {
	var options showOptions
	cmd := &cobra.Command{
		Use:   "show ID|SESSION",
		Short: "Print an original whole, a summary's two halves, or a conversation",
		Long: `Print what an id from a marker, a summary or a search stands for, from any project.
For a session's id, print its messages, with one line for each call.

A pipe or a file gets the stored bytes. On a terminal, control characters are spelt out.`,
		Example: "  " + name + " show 3k9f0c2m7q\n  " + name + " show --around 3 3k9f0c2m7q\n  " + name + " show --raw 3k9f0c2m7q >output.txt",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(search.IDs(strings.Join(args, " "))) == 1 { // a marker that was pasted without quotes
				return nil
			}
			return takes(1, 1)(cmd, args)
		},
		RunE: reading(options.run),
	}
	cmd.Flags().BoolVar(&options.raw, "raw", false, "print the text or result alone, with no heading or input")
	cmd.Flags().BoolVar(&options.json, "json", false, "print every field, attachments included")
	cmd.Flags().Uint16Var(&options.around, "around", 0, "print this `number` of messages on each side too")
	cmd.MarkFlagsMutuallyExclusive("raw", "json")
	return cmd
}

// shownRecord is a record as --json prints it.
type shownRecord struct {
	conversation.Record
	Session string `json:"session"`
	Project string `json:"project"`
	Author  string `json:"author,omitempty"`
}

func shown(hit archive.Hit) shownRecord {
	return shownRecord{hit.Record, hit.Session, hit.Project, hit.Author}
}

func (o *showOptions) run(cmd *cobra.Command, a *archive.Archive, args []string) error {
	out, wanted := cmd.OutOrStdout(), strings.Join(args, " ")
	if _, isSession, err := a.Conversation(wanted); err != nil {
		return err
	} else if isSession {
		var hits []archive.Hit
		err := a.History(wanted, 0, func(hit archive.Hit) bool {
			if !o.json && !slices.Contains(archive.SpeechKinds, hit.Kind) {
				hit.Text, hit.Files = "", nil
			}
			hits = append(hits, hit)
			return true
		})
		if err != nil {
			return err
		}
		return o.printList(out, hits, 0)
	}
	refs := search.IDs(wanted)
	if len(refs) == 0 {
		_, err := conversation.ParseRef(wanted)
		return fmt.Errorf("%w; nor is it a session in the archive", err)
	}
	hit, ok, err := a.Get(archive.Scope{}, refs[0])
	switch {
	case err != nil:
		return err
	case ok && cmd.Flags().Changed("around"):
		hits, err := a.Around(hit, int(o.around))
		if err != nil {
			return err
		}
		return o.printList(out, hits, hit.Ref)
	case ok:
		return o.print(out, recordText(hit), hit.Text, shown(hit))
	}
	summary, err := memory.Zoom(a, archive.Scope{}, refs[0])
	if errors.Is(err, archive.ErrAbsent) {
		if hit, all := teamSource(cmd, "", "").Get(cmd.Context(), a, refs[0], int(o.around)); all != nil && cmd.Flags().Changed("around") {
			return o.printList(out, all, hit.Ref)
		} else if all != nil {
			return o.print(out, recordText(hit), hit.Text, shown(hit))
		}
		return fmt.Errorf("nothing in the archive has the id %s", refs[0])
	} else if err != nil {
		return err
	}
	return o.print(out, recall.Halves(summary), summary.Text, summary)
}

// printList prints messages and the record with the id whole, and any other record as its heading.
func (o *showOptions) printList(out io.Writer, hits []archive.Hit, whole conversation.Ref) error {
	var text, raw strings.Builder
	records := make([]shownRecord, len(hits))
	for i, hit := range hits {
		records[i] = shown(hit)
		if hit.Ref == whole || slices.Contains(archive.SpeechKinds, hit.Kind) {
			text.WriteString(recordText(hit) + "\n\n")
			raw.WriteString(hit.Text + "\n\n")
		} else {
			text.WriteString(recall.Heading(hit.Record) + "\n\n")
		}
	}
	return o.print(out, strings.TrimSuffix(text.String(), "\n"), strings.TrimSuffix(raw.String(), "\n"), records)
}

func recordText(hit archive.Hit) string {
	record := hit.Record
	heading := recall.Heading(record)
	if hit.Author != "" {
		heading += ", shared by " + hit.Author
	}
	for _, file := range record.Files {
		heading += "; attached " + textutil.Line(file.Mime+" "+file.Name, 80) + " (see --json)"
	}
	return heading + "\n" + recall.Body(record)
}

func (o *showOptions) print(out io.Writer, text, raw string, fields any) error {
	if o.json {
		return printStoredJSON(out, fields)
	}
	if o.raw {
		text = raw
	}
	if isTerminalStream(out) {
		text = strings.TrimSuffix(textutil.Printable(text), "\n") + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}

package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/textutil"
)

type showOptions struct{ raw, json bool }

func newShowCommand() *cobra.Command {
	var options showOptions
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print an original whole, or a summary's two halves",
		Long: `Print what an id from a marker, a summary or a search stands for, from any project.

A pipe or a file gets the stored bytes. On a terminal, control characters are spelt out.`,
		Example: "  " + name + " show 3k9f0c2m7q\n  " + name + " show --raw 3k9f0c2m7q >output.txt",
		Args:    takes(1, 1),
		RunE:    reading(options.run),
	}
	cmd.Flags().BoolVar(&options.raw, "raw", false, "print the text or result alone, with no heading or input")
	cmd.Flags().BoolVar(&options.json, "json", false, "print every field, attachments included")
	cmd.MarkFlagsMutuallyExclusive("raw", "json")
	return cmd
}

func (o *showOptions) run(cmd *cobra.Command, a *archive.Archive, args []string) error {
	ref, err := conversation.ParseRef(strings.TrimPrefix(args[0], "id="))
	if err != nil {
		return err
	}
	hit, ok, err := a.Get(archive.Scope{}, ref)
	if err != nil {
		return err
	}
	if ok {
		return o.print(cmd.OutOrStdout(), recordText(hit.Record), hit.Text, struct {
			conversation.Record
			Session string `json:"session"`
			Project string `json:"project"`
		}{hit.Record, hit.Session, hit.Project})
	}
	summary, err := memory.Zoom(a, archive.Scope{}, ref)
	if errors.Is(err, archive.ErrAbsent) {
		return fmt.Errorf("nothing in the archive has the id %s", ref)
	} else if err != nil {
		return err
	}
	return o.print(cmd.OutOrStdout(), recall.Halves(summary), summary.Text, summary)
}

func recordText(record conversation.Record) string {
	heading := recall.Heading(record)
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

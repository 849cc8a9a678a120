package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"fast-opencode-compaction/internal/textutil"
)

// isTerminalStream reports whether a command's input or output is a terminal.
func isTerminalStream(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printStoredJSON prints a value that holds stored text. JSON's own escaping lets the controls above U+001F through.
func printStoredJSON(out io.Writer, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(out, textutil.Printable(string(data)))
	}
	return err
}

// importProgress says nothing for the first second. Then it keeps one line of a terminal fresh, or writes a line now and then.
type importProgress struct {
	out      io.Writer
	terminal bool
	next     time.Time
	width    int // of the line on the terminal
}

func newProgress(out io.Writer) *importProgress {
	return &importProgress{out: out, terminal: isTerminalStream(out), next: time.Now().Add(time.Second)}
}

func (p *importProgress) counter(doing string) func(done, total int) {
	return func(done, total int) { p.show(fmt.Sprintf("%s: %d of %d", doing, done, total)) }
}

func (p *importProgress) indexing(left int) {
	p.show("Indexing: " + humanize.Comma(int64(left)) + " records to go")
}

func (p *importProgress) show(line string) {
	switch now := time.Now(); {
	case now.Before(p.next):
	case p.terminal:
		fmt.Fprintf(p.out, "\r%-*s", p.width, line)
		p.width, p.next = len(line), now.Add(100*time.Millisecond)
	default:
		fmt.Fprintln(p.out, line)
		p.next = now.Add(5 * time.Second)
	}
}

func (p *importProgress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.width, "")
		p.width = 0
	}
}

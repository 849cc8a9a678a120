package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"fast-opencode-compaction/internal/textutil"

	"golang.org/x/term"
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

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"fast-opencode-compaction/internal/conversation"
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
		_, err = fmt.Fprintln(out, conversation.Printable(string(data)))
	}
	return err
}

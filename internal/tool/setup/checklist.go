package setup

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Step is one thing that install or init can do.
type Step struct {
	Name  string // as in its --skip flag
	Title string
	Skip  bool
	Run   func() (string, error)
}

// Choose lets the user switch steps on and off. It reads whole lines, so it needs nothing of the terminal.
func Choose(in io.Reader, out io.Writer, steps []Step) error {
	answers := bufio.NewScanner(in)
	for {
		for i, step := range steps {
			box := "[x]"
			if step.Skip {
				box = "[ ]"
			}
			fmt.Fprintf(out, "  %d %s %s\n", i+1, box, step.Title)
		}
		fmt.Fprint(out, "\nType numbers to switch steps, Enter to start, or q to quit: ")
		answered := answers.Scan()
		fmt.Fprintln(out)
		words := strings.Fields(strings.ReplaceAll(answers.Text(), ",", " "))
		if answered && len(words) == 0 {
			return nil
		} else if !answered || strings.EqualFold(words[0], "q") {
			return errors.New("stopped; nothing was changed")
		}
		for _, word := range words {
			if n, err := strconv.Atoi(word); err == nil && n >= 1 && n <= len(steps) {
				steps[n-1].Skip = !steps[n-1].Skip
			} else {
				fmt.Fprintf(out, "There is no step %q.\n", word)
			}
		}
	}
}

// Run carries out the steps that are not skipped. One that fails does not stop the others.
func Run(out io.Writer, steps []Step) error {
	var failed []string
	for _, step := range steps {
		if step.Skip {
			continue
		}
		message, err := step.Run()
		if err != nil {
			failed, message = append(failed, step.Name), "failed: "+err.Error()
		}
		for line := range strings.Lines(message) {
			fmt.Fprintf(out, "%-11s %s\n", step.Name, strings.TrimSuffix(line, "\n"))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("not done: %s; fix the cause and run the command again", strings.Join(failed, ", "))
	}
	return nil
}

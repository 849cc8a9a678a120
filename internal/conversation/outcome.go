package conversation

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/textutil"
)

// Hosts put lines of their own around a tool's output, within this many bytes of either end.
const frameBytes = 400

var (
	headers = []string{
		"Chunk ID: ", "Wall time", "Process exited with code ", "Exit code", "Original token count: ", "Total output lines: ", "Script completed",
		"Warning: truncated output", "Output:", "<path>", "<type>", "Here's the result of running `cat -n`",
	}
	trailers = []string{
		"</content>", "</file>", "(End of file", "Exited with code ", "Command exited with code ", "<exited with exit code ", "Shell cwd was reset",
		"[The command completed", "[Current working directory", "[Python interpreter", "[Command finished",
	}
	trailingTags = []string{"system-reminder", "usage", "bash_metadata"}

	exitCode = regexp.MustCompile(`(?im)(?:^\W?(?:(?:process|command|the command) )?(?:exit|exited with(?: exit)?|(?:completed|finished) with exit) code:? |"exit_code":)(\d+)`)
	// What compilers, linters and test runners print about a failure.
	failure = regexp.MustCompile(`^\W{0,8}(?:FAIL(?:ED|URE)?\b|ERROR\b|not ok\b|panic:|fatal:|npm (?:ERR!|error)|[Ee]rror(?:\[\w+\])?:|\w*(?:Error|Exception): )` +
		`|^\s*(?:[✖✗✘×●]|E {3}\s*|\(fail\)) ?\S|\.\.\. (?:FAILED|FAIL|ERROR)\b|\b[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)\b|^\S+[:(]\d+\S*:? (?:- )?(?:fatal )?error\b|\bpanicked at\b`)
	failureWords = []string{"FAIL", "ERR", "rror", "not ok", "panic", "fatal:", "Exception:", "fail", "E   ", "✖", "✗", "✘", "×", "●"}
)

// Body gives the part of a result that the tool wrote, without the host's headers and reminders.
func Body(output string) Span {
	start, end := 0, len(strings.TrimRight(output, " \r\n"))
	for start < min(end, frameBytes) {
		line, _, _ := strings.Cut(output[start:end], "\n")
		if line != "" && !hasAnyPrefix(line, headers) {
			break
		}
		start = min(end, start+len(line)+1)
	}
	for was := -1; was != end; end = start + len(strings.TrimRight(output[start:end], " \r\n")) {
		was = end
		body := output[start:end]
		if last := strings.LastIndexByte(body, '\n') + 1; hasAnyPrefix(body[last:], trailers) {
			end = start + last
		}
		for _, tag := range trailingTags {
			if strings.HasSuffix(body, "</"+tag+">") && strings.Contains(body, "<"+tag+">") {
				end = start + strings.LastIndex(body, "<"+tag+">")
			}
		}
	}
	return Span{start, end}
}

func hasAnyPrefix(line string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
}

// ExitCode gives the status that a host has written at either end of a command's output, or -1.
func ExitCode(output string) int {
	for _, frame := range []string{textutil.Head(output, frameBytes/2), textutil.Tail(output, frameBytes/2)} {
		if strings.Contains(frame, "code") {
			if match := exitCode.FindStringSubmatch(frame); match != nil {
				code, _ := strconv.Atoi(match[1])
				return code
			}
		}
	}
	return -1
}

// Unsuccessful reports a result that the host flagged as an error, or a command that ended with a non-zero status.
func Unsuccessful(failed bool, output string) bool { return failed || ExitCode(output) > 0 }

// Failures gives the lines of a command's output that report a failure. A pipe often hides the exit code, but not these.
func (c *Call) Failures() (lines []Line) {
	if c.Kind != ShellTool && !c.Failed || quotesText(c.Subject) && !Unsuccessful(c.Failed, c.Output) {
		return nil
	}
	Lines(c.Output, Body(c.Output), func(line Line) {
		text := textutil.Head(line.Text, 200)
		if slices.ContainsFunc(failureWords, func(word string) bool { return strings.Contains(text, word) }) && failure.MatchString(Plain(text)) {
			lines = append(lines, line)
		}
	})
	return lines
}

var (
	quoting  = regexp.MustCompile(`(?:^|[;&|(]\s*)(?:git (?:-\S+ )*(?:diff|show|log|grep|blame)|gh (?:api|(?:pr|issue) (?:view|diff|list)))\b|(?:^|[;&]\s*)(?:cat|sed|nl|rg|grep) `)
	checking = regexp.MustCompile(`\b(?:test|pytest|vitest|jest|check|lint|build|make|vet|clippy|tsc)(?:\s|:|$)`)
	colour   = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
)

// quotesText reports a command that prints code or prose, in which talk of errors says nothing about how the command went.
func quotesText(command string) bool {
	return quoting.MatchString(command) && !checking.MatchString(command)
}

// Plain removes a terminal's colours.
func Plain(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return colour.ReplaceAllString(text, "")
}

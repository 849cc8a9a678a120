package conversation

import (
	"path"
	"regexp"
	"strings"

	"fast-opencode-compaction/internal/textutil"

	"github.com/tidwall/gjson"
)

// ToolKind is what a tool does. Every agent spells its tools differently.
type ToolKind uint8

// The built-in judge's weights depend on these values, so new kinds go last.
const (
	OtherTool ToolKind = iota
	PlanTool
	WebTool
	AgentTool
	ShellTool
	ListTool
	SearchTool
	ReadTool
	EditTool
	WriteTool
	RecallTool
)

var toolKinds = map[string]ToolKind{
	"read": ReadTool, "view": ReadTool, "readfile": ReadTool, "notebookread": ReadTool,
	"edit": EditTool, "multiedit": EditTool, "patch": EditTool, "applypatch": EditTool,
	"strreplace": EditTool, "insert": EditTool, "editfile": EditTool, "notebookedit": EditTool,
	"write": WriteTool, "create": WriteTool, "writefile": WriteTool,
	"shell": ShellTool, "bash": ShellTool, "executebash": ShellTool, "execute": ShellTool, "powershell": ShellTool,
	"grep": SearchTool, "search": SearchTool, "codesearch": SearchTool, "lsp": SearchTool,
	"glob": ListTool, "ls": ListTool, "list": ListTool, "find": ListTool,
	"webfetch": WebTool, "websearch": WebTool, "fetch": WebTool,
	"subagent": AgentTool, "task": AgentTool, "agent": AgentTool,
	"todowrite": PlanTool, "todoread": PlanTool, "taskcreate": PlanTool, "taskupdate": PlanTool, "tasklist": PlanTool,
	"recall": RecallTool,
}

var (
	patchedFile = regexp.MustCompile(`(?m)^(?:\*\*\* (?:Update|Add|Delete) File: |\+\+\+ b/)(.+?)\r?$`)
	exitStatus  = regexp.MustCompile(`(?i)exit(?:ed with)? code:? [1-9]\d*\W*$`)
)

// Action is what a call did, in terms that hold for every agent.
type Action struct {
	Kind    ToolKind
	Paths   []string // the files that it names, cleaned but otherwise as the model wrote them
	Subject string   // the command, pattern, path or address that tells it from other calls
}

// ActionOf reads a call's tool name and JSON input.
func ActionOf(tool, input string) Action {
	var action Action
	var command, pattern, first string
	gjson.Parse(input).ForEach(func(key, value gjson.Result) bool {
		if value.Type != gjson.String {
			return true
		}
		switch plainName(key.Str) {
		case "path", "filepath", "notebookpath":
			action.Paths = append(action.Paths, cleanPath(value.Str))
		case "patch", "patchtext", "diff":
			for _, match := range patchedFile.FindAllStringSubmatch(value.Str, -1) {
				action.Paths = append(action.Paths, cleanPath(match[1]))
			}
		case "command":
			command = value.Str
		case "pattern", "query", "url":
			pattern = value.Str
		default:
			if first == "" {
				first = value.Str
			}
		}
		return true
	})
	if tool = plainName(tool); strings.HasPrefix(tool, "strreplace") && command != "" {
		tool, command = plainName(command), "" // one editor tool, whose command says what it does
	}
	action.Kind = toolKinds[tool]
	action.Subject = strings.TrimSpace(command + pattern + " " + strings.Join(action.Paths, " "))
	if action.Subject == "" {
		action.Subject = first
	}
	return action
}

// Unsuccessful reports a result that the host flagged as an error, or a command that ended with a non-zero status.
func Unsuccessful(failed bool, output string) bool {
	tail := textutil.Tail(output, 40)
	return failed || strings.Contains(tail, " code") && exitStatus.MatchString(tail)
}

func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func cleanPath(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

package conversation

import (
	"cmp"
	"path"
	"regexp"
	"strings"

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
	QuestionTool // asks the user
)

var toolKinds = map[string]ToolKind{
	"read": ReadTool, "view": ReadTool, "readfile": ReadTool, "notebookread": ReadTool,
	"edit": EditTool, "multiedit": EditTool, "patch": EditTool, "applypatch": EditTool,
	"strreplace": EditTool, "replace": EditTool, "insert": EditTool, "editfile": EditTool, "notebookedit": EditTool,
	"write": WriteTool, "create": WriteTool, "writefile": WriteTool,
	"shell": ShellTool, "bash": ShellTool, "executebash": ShellTool, "execute": ShellTool, "powershell": ShellTool,
	"exec": ShellTool, "execcommand": ShellTool, "shellcommand": ShellTool, "runshellcommand": ShellTool, "writestdin": ShellTool, "wait": ShellTool,
	"grep": SearchTool, "search": SearchTool, "codesearch": SearchTool, "lsp": SearchTool, "grepsearch": SearchTool, "searchfilecontent": SearchTool,
	"glob": ListTool, "ls": ListTool, "list": ListTool, "find": ListTool, "listdirectory": ListTool,
	"webfetch": WebTool, "websearch": WebTool, "fetch": WebTool, "googlewebsearch": WebTool,
	"subagent": AgentTool, "task": AgentTool, "agent": AgentTool, "taskoutput": AgentTool, "waitagent": AgentTool,
	"todowrite": PlanTool, "todoread": PlanTool, "todo": PlanTool, "writetodos": PlanTool, "updateplan": PlanTool, "exitplanmode": PlanTool,
	"taskcreate": PlanTool, "taskupdate": PlanTool, "tasklist": PlanTool,
	"question": QuestionTool, "askuser": QuestionTool, "askuserquestion": QuestionTool, "requestuserinput": QuestionTool,
	"recall": RecallTool,
}

var scriptedTool = regexp.MustCompile(`\btools\.(\w+)\(`)

// Action is what a call did, in terms that hold for every agent. A command that only reads a file is a read, and so on.
type Action struct {
	Kind    ToolKind
	Paths   []string // the files that it names, cleaned but otherwise as the model wrote them
	Subject string   // the command, pattern, path or address that tells it from other calls
	Script  string   // what a shell ran, whole
}

// ActionOf reads a call's tool name and JSON input.
func ActionOf(tool, input string) Action {
	var action Action
	var command, code, pattern, first string
	gjson.Parse(input).ForEach(func(key, value gjson.Result) bool {
		name := plainName(key.Str)
		if words := value.Array(); name == "command" && value.IsArray() && len(words) > 0 {
			value = words[len(words)-1] // the script of ["bash", "-lc", script]
		}
		if value.Type != gjson.String {
			return true
		}
		switch name {
		case "path", "filepath", "absolutepath", "notebookpath":
			action.Paths = append(action.Paths, cleanPath(value.Str))
		case "patch", "patchtext", "diff", "input":
			action.Paths = append(action.Paths, patchedFiles(value.Str)...)
		case "command", "cmd":
			command = value.Str
		case "code":
			code = value.Str
		case "pattern", "query", "url":
			pattern = value.Str
		case "description":
			first = value.Str
		default:
			first = cmp.Or(first, value.Str)
		}
		return true
	})
	if strings.HasSuffix(tool, "__recall") { // as an MCP client names it
		tool = "recall"
	}
	if tool = plainName(tool); strings.HasPrefix(tool, "strreplace") && command != "" {
		tool, command = plainName(command), "" // one editor tool, whose command says what it does
	}
	if action.Kind = toolKinds[tool]; action.Kind == ShellTool {
		if action.Paths = append(action.Paths, patchedFiles(strings.ReplaceAll(code, `\n`, "\n"))...); len(action.Paths) > 0 && command == "" {
			action.Kind = EditTool
		} else if script := cmp.Or(command, commandsIn(code)); script != "" {
			return scriptAction(script)
		} else if called := scriptedTool.FindStringSubmatch(code); called != nil {
			return Action{Kind: ActionOf(called[1], "").Kind, Subject: called[1]}
		}
	}
	action.Subject = cmp.Or(strings.TrimSpace(command+pattern+" "+strings.Join(action.Paths, " ")), code, first)
	return action
}

// patchedFiles lists the files of a unified diff, or of a patch in apply_patch's form.
func patchedFiles(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		if name, found := PatchedFile(line); found {
			paths = append(paths, name)
		}
	}
	return paths
}

// commandsIn finds the shell commands in JavaScript that calls a host's tools, as in exec_command({cmd: "ls"}).
func commandsIn(code string) string {
	var commands []string
	for _, key := range []string{"cmd", "command"} {
		for _, rest := range strings.Split(code, key)[1:] {
			value, isKey := strings.CutPrefix(strings.TrimPrefix(rest, `"`), ":")
			if value = strings.TrimSpace(value); !isKey || value == "" {
				continue
			}
			if quote := value[:1]; quote == `"` {
				commands = append(commands, gjson.Parse(value).Str)
			} else if literal, _, closed := strings.Cut(value[1:], quote); closed && (quote == "'" || quote == "`") {
				commands = append(commands, literal)
			}
		}
	}
	return strings.Join(commands, "; ")
}

func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func cleanPath(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

// Changes reports whether the call edits or writes files.
func (a Action) Changes() bool { return a.Kind == EditTool || a.Kind == WriteTool }

// PatchedFile reads the line with which a diff or a patch turns to a file.
func PatchedFile(line string) (string, bool) {
	for _, heading := range [...]string{"*** Update File: ", "*** Add File: ", "*** Delete File: ", "+++ b/"} {
		if name, found := strings.CutPrefix(line, heading); found {
			return cleanPath(strings.TrimSpace(name)), true
		}
	}
	return "", false
}

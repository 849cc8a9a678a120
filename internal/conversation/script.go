package conversation

import (
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxScriptBytes spares the parser a pasted program, which is a command like any other.
const maxScriptBytes = 32 << 10

// programKinds has the programs that stand in for a host's tools. OtherTool marks those that only shape or frame output.
var programKinds = map[string]ToolKind{
	"cat": ReadTool, "sed": ReadTool, "head": ReadTool, "tail": ReadTool, "nl": ReadTool, "bat": ReadTool, "get-content": ReadTool,
	"rg": SearchTool, "grep": SearchTool, "ag": SearchTool, "select-string": SearchTool,
	"ls": ListTool, "find": ListTool, "fd": ListTool, "tree": ListTool, "get-childitem": ListTool,
	"apply_patch": EditTool,
	"cd":          OtherTool, "pwd": OtherTool, "echo": OtherTool, "printf": OtherTool, "true": OtherTool, "wc": OtherTool,
	"sort": OtherTool, "uniq": OtherTool, "cut": OtherTool, "tr": OtherTool, "select-object": OtherTool,
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// scriptAction reads a shell script. It is a command unless all that it does is what other tools do.
func scriptAction(script string) Action {
	action := Action{Kind: ShellTool, Subject: strings.TrimSpace(script), Script: script}
	if len(script) > maxScriptBytes {
		return action
	}
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	file, err := parser.Parse(strings.NewReader(script), "")
	if err != nil { // PowerShell, perhaps
		return action
	}
	kind, runs, skipped := OtherTool, false, false
	syntax.Walk(file, func(node syntax.Node) bool {
		statement, _ := node.(*syntax.Stmt)
		if statement == nil {
			return true
		}
		call, _ := statement.Cmd.(*syntax.CallExpr)
		if call == nil || len(call.Args) == 0 {
			return true
		}
		words := make([]string, len(call.Args))
		for i, word := range call.Args {
			words[i] = wordOf(script, word)
		}
		if !skipped && words[0] != "cd" { // a label has no room for the way to the folder
			if skipped = true; strings.HasPrefix(action.Subject, "cd ") && !strings.ContainsAny(script[:statement.Pos().Offset()], "({") {
				action.Subject = strings.TrimSpace(script[statement.Pos().Offset():])
			}
		}
		its, paths := programAction(words)
		for _, redirect := range statement.Redirs {
			if target := wordOf(script, redirect.Word); (redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut) && its != ShellTool && isPath(target) {
				its, paths = WriteTool, []string{cleanPath(target)}
			} else if its == EditTool && redirect.Hdoc != nil {
				paths = patchedFiles(wordOf(script, redirect.Hdoc))
			}
		}
		if changes := func(k ToolKind) bool { return k == EditTool || k == WriteTool }; changes(its) && !changes(kind) {
			action.Paths = paths
		} else if changes(its) == changes(kind) {
			action.Paths = append(action.Paths, paths...)
		}
		kind, runs = max(kind, its), runs || its == ShellTool
		return false
	})
	if !runs && kind != OtherTool {
		action.Kind = kind
	}
	return action
}

// programAction gives the kind of one command, and the files that it reads or changes.
func programAction(words []string) (kind ToolKind, paths []string) {
	program, arguments := strings.ToLower(path.Base(words[0])), words[1:]
	kind, known := programKinds[program]
	switch {
	case !known, program == "find" && slices.ContainsFunc(arguments, func(word string) bool { return word == "-delete" || word == "-exec" }):
		return ShellTool, nil
	case program == "sed" && slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "-i") }):
		kind = EditTool
	case kind != ReadTool:
		return kind, nil
	}
	scripted := program == "sed"
	for _, word := range arguments {
		if scripted && word != "" && word[0] != '-' {
			scripted = false
		} else if isPath(word) {
			paths = append(paths, cleanPath(word))
		}
	}
	if len(paths) == 0 { // it filters a pipe
		return OtherTool, nil
	}
	return kind, paths
}

func isPath(word string) bool {
	return strings.ContainsFunc(word, unicode.IsLetter) && word[0] != '-' && !strings.HasPrefix(word, "/dev/") && !strings.ContainsAny(word, "$*\n")
}

func wordOf(script string, word *syntax.Word) string {
	return strings.Trim(script[word.Pos().Offset():min(len(script), int(word.End().Offset()))], `"'`)
}

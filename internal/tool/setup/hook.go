package setup

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/project"
)

// A hook is not in the project's record, since each clone has its own. These lines say what to delete with the block.
const (
	shebang       = "#!/bin/sh\n"
	createdHook   = "# " + Name + " created this file.\n"
	createdFolder = "# " + Name + " created this file and its folder.\n"

	withoutHook = "; once commits have been imported, each new conversation catches up"
)

// hookPaths gives the repository's own git folder and the post-commit hook that git runs.
func hookPaths(root string) (gitDir, hook string, found bool) {
	if !exists(filepath.Join(root, ".git")) {
		return "", "", false
	}
	output, err := exec.Command("git", "-C", root, "rev-parse", "--git-common-dir", "--git-path", "hooks").Output()
	paths := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	if err != nil || len(paths) != 2 {
		return "", "", false
	}
	return resolved(absolute(paths[0], root)), resolved(filepath.Join(absolute(paths[1], root), "post-commit")), true
}

// Hook makes each commit start an import in the background.
func (in *Installer) Hook() (string, error) {
	root := resolved(in.project.root)
	gitDir, hook, found := hookPaths(root)
	if !found {
		return "skipped: git finds no repository here", nil
	}
	name := hook
	if project.Within(root, hook) {
		name, _ = filepath.Rel(root, hook)
	}
	program, note := shellQuote(filepath.ToSlash(in.stableBinaryPath())), ""
	switch {
	case project.Within(gitDir, hook):
	case project.Within(root, hook):
		program, note = Name, "; that file may be committed, so it holds no path and works where "+Name+" is on PATH"
	default:
		return "left " + name + " alone: it is outside this repository, and others may use it" + withoutHook, nil
	}

	text, err := readText(hook)
	if err != nil {
		return "", err
	}
	before := text
	if info, err := os.Stat(hook); err != nil {
		text = shebang + createdHook
		if !exists(filepath.Dir(hook)) {
			text = shebang + createdFolder
		}
	} else if info.Mode()&0o100 == 0 && runtime.GOOS != "windows" {
		return "left " + name + " alone: it is not executable, so git does not run it" + withoutHook, nil
	} else if !isShellScript(text) {
		return "left " + name + " alone: it is not a shell script (it could run `" + Name + " import git` itself)" + withoutHook, nil
	}

	// The subshell keeps the hook's own variables, status and `wait` as they were. Git's variables describe this commit only.
	body := fmt.Sprintf("(unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE; %s import git &) </dev/null >/dev/null 2>&1 || :\n", program)
	text, err = shellMarkers.put(text, body, "\n", func(block string) string { return afterShebang(text, block) })
	if err != nil {
		return outcome(name, false, fmt.Errorf("%s: %w", name, err))
	}
	if text == before {
		return outcome(name, false, nil)
	}
	return outcome(name+note, true, writeText(hook, text, 0o777))
}

// afterShebang puts the block first, where no `exit` or `exec` can skip it.
func afterShebang(script, block string) string {
	if !strings.HasPrefix(script, "#!") {
		return block + "\n" + script
	}
	first, rest, ended := strings.Cut(script, "\n")
	if !ended {
		return first + "\n" + block
	}
	return first + "\n" + block + "\n" + rest
}

func isShellScript(script string) bool {
	first, _, _ := strings.Cut(script, "\n")
	command, named := strings.CutPrefix(first, "#!")
	if !named { // git gives it to sh
		return !strings.Contains(script, "\x00") && !strings.HasPrefix(script, bom)
	}
	for _, word := range strings.Fields(command) {
		if program := path.Base(word); program != "env" && !strings.HasPrefix(word, "-") {
			return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "zsh"}, program)
		}
	}
	return false
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// removeHook reports whether the file had our block.
func removeHook(hook string, dryRun bool) (bool, error) {
	text, err := readText(hook)
	if err != nil {
		return false, err
	}
	present, err := shellMarkers.find(text)
	if present == nil || dryRun {
		return present != nil, err
	}
	before, after := present.around(text, "\n")
	text = before + after
	if text != shebang+createdHook && text != shebang+createdFolder {
		return true, writeText(hook, strings.NewReplacer(createdHook, "", createdFolder, "").Replace(text), 0o777)
	}
	err = os.Remove(hook)
	if text == shebang+createdFolder {
		removeEmptyFolder(filepath.Dir(hook))
	}
	return true, err
}

package pi

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"fast-opencode-compaction/internal/config"
)

const optionsName = "fast-opencode-compaction"

// AgentDir gives the folder of Pi's settings and sessions, or "" for a user who has no home folder.
func AgentDir() string {
	dir := cmp.Or(os.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent")
	if dir != "~" && !strings.HasPrefix(filepath.ToSlash(dir), "~/") {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, dir[1:])
}

// OptionFiles lists where the options can be, the user's files before the project's. Pi gives extensions no options itself.
func OptionFiles(directory string, trusted bool) (files []config.File) {
	add := func(dir, distrust string) {
		for _, extension := range []string{".json", ".jsonc"} {
			files = append(files, config.File{Path: filepath.Join(dir, optionsName+extension), Distrust: distrust})
		}
	}
	if dir := AgentDir(); dir != "" {
		add(dir, "")
	}
	// Pi calls a project trusted, without asking, when it has none of Pi's own files. Its settings make Pi ask.
	project := filepath.Join(directory, ".pi")
	if _, err := os.Stat(filepath.Join(project, "settings.json")); trusted && err == nil {
		add(project, "")
	} else {
		add(project, "the project has a .pi/settings.json and you tell Pi to trust it")
	}
	return files
}

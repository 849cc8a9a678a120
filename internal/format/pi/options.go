package pi

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/jsonc"
)

const optionsName = "fast-opencode-compaction"

// AgentDir gives the folder of Pi's settings and sessions, or "" for a user who has no home folder.
func AgentDir() string { return expandHome(cmp.Or(os.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent")) }

func expandHome(dir string) string {
	if dir != "~" && !strings.HasPrefix(filepath.ToSlash(dir), "~/") {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, dir[1:])
}

// SessionDirs lists the folders in which Pi may keep sessions when it starts in one of directories, or anywhere else.
func SessionDirs(directories []string) []string {
	setting := func(dir string) string {
		text, _ := os.ReadFile(filepath.Join(dir, "settings.json"))
		text, _ = jsonc.Object(text)
		return expandHome(gjson.GetBytes(text, "sessionDir").Str)
	}
	named := []string{expandHome(os.Getenv("PI_CODING_AGENT_SESSION_DIR")), setting(AgentDir())}
	dirs := append([]string{filepath.Join(AgentDir(), "sessions")}, named...)
	for _, directory := range directories {
		for _, dir := range append(named, setting(filepath.Join(directory, ".pi"))) {
			if dir != "" && !filepath.IsAbs(dir) {
				dir = filepath.Join(directory, dir)
			}
			dirs = append(dirs, dir)
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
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

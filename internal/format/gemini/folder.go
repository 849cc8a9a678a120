package gemini

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"fast-opencode-compaction/internal/format/transcript"
)

// A session is at .gemini/tmp/PROJECT/chats/session-TIME-ID.jsonl, and a subagent's at chats/PARENT/ID.jsonl.
const (
	chatsFolder = "chats"
	filePrefix  = "session-"
)

// Folders lists the folders that hold the user's sessions.
func Folders() (folders []string) {
	home := transcript.Home("GEMINI_CLI_HOME", "")
	for _, dir := range []string{".gemini", filepath.Join(".cache", ".gemini")} { // the second is for macOS's sandbox
		projects, _ := os.ReadDir(filepath.Join(home, dir, "tmp"))
		for _, project := range projects {
			if home != "" && !project.Type().IsRegular() {
				folders = append(folders, filepath.Join(home, dir, "tmp", project.Name(), chatsFolder))
			}
		}
	}
	return folders
}

// Version gives a name that the copies of a session's file share, and their order. Gemini CLI leaves a copy behind when it
// renames a project's folder, and when it turns a document into a log.
func Version(path string) (name, order string) {
	if name = transcript.Stem(path); !strings.HasPrefix(name, filePrefix) || filepath.Base(filepath.Dir(path)) != chatsFolder {
		return "", ""
	}
	return name, filepath.Ext(path)
}

// finder finds a session's directory, of which the file has only the SHA-256.
type finder struct {
	hash, found string
	folders     []string // to try last
	tried       int
}

// maxTried bounds the work for a session none of whose paths match.
const maxTried = 5000

// try hashes a path and the folders around it. The path may be another system's.
func (f *finder) try(path string) {
	for ; f.found == "" && path != "" && f.tried < maxTried; f.tried++ {
		f.match(path)
		path = path[:max(0, strings.LastIndexAny(path, `/\`))]
	}
}

func (f *finder) match(dir string) {
	if sum := sha256.Sum256([]byte(dir)); hex.EncodeToString(sum[:]) == f.hash {
		f.found = strings.Clone(dir)
	}
}

// look reads the file in which newer releases name the project. On Windows they write it in lower case, so it need not match.
func (f *finder) look(session string) {
	session, _ = filepath.Abs(session)
	for _, chats := range []string{filepath.Dir(session), filepath.Dir(filepath.Dir(session))} {
		if filepath.Base(chats) == chatsFolder {
			root, _ := os.ReadFile(filepath.Join(chats, "..", ".project_root"))
			f.found = strings.TrimSpace(string(root))
		}
	}
}

func (f *finder) directory() string {
	for i := 0; i < len(f.folders) && f.found == ""; i++ {
		f.match(f.folders[i])
	}
	return f.found
}

package codex

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/format/transcript"
)

var rolloutFolders = []string{"sessions", "archived_sessions"}

// Home gives Codex's own folder, or "" for a user who has no home folder.
func Home() string { return transcript.Home("CODEX_HOME", ".codex") }

// Folders lists the folders that hold the user's rollouts.
func Folders() []string { return foldersIn(Home()) }

func foldersIn(home string) (folders []string) {
	for _, name := range rolloutFolders {
		if home != "" {
			folders = append(folders, filepath.Join(home, name))
		}
	}
	return folders
}

// fileName has the thread's id and, if the thread was reverted, the file's own.
var fileName = regexp.MustCompile(`^rollout-[\dT-]{19}-([\da-f-]{36})(?:_([\da-f-]{36}))?\.jsonl(\.\w+)?$`)

// Version gives the thread of a rollout's file, and the order of that thread's files. Each revert begins a new one, whose id
// starts with the time. Codex prefers a plain file to its compressed copy.
func Version(path string) (thread, order string) {
	name := fileName.FindStringSubmatch(filepath.Base(path))
	switch {
	case name == nil:
		return "", ""
	case name[3] == "":
		return name[1], name[2] + "+"
	}
	return name[1], name[2]
}

// home is what a rollout needs from the rest of Codex's folder.
type home struct {
	files  map[string]string // by their own ids
	titles map[string]string // by thread
}

// homeOf looks at the Codex folder that a rollout lies in, or else at the rollout's own folder.
func (r *Reader) homeOf(rollout string) *home {
	rollout, _ = filepath.Abs(rollout)
	root, inHome := filepath.Dir(rollout), false
	for dir, up := root, 0; up < 4 && !inHome; dir, up = filepath.Dir(dir), up+1 { // sessions/YEAR/MONTH/DAY
		if inHome = slices.Contains(rolloutFolders, filepath.Base(dir)); inHome {
			root = filepath.Dir(dir)
		}
	}
	if r.homes[root] != nil {
		return r.homes[root]
	}
	h, folders := &home{map[string]string{}, map[string]string{}}, []string{root}
	if r.homes == nil {
		r.homes = map[string]*home{}
	}
	if r.homes[root] = h; inHome {
		folders = foldersIn(root)
	}
	for _, folder := range folders {
		_ = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() && path != "." && !inHome {
				return fs.SkipDir
			}
			if name := fileName.FindStringSubmatch(entry.Name()); name != nil {
				h.files[cmp.Or(name[2], name[1])] = filepath.Join(folder, path)
			}
			return nil
		})
	}
	if index, err := transcript.Open(filepath.Join(root, "session_index.jsonl")); err == nil {
		defer index.Close()
		for entry := range index.Lines() {
			h.titles[strings.Clone(entry.Get("id").Str)] = strings.Clone(entry.Get("thread_name").Str)
		}
	}
	return h
}

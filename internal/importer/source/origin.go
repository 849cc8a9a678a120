package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/djherbis/times"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/opencode/store"
	"fast-opencode-compaction/internal/format/transcript"
)

// Origin is where a host was seen to store a conversation. Only that very store can say that it has been deleted.
type Origin struct {
	Path  string `json:"path"`            // OpenCode's database, or Pi's session file
	Store string `json:"store"`           // tells that database, or that file's folder, from a later one at the same path
	Pages int64  `json:"pages,omitempty"` // the size of a database that never shrinks
}

// Presence is what a store says of a conversation that it once held.
type Presence int

// The answers of [Stores.Check].
const (
	Present     Presence = iota
	Deleted              // the same store is there, and lacks it
	Unavailable          // the store is missing, unreadable or another one
	RolledBack           // an older copy of the store has been put in its place
)

// Stores looks at the hosts' stores. It reads each once, so it serves for one pass.
type Stores struct {
	PiFolders func() []string // where Pi may keep sessions; needed to find one whose file is not known

	own       []string // the paths of OpenCode's databases
	databases map[string]database
	births    map[string]string
	piFiles   map[string]string // by session
}

type database struct {
	store.Inventory
	identity string // empty if it cannot be read
}

// Check looks for a conversation where it was.
func (s *Stores) Check(host, session string, was Origin) Presence {
	if host == transcript.Pi {
		if s.birth(filepath.Dir(was.Path)) != was.Store {
			return Unavailable
		}
		switch _, err := os.Lstat(was.Path); {
		case err == nil:
			return Present
		case errors.Is(err, fs.ErrNotExist) && s.piFile(session) == "":
			return Deleted
		}
		return Unavailable // moved, most likely
	}
	db := s.database(was.Path)
	_, held := db.Sessions[session]
	switch {
	case db.identity != was.Store:
		return Unavailable
	case held:
		return Present
	case db.Pages < was.Pages:
		return RolledBack
	}
	return Deleted
}

// Find looks for a conversation in its host's own stores, or in file if that is known. Of several copies in OpenCode's
// databases it takes the one that was used last.
func (s *Stores) Find(host, session, file string) (at Origin, found bool) {
	if host == transcript.Pi {
		if file == "" && s.PiFolders != nil {
			file = s.piFile(session)
		}
		path, _ := filepath.Abs(file)
		at = Origin{Path: path, Store: s.birth(filepath.Dir(path))}
		_, err := os.Lstat(file)
		return at, err == nil && at.Store != ""
	}
	if s.own == nil {
		s.own = ownDatabases()
	}
	newest := int64(-1)
	for _, path := range s.own {
		db := s.database(path)
		if used, held := db.Sessions[session]; held && used > newest {
			at, newest = Origin{path, db.identity, db.Pages}, used
		}
	}
	return at, newest >= 0
}

func ownDatabases() []string {
	paths := []string{}
	if dir, err := dataDir(); err == nil && filepath.IsAbs(dir) {
		paths = append(paths, hostDatabases(dir)...)
	}
	return paths
}

func (s *Stores) database(path string) database {
	return cached(&s.databases, path, func() (found database) {
		db, err := openDatabase(path)
		if err != nil {
			return found
		}
		defer db.Close()
		if inventory, err := db.Inventory(); err == nil {
			found = database{inventory, s.birth(path) + " " + inventory.Identity}
		}
		return found
	})
}

// birth gives the time at which a file was created, or "" if there is none. A move keeps it and a copy does not, and
// unlike an inode's number it is not used again.
func (s *Stores) birth(path string) string {
	return cached(&s.births, path, func() string {
		switch t, err := times.Stat(path); {
		case err != nil:
			return ""
		case t.HasBirthTime():
			return fmt.Sprint(t.BirthTime().UnixNano())
		}
		return "unknown"
	})
}

func cached[V any](cache *map[string]V, key string, get func() V) V {
	if *cache == nil {
		*cache = map[string]V{}
	}
	if _, known := (*cache)[key]; !known {
		(*cache)[key] = get()
	}
	return (*cache)[key]
}

// piFile finds a session in Pi's folders, or in a folder inside one.
func (s *Stores) piFile(session string) string {
	if s.piFiles == nil {
		s.piFiles = map[string]string{}
		listed := map[string]int{}
		for _, dir := range s.PiFolders() {
			s.listPi(dir, 2, listed)
		}
	}
	return s.piFiles[session]
}

func (s *Stores) listPi(dir string, depth int, listed map[string]int) {
	if listed[dir] >= depth {
		return
	}
	listed[dir] = depth
	entries, _ := os.ReadDir(dir) // nor could Pi list it
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.Type().IsRegular() && strings.Contains(entry.Name(), ".jsonl") {
			s.piFiles[piSession(path)] = path
		} else if entry.IsDir() || entry.Type() == fs.ModeSymlink {
			s.listPi(path, depth-1, listed)
		}
	}
}

var piFileName = regexp.MustCompile(`^\d{4}-[\dT-]+Z_([\w-]+)\.jsonl`)

// piSession gives the id of the session in a file, which it opens only if that has been renamed.
func piSession(path string) string {
	if name := piFileName.FindStringSubmatch(filepath.Base(path)); name != nil {
		return name[1]
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	header, _ := bufio.NewReader(io.LimitReader(file, 64<<10)).ReadString('\n')
	return gjson.Get(header, "id").Str
}

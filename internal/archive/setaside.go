package archive

import (
	"bytes"
	"database/sql"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

const asideTime = "20060102T150405.000"

// Traces are what a damaged archive would show of some conversations, if it held them.
type Traces struct {
	Texts []string
	Since int64 // when the first of them began, in Unix milliseconds; 0 if that is unknown
}

// TracesOf gives the conversations' ids and opening words.
func TracesOf(conversations []Overview) (t Traces) {
	if len(conversations) > 0 {
		t.Since = math.MaxInt64
	}
	for _, c := range conversations {
		t.Texts, t.Since = append(t.Texts, c.Session, c.Opening), min(t.Since, c.Created)
	}
	return t
}

// Traces gives those of a scope, of which the archive may have nothing. A project may be older than what is left of it here.
func (a *Archive) Traces(scope Scope) (Traces, error) {
	if scope.Session != "" {
		found, err := a.Overviews(scope)
		t := TracesOf(found)
		t.Texts = append(t.Texts, scope.Session)
		return t, err
	}
	names, err := column[string](a.reader, `SELECT path FROM paths WHERE project = ?1 UNION SELECT remote FROM checkouts WHERE project = ?1
		UNION SELECT file_id FROM checkouts WHERE project = ?1`, scope.Project)
	return Traces{Texts: append(names, scope.Project)}, err
}

// SetAsideHolding gives those of SetAsideFiles that may hold the conversations. Finding no trace is not enough to clear one,
// as the part that had it may be the part that is lost: its list of conversations must be whole, or it must predate them.
func SetAsideHolding(dir string, t Traces) (paths []string) {
	archives := map[string][]string{}
	for _, path := range SetAsideFiles(dir) {
		main := strings.TrimSuffix(strings.TrimSuffix(path, "-wal"), "-shm")
		archives[main] = append(archives[main], path)
	}
	for main, files := range archives {
		at, err := time.Parse(asideTime, main[strings.LastIndex(main, asideMark)+len(asideMark):])
		predates := err == nil && at.UnixMilli() < t.Since
		if !predates && !listIsWhole(main) || slices.ContainsFunc(files, func(path string) bool { return mayContain(path, t.Texts) }) {
			paths = append(paths, files...)
		}
	}
	slices.Sort(paths)
	return paths
}

// listIsWhole reports whether the file's table of conversations is undamaged. It neither changes the file nor reads its log.
func listIsWhole(path string) bool {
	db, err := sql.Open("sqlite", URI(path, "mode=ro&immutable=1"))
	if err != nil {
		return false
	}
	defer db.Close()
	var verdict string
	return db.QueryRow("PRAGMA quick_check(conversations)").Scan(&verdict) == nil && verdict == "ok"
}

// mayContain reports whether a file has any of the texts, or cannot be read.
func mayContain(path string, texts []string) bool {
	const chunk, overlap = 1 << 20, 8 << 10 // no path is longer
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	buffer := make([]byte, chunk+overlap)
	for at := int64(0); err == nil; at += chunk {
		var n int
		n, err = file.ReadAt(buffer, at)
		if slices.ContainsFunc(texts, func(text string) bool { return text != "" && bytes.Contains(buffer[:n], []byte(text)) }) {
			return true
		}
	}
	return err != io.EOF
}

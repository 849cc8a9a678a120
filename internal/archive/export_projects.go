package archive

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/project"
)

// restoredProjects fits an export's projects among the archive's. A key means something only in the archive that gave it:
// the same one may be another project's here.
type restoredProjects struct {
	checkouts []project.Checkout
	paths     map[string]string // by the export's key
	keys      map[string]string // the archive's, by the export's

	// What an export of format 1 implies, as in the migration.
	visits  []project.Visit
	commits map[string]map[int64]string // by key and sequence number
}

func newRestoredProjects() *restoredProjects {
	return &restoredProjects{paths: map[string]string{}, keys: map[string]string{}, commits: map[string]map[int64]string{}}
}

// note takes what a line says about projects. One that cannot be read is reported when the rows are added.
func (p *restoredProjects) note(version int, text []byte) error {
	if bytes.HasPrefix(text, []byte(`{"table":"records"`)) && (version > 1 || !bytes.Contains(text, []byte(`"kind":"commit"`))) {
		return nil
	}
	line, _ := decodeRow(version, text)
	field := func(name string) string { value, _ := line.Row[name].(string); return value }
	key := field("project")
	switch {
	case line.Table == "projects":
		p.paths[key] = field("path")
	case line.Table == "checkouts":
		p.checkouts = append(p.checkouts, project.Checkout{
			Project: key, Path: field("path"), Kind: project.Kind(field("kind")), FileID: field("file_id"),
			Remote: field("remote"), Roots: field("roots"), Commits: field("commits"),
		})
	case version > 1:
	case line.Table == "conversations" && key != "":
		used, _ := line.Row["used"].(int64)
		p.notePath(key, key, used)
		if dir := field("directory"); dir != "" && !strings.HasPrefix(filepath.ToSlash(dir), filepath.ToSlash(key)+"/") {
			p.notePath(key, dir, used)
		}
	case line.Table == "forgotten" && strings.HasPrefix(field("session"), CommitsPrefix):
		key = strings.TrimPrefix(field("session"), CommitsPrefix)
		p.notePath(key, key, 0)
	case line.Table == "records":
		key = strings.TrimPrefix(field("conversation"), CommitsPrefix)
		if seq, reachable := line.Row["seq"].(int64); reachable && p.commits[key] != nil {
			p.commits[key][seq] = field("source")
		}
	}
	return nil
}

func (p *restoredProjects) notePath(key, path string, seen int64) {
	if p.visits = append(p.visits, project.Visit{Project: key, Path: path, Seen: seen}); p.commits[key] == nil {
		p.paths[key], p.commits[key] = key, map[int64]string{}
	}
}

// assignKeys stores the projects. One that has a checkout in common with a project of the archive is that project. The rest
// are new, until a look at a clone shows better.
func (p *restoredProjects) assignKeys(tx *Tx) error {
	for _, key := range slices.Sorted(maps.Keys(p.commits)) {
		var newest []string
		for _, seq := range slices.Backward(slices.Sorted(maps.Keys(p.commits[key]))) {
			newest = append(newest, p.commits[key][seq])
		}
		p.checkouts = append(p.checkouts, project.Checkout{Project: key, Path: key, Commits: strings.Join(newest[:min(len(newest), 20)], " ")})
	}
	ours, err := checkouts(tx.sql)
	added := slices.DeleteFunc(p.checkouts, func(c project.Checkout) bool {
		i := slices.IndexFunc(ours, c.Same)
		if i >= 0 {
			p.keys[c.Project] = cmp.Or(p.keys[c.Project], ours[i].Project)
		}
		return i >= 0
	})
	for _, key := range slices.Sorted(maps.Keys(p.paths)) {
		if err == nil && p.keys[key] == "" {
			p.keys[key], err = newProjectKey(tx.sql, key)
			err = cmp.Or(err, tx.exec("INSERT INTO projects VALUES (?, ?, '')", p.keys[key], p.paths[key]))
		}
	}
	for _, c := range added {
		c.Project = cmp.Or(p.keys[c.Project], c.Project)
		err = cmp.Or(err, tx.putCheckout(c))
	}
	for _, v := range p.visits {
		err = cmp.Or(err, tx.visit(p.keys[v.Project], v.Path, v.Seen))
	}
	return cmp.Or(err, tx.exec("UPDATE checkouts SET fingerprint = 'stale' WHERE fingerprint != ''")) // each is to be compared with the new ones
}

// rename puts the archive's keys into a row.
func (p *restoredProjects) rename(row map[string]any) {
	for column, prefixes := range map[string][]string{"project": {""}, "session": {NotesPrefix, CommitsPrefix}, "conversation": {NotesPrefix, CommitsPrefix}} {
		value, _ := row[column].(string)
		for _, prefix := range prefixes {
			if key, found := strings.CutPrefix(value, prefix); found && p.keys[key] != "" {
				row[column] = prefix + p.keys[key]
			}
		}
	}
}

package importer

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
)

// placer gives the conversations of one import their projects. It goes by their directories at first, and by their clues
// once all have been read, so that the order in which they come does not matter.
type placer struct {
	ctx     context.Context
	archive *archive.Archive
	store   project.Store // the archive, for placing; survey renews it
	mode    project.Mode  // for a conversation that is taken

	visits       []project.Visit
	dirs         map[string]*directory
	homes        map[string]string // by key, a path of each project that is more than a path
	repositories string            // differs once the known repositories do; "" for none
	doubts       []doubt           // about conversations that their clues may place better
	settled      map[string]string // the project that the clues gave, by session
}

type directory struct {
	project.Folder
	key        string // of the project that is there now, or was last
	contested  bool   // another was there too, so the answer depends on the time
	registered bool
}

type doubt struct {
	about archive.Conversation
	clues *project.Clues
}

func newPlacer(ctx context.Context, a *archive.Archive, dryRun bool) *placer {
	p := &placer{ctx: ctx, archive: a, mode: project.Register, settled: map[string]string{}}
	if dryRun {
		p.mode = project.Peek
	}
	return p
}

// survey brings what the archive knows of projects up to date, and starts afresh from that.
func (p *placer) survey() error {
	if p.mode != project.Peek {
		if err := project.Survey(p.ctx, p.archive); err != nil {
			return err
		}
	}
	p.store = project.Batch(&archive.ProjectCache{Archive: p.archive})
	visits, visitsErr := p.archive.Visits()
	all, err := p.archive.Checkouts()
	p.visits, p.dirs, p.homes = visits, map[string]*directory{}, map[string]string{}
	for _, c := range all {
		if c.Kind != project.Unknown && (p.homes[c.Project] == "" || isTemporary(p.homes[c.Project])) {
			p.homes[c.Project] = c.Path
		}
		if c.Kind == project.Repository {
			p.repositories = conversation.NewRef(p.repositories, c.FileID, c.Remote, c.Roots).String()
		}
	}
	return cmp.Or(visitsErr, err)
}

// folders lists the projects that are known, the one that an import is for, and the current folder.
func (p *placer) folders(wanted string) []string {
	here, _ := os.Getwd()
	folders := []string{wanted, here}
	for _, visit := range p.visits {
		folders = append(folders, visit.Path)
	}
	slices.Sort(folders)
	return slices.DeleteFunc(slices.Compact(folders), func(folder string) bool { return folder == "" })
}

func (p *placer) directory(path string) *directory {
	if p.dirs[path] == nil {
		p.dirs[path] = &directory{Folder: project.Locate(path)}
	}
	return p.dirs[path]
}

// project gives the key of a conversation's project, or "" if it names no directory. It registers that of one that is taken.
func (p *placer) project(c archive.Conversation, taken bool) (_ string, err error) {
	if c.Directory == "" {
		return "", nil
	}
	d, mode := p.directory(c.Directory), project.Peek
	if d.key == "" || taken && !d.registered {
		if d.registered = taken; taken {
			mode = p.mode
		}
		d.key, err = project.Place(p.ctx, p.store, c.Directory, math.MaxInt64, mode)
		d.contested = slices.ContainsFunc(p.visits, func(v project.Visit) bool {
			return v.Project != d.key && (v.Path == d.Tree || d.Kind == project.Unknown && strings.HasPrefix(d.Tree, v.Path+string(filepath.Separator)))
		})
	}
	if err != nil || !d.contested {
		return d.key, err
	}
	return project.Place(p.ctx, p.store, c.Directory, cmp.Or(c.Used, math.MaxInt64), project.Peek)
}

// adrift reports whether a conversation's directory is gone, and its project is no more than a path.
func (p *placer) adrift(c archive.Conversation) bool {
	return c.Directory != "" && p.directory(c.Directory).Kind == project.Unknown && p.homes[c.Project] == "" && p.settled[c.Session] == ""
}

// consider keeps the clues of a conversation that is adrift, or whose folder is gone or has been replaced.
func (p *placer) consider(c archive.Conversation, clues *project.Clues, taken bool) {
	d := p.directory(c.Directory)
	if p.adrift(c) || taken && !clues.Empty() && c.Directory != "" && (d.Kind == project.Unknown || d.NewerThan(c.Used)) {
		clues.Directory = c.Directory
		p.doubts = append(p.doubts, doubt{c, clues})
	}
}

// settle moves conversations to where their clues point. The others from a directory that is gone, and from those under it,
// go with them, unless it seems to have held more than one repository.
func (p *placer) settle() error {
	clues := make([]*project.Clues, len(p.doubts))
	for i, d := range p.doubts {
		clues[i] = d.clues
	}
	verdicts, err := project.Weigh(p.ctx, p.archive, clues)
	owners := map[string]string{} // by directory
	for i, d := range p.doubts {
		if verdicts[i].Project != "" && p.adrift(d.about) {
			owners[d.about.Directory] = verdicts[i].Project
		}
	}
	ownerOf := func(dir string) string {
		for owners[dir] == "" && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
		return dir
	}
	for i, d := range p.doubts {
		dir, v := ownerOf(d.about.Directory), verdicts[i]
		if v.Project != "" && v.Project != owners[dir] || v.RulesOut(owners[dir]) {
			delete(owners, dir)
		}
	}
	for i, d := range p.doubts {
		key := verdicts[i].Project
		if key == "" && p.adrift(d.about) && !verdicts[i].RulesOut(owners[ownerOf(d.about.Directory)]) {
			key = owners[ownerOf(d.about.Directory)]
		}
		if key != "" && key != d.about.Project && err == nil {
			if p.settled[d.about.Session] = key; p.mode != project.Peek {
				err = p.archive.MoveConversation(p.ctx, d.about.Session, key)
			}
		}
	}
	for dir, key := range owners {
		if err == nil && p.mode != project.Peek {
			err = p.archive.AddVisit(p.ctx, key, dir)
		}
	}
	return cmp.Or(err, p.survey()) // which merges the projects that were no more than those paths
}

func addClues(clues *project.Clues, call conversation.Record) {
	if call.Kind != conversation.ToolRecord || !clues.WantsFiles() && !strings.Contains(call.Input, "git ") {
		return
	}
	switch action := conversation.ActionOf(call.Tool, call.Input); action.Kind {
	case conversation.ShellTool:
		clues.AddCommand(action.Script, cmp.Or(gjson.Get(call.Input, "workdir").Str, gjson.Get(call.Input, "cwd").Str), call.Text)
	case conversation.ReadTool, conversation.EditTool:
		clues.AddFiles(action.Paths)
	}
}

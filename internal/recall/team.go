package recall

import (
	"context"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/team"
)

// team gives the project's shared records, or nil. After a fault, notice holds a line that says so.
func (r Reader) team(notice *string) *team.Source {
	if r.StateDir == "" || r.Project == "" || len(r.Archives) == 0 {
		return nil
	}
	return &team.Source{StateDir: r.StateDir, Project: r.Project, Directory: r.Directory, Failed: func(text string) { *notice = "[" + text + "]\n" }}
}

// fromTeam is byID for what the archives lack.
func (r Reader) fromTeam(ctx context.Context, source *team.Source, ref conversation.Ref, request Request) (Reply, error) {
	if source == nil {
		return Reply{Missed: true}, nil
	}
	a := r.Archives[len(r.Archives)-1]
	switch hit, all := source.Get(ctx, a, ref, min(request.Around, maxAround)); {
	case all == nil:
		return Reply{Missed: true}, nil
	case request.Offset == 0:
		return r.among(a, hit, all)
	default:
		return r.page(a, hit, request.Offset)
	}
}

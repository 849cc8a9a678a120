package sidecar

import (
	"fmt"

	"fast-opencode-compaction/internal/textutil"
)

var (
	statusCommand = command{"prune-status", "Show what pruning has saved in this conversation"}
	pruneCommand  = command{"prune-now", "Prune old tool calls now"}
	memoryCommand = command{"memory", "Look into the archive: status, search QUERY or zoom ID"}
)

func (s *server) command(call incoming) (any, error) {
	var params commandParams
	err := call.decode(&params)
	if err != nil {
		return nil, err
	}
	var text string
	switch params.Name {
	case statusCommand.Name:
		text = s.keeper.Status(params.Session)
	case pruneCommand.Name:
		text = s.keeper.PruneNow(params.Session, params.Now)
	case memoryCommand.Name:
		text, err = s.keeper.Memory(params.Session, params.Arguments)
	default:
		err = fmt.Errorf("unknown command %q", params.Name)
	}
	return commandResult{textutil.Printable(text)}, err
}

package keeper

import (
	"fast-opencode-compaction/internal/project"
	jobs "fast-opencode-compaction/internal/queue"
)

// NewQueue gives the durable queue of this host's requests in this directory. Its workers must end before Close.
func (k *Keeper) NewQueue() *jobs.Queue {
	return &jobs.Queue{Archive: k.archives.disk, StateDir: k.StateDir, Host: k.Host, Directory: k.Directory, Project: func() (string, error) {
		if err := k.mayStore(); err != nil {
			return "", err
		}
		return k.project(project.Register), nil
	}}
}

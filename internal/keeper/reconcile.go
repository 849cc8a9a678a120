package keeper

import (
	"context"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
)

// track notes where the host stores the conversation. It runs in the queue.
func (s *store) track(from origin) {
	if disk, err := s.archives.disk(); err == nil && s.OptionsOf != nil && !from.ephemeral && s.hasCopy() {
		s.archives.failed(disk, importer.Track(s.ctx, disk, s.Host, from.location, s.Options.KeepDeleted))
	}
}

// locate finds the stores of the conversations that were archived without one.
func (s *shared) locate(disk *archive.Archive) error {
	if s.OptionsOf == nil {
		return nil
	}
	return importer.Locate(s.ctx, disk)
}

// reconcile takes what has left its host out of every model's reach, in one project or in all for "". After an error, a
// deleted conversation is still in its project.
func (s *shared) reconcile(project string) error {
	disk, err := s.archives.disk()
	if err != nil || s.OptionsOf == nil {
		return nil // then nothing is served from it
	}
	ctx, cancel := context.WithTimeout(s.ctx, storeWait)
	defer cancel()
	if hidden, err := importer.Reconcile(ctx, disk, project, s.optionsOf); hidden > 0 {
		return err
	}
	return nil
}

// optionsOf implements importer.OptionsOf.
func (s *shared) optionsOf(host, directory string) (config.Options, bool, error) {
	if host == s.Host && (directory == "" || directory == s.Directory) {
		return s.Options, true, nil
	}
	theirs, err := s.OptionsOf(host, directory)
	return theirs, false, err
}

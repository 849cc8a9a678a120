package keeper

import (
	"cmp"
	"context"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
)

// track notes where the host stores the conversation. It runs in the queue.
func (s *store) track(from origin) {
	if disk, err := s.archives.disk(); err == nil && s.OptionsOf != nil && !from.ephemeral {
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

// reconcile takes what the hosts have deleted out of every model's reach, and leaves the erasing to the upkeep. After an
// error, a deleted conversation is still in its project.
func (s *shared) reconcile() error {
	disk, err := s.archives.disk()
	if err != nil || s.OptionsOf == nil {
		return nil // then nothing is served from it
	}
	ctx, cancel := context.WithTimeout(s.ctx, storeWait)
	defer cancel()
	withdrawn, err := importer.Reconcile(ctx, disk, s.optionsOf)
	if withdrawn == 0 {
		return nil
	}
	s.wakeUpkeep()
	return err
}

func (s *shared) eraseDeleted(disk *archive.Archive) error {
	if s.OptionsOf == nil {
		return nil
	}
	_, err := importer.Reconcile(s.ctx, disk, s.optionsOf)
	return cmp.Or(err, disk.EraseWithdrawn(s.ctx))
}

// optionsOf implements importer.OptionsOf.
func (s *shared) optionsOf(host, directory string) (config.Options, bool, error) {
	if host == s.Host && (directory == "" || directory == s.Directory) {
		return s.Options, true, nil
	}
	theirs, err := s.OptionsOf(host, directory)
	return theirs, false, err
}

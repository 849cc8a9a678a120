//go:build unix

package archive

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// room gives the bytes that this user can still write to the disk that holds dir.
func room(dir string) (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	if disk.Blocks == 0 { // some network and virtual file systems report nothing
		return 0, unix.ENOTSUP
	}
	if unix.Geteuid() == 0 {
		disk.Bavail = disk.Bfree
	}
	return int64(disk.Bavail) * int64(disk.Bsize), nil
}

// writable does not open the file: closing it would release this process's locks.
func writable(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

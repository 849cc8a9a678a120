package launch

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// inMemory gives a file that is on no disk and ends with this process, and a path by which only the user can read it.
// A pipe would not do, since Claude Code takes only a regular file.
func inMemory(text string) (_ *os.File, path string, _ error) {
	fd, err := unix.MemfdCreate("settings", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, "", err
	}
	file := os.NewFile(uintptr(fd), "settings")
	self, linkErr := os.Readlink("/proc/self")
	if _, err = file.WriteString(text); cmp.Or(err, linkErr) != nil {
		file.Close()
		return nil, "", cmp.Or(err, linkErr)
	}
	return file, fmt.Sprintf("/proc/%s/fd/%d", self, fd), nil
}

package archivetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// CanMount reports whether this process has mounts of its own. If not, it runs the test in one that has, and the caller returns.
func CanMount(t *testing.T) bool {
	const variable = "ARCHIVE_TEST_MOUNTS"
	if os.Getenv(variable) != "" {
		return true
	}
	if err := exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", t.TempDir()).Run(); err != nil {
		t.Skip("this system allows no mount namespace:", err)
	}
	child := exec.Command("unshare", "-rm", os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return false
}

// Disk gives a folder that is a file system of that size.
func Disk(t testing.TB, bytes int) string {
	dir := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=700,size="+strconv.Itoa(bytes)))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// FillDisk takes the last byte of a Disk, with a file named filler.
func FillDisk(t testing.TB, dir string) {
	file, err := os.OpenFile(filepath.Join(dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

// MakeReadOnly mounts a Disk again, for reading.
func MakeReadOnly(t testing.TB, dir string) {
	require.NoError(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""))
}

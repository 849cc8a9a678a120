package keeper

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/filelock"
)

const (
	claimTime = time.Hour
	claimWait = 200 * time.Millisecond
)

// Session gives the archive's name for a conversation that an application has named. That is the same name, unless another
// host or directory has taken it: two applications can easily both have a "user-1".
func (k *Keeper) Session(name string) string {
	qualified := k.qualifier() + name
	if strings.HasPrefix(name, archive.NotesPrefix) || strings.HasPrefix(name, archive.CommitsPrefix) || strings.HasPrefix(name, k.qualifier()) {
		return qualified
	}
	disk, err := k.archives.disk()
	if err != nil || name == "" {
		return name
	}
	if _, found, _ := disk.Conversation(qualified); found {
		return qualified
	}
	if stored, found, _ := disk.Conversation(name); found && (stored.Host != k.Host || stored.Directory != k.Directory) || !found && !k.claim(name) {
		return qualified
	}
	return name
}

// claim reports whether a name that the archive lacks may be this application's. A conversation is stored some time after its
// first request, and until then a file says whose its name is. The archive cannot, since a request must not wait for its lock.
func (k *Keeper) claim(name string) bool {
	dir := filepath.Join(k.StateDir, "claims")
	path, owner := filepath.Join(dir, fmt.Sprintf("%016x", xxhash.Sum64String(name))), k.qualifier()
	k.claiming.Lock() // so that only other processes are waited for by polling
	defer k.claiming.Unlock()
	_ = filelock.With(dir+".lock", claimWait, func() error { // where nothing can be written, nothing is stored either
		if time.Since(k.claimsCleared) > claimTime {
			k.claimsCleared = time.Now()
			clearClaims(dir)
		}
		if first, _ := os.ReadFile(path); len(first) > 0 {
			owner = string(first)
			return nil
		}
		return cmp.Or(os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte(owner), 0o600))
	})
	return owner == k.qualifier()
}

func clearClaims(dir string) {
	entries, _ := os.ReadDir(dir) // or else they stay
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > claimTime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// SessionName undoes Session.
func (k *Keeper) SessionName(session string) string {
	return strings.TrimPrefix(session, k.qualifier())
}

func (k *Keeper) qualifier() string {
	return fmt.Sprintf("%s-%08x:", k.Host, uint32(xxhash.Sum64String(k.Directory)))
}

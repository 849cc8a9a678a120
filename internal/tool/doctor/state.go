package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/tool/setup"
)

const maxCheckedBytes = 200 << 20 // the integrity check reads every page

var errDamaged = errors.New("it fails SQLite's integrity check")

func checkArchive(ctx context.Context, c check, stateDir string) {
	path := filepath.Join(stateDir, archive.FileName)
	folder, err := os.Stat(stateDir)
	var file fs.FileInfo
	if err == nil {
		file, err = os.Stat(path)
	}
	if aside := archive.SetAsideFiles(stateDir); len(aside) > 0 {
		c.warn("a damaged archive was set aside, and `forget` cannot reach into it: "+strings.Join(aside, ", "), "delete it once you need nothing from it")
	}
	unwritable := archive.Unwritable(stateDir)
	switch {
	case archive.IsFull(unwritable):
		c.fail("nothing more can be stored in "+stateDir+": "+unwritable.Error(), "free some space; `"+setup.Name+" forget` does, and a lower archiveMaxMb keeps it free")
	case unwritable != nil && (err == nil || errors.Is(err, fs.ErrNotExist)):
		c.fail(path+" is read-only: "+unwritable.Error(), "give the folder mode 700 and the file mode 600, on a disk that you can write to")
	}
	if errors.Is(err, fs.ErrNotExist) {
		if unwritable == nil {
			c.ok("none yet; it will be " + path)
		}
		return
	} else if err != nil {
		c.fail(err.Error(), "make "+stateDir+" a folder that you can write to")
		return
	}
	if unwritable == nil && runtime.GOOS != "windows" && (folder.Mode().Perm() != 0o700 || file.Mode().Perm() != 0o600) {
		grade, fault := c.warn, "others may be able to read your conversations"
		if folder.Mode()&file.Mode()&0o200 == 0 {
			grade, fault = c.fail, "it is read-only"
		}
		grade(path+": "+fault, "give the folder mode 700 and the file mode 600")
	}

	switch conversations, err := inspect(ctx, path, file.Size()); {
	case errors.Is(err, archive.ErrNewer):
		c.fail(path+" was written by a newer release", "update "+setup.Name)
	case errors.Is(err, errDamaged) || archive.IsCorrupt(err):
		c.fail(path+" is damaged: "+err.Error(), "stop the host, move archive.db* away, and run `"+setup.Name+" import` to fill a new one")
	case err != nil:
		c.fail(path+": "+err.Error(), "check that the file is yours and that its disk is sound")
	case unwritable == nil:
		c.ok(fmt.Sprintf("%s, %s, conversations: %d", path, humanize.Bytes(uint64(file.Size())), conversations))
	}
}

// inspect does not use archive.Open, which would migrate the file.
func inspect(ctx context.Context, path string, size int64) (conversations int, err error) {
	db, version, err := archive.OpenUntouched(path)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	if version == 0 {
		return 0, nil
	}
	if size <= maxCheckedBytes {
		var verdict string
		if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); err != nil {
			return 0, err
		} else if verdict != "ok" {
			return 0, errDamaged
		}
	}
	err = db.QueryRowContext(ctx, "SELECT count(*) FROM conversations").Scan(&conversations)
	return conversations, err
}

// checkLastError only warns: the cause may have passed, and the other checks speak of the present.
func checkLastError(c check, stateDir string) {
	failure, found := telemetry.LastError(stateDir)
	if !found {
		c.ok("none")
		return
	}
	c.warn(fmt.Sprintf("%s, %s: %s", failure.At.Local().Format(time.DateTime), failure.Source, failure.Message),
		"if it recurs, set FAST_OPENCODE_COMPACTION_DEBUG=1 and read debug.log; delete "+filepath.Join(stateDir, telemetry.LastErrorFile)+" to dismiss it")
}

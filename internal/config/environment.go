package config

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	stateDirVariable = "FAST_OPENCODE_COMPACTION_STATE_DIR"
	debugVariable    = "FAST_OPENCODE_COMPACTION_DEBUG"
)

// StateDir gives the path of the state folder. It does not create it.
func StateDir() (string, error) {
	if dir := os.Getenv(stateDirVariable); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no state folder: %w; set %s", err, stateDirVariable)
	}
	return filepath.Join(home, ".local", "share", "opencode", "fast-opencode-compaction"), nil
}

// Debug reports whether the user asked for debug.log.
func Debug() bool { return os.Getenv(debugVariable) == "1" }

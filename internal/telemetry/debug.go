package telemetry

import (
	"os"
	"path/filepath"

	"github.com/rs/zerolog"
)

// Logger appends to debug.log, which rotates as the ledger does. Without debug it does nothing.
func Logger(dir string, debug bool) zerolog.Logger {
	if !debug {
		return zerolog.Nop()
	}
	stamp := zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, _ string) {
		event.Str("at", timestamp(zerolog.TimestampFunc()))
	})
	return zerolog.New(debugLog{logFile(filepath.Join(dir, DebugFile))}).Hook(stamp).With().Int("pid", os.Getpid()).Logger()
}

// debugLog hides failures, which zerolog would print for every line. The Recorder reports them once.
type debugLog struct{ file logFile }

func (d debugLog) Write(line []byte) (int, error) {
	_, _ = d.file.Write(line)
	return len(line), nil
}

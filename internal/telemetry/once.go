package telemetry

import "sync"

// Warn tells the user of trouble. The cause names its kind, and the message says what happened.
type Warn func(cause, message string)

// Once gives a Warn that passes on only the first message of each cause. It is safe for concurrent use.
func Once(warn Warn) Warn {
	var told sync.Map
	return func(cause, message string) {
		if _, again := told.LoadOrStore(cause, true); !again {
			warn(cause, message)
		}
	}
}

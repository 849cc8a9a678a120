package replay

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/telemetry"
)

// Endpoint asks the endpoint of the options and waits for it. It counts its requests in dir, and warns of each cause of failure once.
func Endpoint(ctx context.Context, options config.Options, dir string, warn func(message string)) engine.Endpoint {
	client := endpoint.New(options, dir, telemetry.Once(func(_, message string) { warn(message) }), zerolog.Nop())
	return func(inquiry endpoint.Inquiry) <-chan endpoint.Outcome {
		outcome := make(chan endpoint.Outcome, 1)
		inquiry.Now = time.Now() // the cap and the back-off go by today, not by the recording
		outcome <- client.Ask(ctx, inquiry)
		return outcome
	}
}

package doctor

import (
	"context"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/tool/setup"
)

func checkOptions(c check, options config.Options, problems []config.Problem, source string) {
	for _, problem := range problems {
		c.fail(problem.String(), "correct the plugin's options in "+source)
	}
	switch {
	case !options.Enabled:
		c.fail(`"enabled" is false, so the plugin does nothing`, "remove that option from "+source)
	case options.DryRun:
		c.warn(`"dryRun" is on, so requests go out whole`, "remove that option from "+source+" to prune")
	case len(problems) == 0:
		c.ok("valid")
	}
}

func checkKey(c check, options config.Options) {
	source := options.KeySource()
	switch {
	case options.Provider == config.Local:
		c.ok("none needed: the built-in judge decides")
	case options.Detection() != "":
		c.ok(options.Detection())
	case options.APIKey == "" && len(options.APIKeyCommand) == 0 && (options.Provider != config.Custom || options.APIKeyEnv != ""):
		c.fail(options.Provider+": "+source, "set the variable where "+c.host.name+" starts and "+c.host.restart+`, or use apiKeyCommand, or set "provider": "local"`)
	default:
		c.ok(options.Provider + ": " + source)
	}
}

func checkEndpoint(ctx context.Context, c check, options config.Options) {
	if options.Provider == config.Local {
		c.ok("there is none to probe")
		return
	}
	// The client counts its requests in a state folder, and the user's must stay as it is.
	scratch, err := os.MkdirTemp("", setup.Name+"-doctor-")
	if err == nil {
		defer os.RemoveAll(scratch)
		err = endpoint.New(options, scratch, nil, zerolog.Nop()).Probe(ctx)
	}
	if err == nil {
		c.ok(options.Provider + " answered")
	} else if message, fix, found := strings.Cut(err.Error(), "; "); found {
		c.fail(message, fix)
	} else {
		c.fail(message, "check the provider, baseUrl and model options, and the network")
	}
}

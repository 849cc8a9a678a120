package doctor

import (
	"context"
	"os"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/tool/setup"
)

var piHost = hostLabels{name: "Pi", prefix: "pi-", restart: "restart Pi"}

func (r *Report) examinePi(ctx context.Context, directory string, found setup.Pi, probe bool) {
	host := r.check(piHost, "host")
	if version := hostVersion(ctx, host, "pi", "Pi"); version != "" {
		host.ok("Pi " + version)
	}
	root := checkPiPackages(r.check(piHost, "plugin"), found)
	options, problems := config.Load(pi.OptionFiles(directory, found.Trusted), os.Getenv)
	checkOptions(r.check(piHost, "options"), options, problems, setup.Name+".json, in "+pi.AgentDir()+" or the project's .pi")
	checkBinary(ctx, r.check(piHost, "binary"), root)
	r.examineEndpoint(ctx, piHost, options, probe)
}

// checkPiPackages gives the folder of the package that Pi runs, or "".
func checkPiPackages(c check, found setup.Pi) (root string) {
	for _, p := range found.Packages {
		switch where := p.Label() + " in " + p.Source; {
		case p.Untrusted:
			c.warn(where+" loads only once Pi trusts the project", "start Pi here, and answer its question")
		case p.Dir == "":
			c.fail(where+" is not installed, or has moved", "run `pi install` with its source")
		default:
			root = p.Dir
			c.ok(where)
		}
	}
	return root
}

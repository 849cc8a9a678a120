package doctor

import (
	"context"
	"os"
	"os/exec"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/tool/setup"
)

var piHost = hostWords{name: "Pi", prefix: "pi-", restart: "restart Pi"}

func (r *Report) examinePi(ctx context.Context, directory string, found setup.Pi, probe bool) {
	checkPiHost(ctx, r.check(piHost, "host"))
	root := checkPiPackages(r.check(piHost, "plugin"), found)
	options, problems := config.Load(pi.OptionFiles(directory, found.Trusted), os.Getenv)
	checkOptions(r.check(piHost, "options"), options, problems, setup.Name+".json, in "+pi.AgentDir()+" or the project's .pi")
	checkBinary(ctx, r.check(piHost, "binary"), root)
	r.examineEndpoint(ctx, piHost, options, probe)
}

func checkPiHost(ctx context.Context, c check) {
	if program, err := exec.LookPath("pi"); err != nil {
		c.warn("pi is not on PATH, so its version is unknown", "install Pi, or put it on PATH")
	} else if version, err := versionOf(ctx, program); err != nil {
		c.fail(err.Error(), "install Pi again")
	} else {
		c.ok("Pi " + version)
	}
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

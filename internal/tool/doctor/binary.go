package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/tool/setup"
)

// checkBinary runs the binary that the shim in root would, and otherwise reports on the shim's build. root is "" while the
// host has not installed the package.
func checkBinary(ctx context.Context, c check, root string) {
	if root == "" {
		return
	}
	runtime, err := exec.LookPath("node")
	if err != nil { // a host that needs no Node is compiled with Bun, and can stand in for it
		runtime = c.host.program
	}
	var found struct{ Path, Notice, Fix string }
	output, err := runApart(ctx, []string{"BUN_BE_BUN=1"}, runtime, filepath.Join(root, "shim", "which.mjs"))
	switch err := cmp.Or(err, json.Unmarshal(output, &found)); {
	case err != nil && lastBuild(root).Root == "": // a build on record says that it found none
		c.warn("the plugin cannot be asked which binary it runs: "+err.Error(), "put "+c.host.program+" or node on PATH, or update the plugin")
	case found.Notice != "":
		c.fail(found.Notice, found.Fix)
	case found.Path != "":
		checkRuns(ctx, c, found.Path, root, found.Fix)
	default:
		checkBuild(ctx, c, root)
	}
}

func checkRuns(ctx context.Context, c check, path, root, fix string) {
	manifest, _ := os.ReadFile(filepath.Join(root, "package.json"))
	wanted := gjson.GetBytes(manifest, "version").Str
	switch version, err := versionOf(ctx, path); {
	case err != nil:
		c.fail(err.Error(), fix)
	case version != wanted:
		c.fail(fmt.Sprintf("%s is version %s, and the plugin is %s", path, version, wanted), fix)
	default:
		c.ok(path + ", version " + version)
	}
}

// buildStatus is what shim/binary.js found when it last looked for a package's build. Only the shim can say: the build
// depends on the source, and on the host's PATH.
type buildStatus struct{ Root, Output, Log, Notice string }

func lastBuild(root string) buildStatus {
	builds := filepath.Join(setup.CacheDir(), setup.Name, "builds")
	wanted, _ := os.Stat(root)
	names, _ := fs.Glob(os.DirFS(builds), "status-*.json")
	for _, name := range names {
		var status buildStatus
		text, _ := os.ReadFile(filepath.Join(builds, name))
		_ = json.Unmarshal(text, &status) // a torn file matches no package
		if found, _ := os.Stat(status.Root); os.SameFile(found, wanted) {
			return status
		}
	}
	return buildStatus{}
}

func checkBuild(ctx context.Context, c check, root string) {
	meanwhile := "; nothing is pruned meanwhile"
	if isFile(setup.CommandPath()) {
		meanwhile = "; the previous binary serves meanwhile"
	}
	switch build := lastBuild(root); {
	case isFile(build.Output):
		checkRuns(ctx, c, build.Output, root, "delete "+filepath.Dir(build.Output)+", and it is built again")
	case isFile(build.Log) && isFile(build.Log+".failed"):
		c.fail("the background build failed"+meanwhile, "read "+build.Log+", fix the cause, and delete that folder to try again")
	case isFile(build.Log):
		c.warn("the binary is being built"+meanwhile, "wait a minute or two; if the build was killed, "+c.host.name+"'s next request starts it again")
	case build.Log == "" && build.Notice != "":
		c.fail(c.host.name+" could not build the binary"+meanwhile, build.Notice)
	default:
		c.warn("the binary has not been built yet"+meanwhile, "start "+c.host.name+", which builds it in the background if Go is on its PATH")
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

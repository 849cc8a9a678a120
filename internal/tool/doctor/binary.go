package doctor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/tool/setup"
)

// This file follows locate in shim/binary.ts, which cannot be asked without starting a build. shim/test/setup.test.mjs
// checks that the two agree.

const (
	binaryVariable = "FAST_OPENCODE_COMPACTION_BIN"
	builderDead    = 20 * time.Second
)

// checkBinary examines what the plugin in root would run. root is "" while the host has not installed it.
func checkBinary(ctx context.Context, c check, root string) {
	if path := os.Getenv(binaryVariable); path != "" {
		if fix := "correct or unset " + binaryVariable; isFile(path) {
			checkRuns(ctx, c, path, root, fix)
		} else {
			c.fail(binaryVariable+" names "+path+", which is not a file", fix)
		}
		return
	}
	if root == "" {
		return
	}
	if path := filepath.Join(root, "prebuilt", platform(), setup.Executable()); isFile(path) {
		checkRuns(ctx, c, path, root, "install the plugin again")
	} else if path := filepath.Join(root, "bin", setup.Executable()); isFile(path) {
		checkRuns(ctx, c, path, root, "run `make build` in "+root)
	} else {
		checkBuild(ctx, c, root)
	}
}

func checkRuns(ctx context.Context, c check, path, root, fix string) {
	manifest, _ := os.ReadFile(filepath.Join(root, "package.json"))
	wanted := gjson.GetBytes(manifest, "version").Str
	switch version, err := versionOf(ctx, path); {
	case err != nil:
		c.fail(err.Error(), fix)
	case root != "" && version != wanted:
		c.fail(fmt.Sprintf("%s is version %s, and the plugin is %s", path, version, wanted), fix)
	default:
		c.ok(path + ", version " + version)
	}
}

func checkBuild(ctx context.Context, c check, root string) {
	key, err := sourceKey(root)
	if err != nil {
		c.fail("the plugin has neither a binary nor all of its source: "+err.Error(), "install the plugin again")
		return
	}
	build := filepath.Join(setup.CacheDir(), setup.Name, "builds", key)
	if path := filepath.Join(build, setup.Executable()); isFile(path) {
		checkRuns(ctx, c, path, root, "delete "+build+", and it is built again")
		return
	}
	meanwhile := "; nothing is pruned meanwhile"
	if isFile(setup.CommandPath()) {
		meanwhile = "; the previous binary serves meanwhile"
	}
	log := lastLog(build)
	info, noLog := os.Stat(log)
	_, noGo := exec.LookPath("go")
	switch {
	case noLog == nil && isFile(log+".failed"):
		c.fail("the background build failed"+meanwhile, "read "+log+", mend the cause, and delete that folder to try again")
	case noLog == nil && time.Since(info.ModTime()).Abs() < builderDead:
		c.warn("the binary is being built"+meanwhile, "wait a minute or two")
	case noGo != nil:
		c.fail("the plugin has no binary, and Go is not on PATH to build one"+meanwhile, "install a release tag (see docs/install.md), or install Go and "+c.host.restart)
	default:
		c.warn("the binary has not been built yet"+meanwhile, "start "+c.host.name+", which builds it in the background")
	}
}

func lastLog(build string) (last string) {
	for attempt := 1; ; attempt++ {
		log := filepath.Join(build, fmt.Sprintf("build-%d.log", attempt))
		if !isFile(log) {
			return last
		}
		last = log
	}
}

func sourceKey(root string) (string, error) {
	files := []string{"go.mod", "go.sum"}
	for _, top := range []string{"cmd", "internal"} {
		err := fs.WalkDir(os.DirFS(root), top, func(path string, item fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			ignored := strings.HasPrefix(item.Name(), ".") || item.Name() == "testdata" || strings.HasSuffix(item.Name(), "_test.go")
			if ignored && item.IsDir() {
				return fs.SkipDir
			} else if !ignored && !item.IsDir() {
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return "", err
		}
	}
	slices.Sort(files)
	hash := sha256.New()
	fmt.Fprint(hash, platform())
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(root, file))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%s\x00%d\x00%s", file, len(content), content)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), nil
}

// platform is in Node's names.
func platform() string {
	return strings.NewReplacer("windows", "win32", "amd64", "x64").Replace(runtime.GOOS + "-" + runtime.GOARCH)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

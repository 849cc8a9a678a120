package setup

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

func hostPackages() string { return filepath.Join(CacheDir(), "opencode", "npm") }

// installedCopy finds where OpenCode has installed a spec, or gives "". It keeps a git package under a hash of the spec,
// any other under the spec itself, and in there one folder for each time that it installed it.
func installedCopy(spec string) string {
	names := []string{spec, spec + "@latest"}
	hash := fmt.Sprintf("-%.6x", sha256.Sum256([]byte(spec)))
	items, _ := os.ReadDir(hostPackages())
	for _, item := range items {
		if strings.HasSuffix(item.Name(), hash) {
			names = []string{item.Name()}
		}
	}
	for _, name := range names {
		installs, _ := os.ReadDir(filepath.Join(hostPackages(), name))
		newest := ""
		for _, install := range installs {
			if strings.Trim(install.Name(), "0123456789") == "" {
				newest = filepath.Join(hostPackages(), name, install.Name())
			}
		}
		if newest == "" {
			continue
		}
		manifest, _ := os.ReadFile(filepath.Join(newest, "package.json"))
		if dir := filepath.Join(newest, "node_modules", gjson.GetBytes(manifest, "dependencies.@keys.0").Str); packageName(dir) != "" {
			return dir
		}
	}
	return ""
}

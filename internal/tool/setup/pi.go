package setup

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/pi"
	"fast-opencode-compaction/internal/jsonc"
)

// Pi is what Pi's settings say of the plugin in one directory. Setup only reads them; `pi install` writes them.
type Pi struct {
	Packages []PiPackage // the user's before the project's
	Trusted  bool        // Pi loads the project's files without asking
}

// PiPackage is an entry of ours in a list of packages.
type PiPackage struct {
	Plugin
	Untrusted bool
}

// LoadPi reads the user's settings and those of directory, which is absolute.
func LoadPi(directory string) Pi {
	agent := pi.AgentDir()
	found := Pi{Trusted: piTrusts(agent, directory)}
	for _, dir := range []string{agent, filepath.Join(directory, ".pi")} {
		source := filepath.Join(dir, "settings.json")
		for _, entry := range readJSON(source).Get("packages").Array() {
			if entry.IsObject() {
				entry = entry.Get("source")
			}
			p := PiPackage{Plugin{Source: source, Spec: entry.Str, Kind: Ours}, dir != agent && !found.Trusted}
			folder := piFolder(dir, p.Spec)
			if IsPackage(folder) {
				p.Dir = folder
			}
			if p.Dir != "" || filepath.Base(folder) == Name && !exists(folder) {
				found.Packages = append(found.Packages, p)
			}
		}
	}
	return found
}

// piTrusts takes the nearest decision that Pi has saved, or else its default.
func piTrusts(agent, directory string) bool {
	decisions := readJSON(filepath.Join(agent, "trust.json")).Map()
	for _, dir := range slices.Backward(ancestors(resolved(directory))) {
		if decisions[dir].IsBool() {
			return decisions[dir].Bool()
		}
	}
	return readJSON(filepath.Join(agent, "settings.json")).Get("defaultProjectTrust").Str == "always"
}

// piRepository picks the host and the path out of a git source.
var piRepository = regexp.MustCompile(`^(?:(?:git:)?\w+://|git:)(?:[^/@]+@)?([^/:]+)(?::\d+)?[/:]([^@#]+?)(?:\.git)?/?(?:[@#].*)?$`)

// piFolder gives the place of a package that the settings in dir list.
func piFolder(dir, spec string) string {
	if parts := piRepository.FindStringSubmatch(spec); parts != nil {
		return filepath.Join(dir, "git", parts[1], parts[2])
	}
	return absolute(spec, dir)
}

// readJSON gives nothing for a file that is missing or broken.
func readJSON(path string) gjson.Result {
	text, _ := os.ReadFile(path)
	text, _ = jsonc.Object(text)
	return gjson.ParseBytes(text)
}

// Package setup reads OpenCode's configuration, adds the plugin and its project files, and takes them out again.
// docs/install.md describes what it writes.
package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/jsonc"
)

// Name is the name of the plugin, its package, its binary and its MCP server.
const Name = "fast-opencode-compaction"

const contentVariable = "OPENCODE_CONFIG_CONTENT"

// Host is OpenCode's configuration as it applies in one directory.
type Host struct {
	Plugins []Plugin // in the order of loading
	Servers []Server // the MCP servers that run our binary
	Broken  []Broken
}

// Broken is a source of configuration that cannot be read. OpenCode ignores the whole of it.
type Broken struct {
	Err            error // names the source and the line
	MentionsPlugin bool  // the text has the plugin's name in it, and so may hold its entry
}

// Load reads every local source of configuration, in OpenCode's order.
func Load(directory string) (*Host, error) {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	user, err := userDir()
	if err != nil {
		return nil, err
	}
	var files, folders []string
	if !slices.Contains([]string{"1", "true"}, strings.ToLower(cmp.Or(os.Getenv("OPENCODE_CONFIG_PROJECT_DISABLE"), os.Getenv("OPENCODE_DISABLE_PROJECT_CONFIG")))) {
		for _, dir := range ancestors(directory) {
			files = append(files, configFiles(dir)...)
			folders = append(folders, filepath.Join(dir, ".opencode"))
		}
	}
	if explicit := os.Getenv("OPENCODE_CONFIG"); explicit != "" {
		files = slices.Insert(files, 0, explicit)
	}
	for _, folder := range folders {
		files = append(files, configFiles(folder)...)
	}

	host := &Host{}
	for _, folder := range slices.Concat([]string{user}, folders, []string{systemDir()}) {
		host.discover(folder)
	}
	host.readFiles(slices.Concat(configFiles(user), files))
	if content := os.Getenv(contentVariable); content != "" {
		host.read(contentVariable, directory, content)
	}
	host.readFiles(configFiles(systemDir()))
	return host, nil
}

func (h *Host) readFiles(paths []string) {
	seen := map[string]bool{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || seen[resolved(path)] {
			continue
		}
		seen[resolved(path)] = true
		if err != nil {
			h.Broken = append(h.Broken, Broken{Err: err})
			continue
		}
		h.read(path, filepath.Dir(path), string(text))
	}
}

func (h *Host) read(source, dir, text string) {
	plain, err := jsonc.Object([]byte(substitute(text, dir)))
	if err != nil {
		h.Broken = append(h.Broken, Broken{fmt.Errorf("%s: %w", source, err), strings.Contains(text, Name)})
		return
	}
	settings := gjson.ParseBytes(plain).Map()
	for _, key := range []string{"plugin", "plugins"} { // the first is OpenCode 1's name
		for _, entry := range settings[key].Array() {
			if settings[key].IsArray() {
				h.addPlugin(source, dir, key, entry)
			}
		}
	}
	h.addServers(source, settings["mcp"])
	h.addServers(source, settings["mcp"].Get("servers"))
}

// substitute fills in {env:NAME} and {file:PATH}.
func substitute(text, dir string) string {
	return regexp.MustCompile(`\{(env|file):[^}]+\}`).ReplaceAllStringFunc(text, func(reference string) string {
		kind, name, _ := strings.Cut(reference[1:len(reference)-1], ":")
		value := os.Getenv(name)
		if kind == "file" {
			content, _ := os.ReadFile(absolute(name, dir)) // the host, too, takes a missing file as empty
			value = strings.TrimSpace(strings.TrimPrefix(string(content), bom))
		}
		quoted, _ := json.Marshal(value)
		return string(quoted[1 : len(quoted)-1])
	})
}

func configFiles(dir string) []string {
	return []string{filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")}
}

// ancestors lists the folders from the file system's root down to dir.
func ancestors(dir string) []string {
	if parent := filepath.Dir(dir); parent != dir {
		return append(ancestors(parent), dir)
	}
	return []string{dir}
}

func userDir() (string, error) {
	if dir := os.Getenv("OPENCODE_CONFIG_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := xdg("XDG_CONFIG_HOME", ".config")
	return filepath.Join(dir, "opencode"), err
}

// CacheDir gives the folder that holds both OpenCode's cache and ours.
func CacheDir() string {
	dir, _ := xdg("XDG_CACHE_HOME", ".cache")
	return dir
}

// xdg ignores each system's own conventions, as OpenCode does.
func xdg(variable, fallback string) (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		return filepath.Abs(dir)
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, fallback), err
}

func systemDir() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/opencode"
	case "windows":
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "opencode")
	}
	return "/etc/opencode"
}

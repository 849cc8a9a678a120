package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/natefinch/atomic"
)

const (
	bom      = "\uFEFF"
	maxLinks = 40
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// resolved follows symbolic links, also to a file that does not exist yet.
func resolved(path string) string {
	for range maxLinks {
		if parent := filepath.Dir(path); parent != path {
			path = filepath.Join(resolved(parent), filepath.Base(path))
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		if real, err := filepath.EvalSymlinks(path); err == nil {
			return real
		}
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break // a loop
		}
		path = target
	}
	return path
}

// readText gives "" for a file that does not exist.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) { // Codex can leave a file named .codex
		return "", nil
	}
	return string(data), err
}

// writeText replaces the file behind path in one step. mode is for a new file; an existing one keeps its own.
func writeText(path, text string, mode fs.FileMode) error {
	path = resolved(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o200 == 0 {
		return fmt.Errorf("%s is read-only", path)
	}
	// Opening gives a new file its mode under the umask, which atomic.WriteFile then keeps.
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	file.Close()
	return atomic.WriteFile(path, strings.NewReader(text))
}

func lineEnd(text string) string {
	if at := strings.IndexByte(text, '\n'); at > 0 && text[at-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

func lineOf(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// absolute resolves a path that a configuration in dir names.
func absolute(path, dir string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Package gitleaks compares the redactor with gitleaks' default rules. It is a module of its own so that gitleaks
// and its dependencies stay out of the product. Run it here with: go test -v .
package gitleaks

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zricethezav/gitleaks/v8/detect"

	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/redact/redacttest"
)

func TestMadeUpSecrets(t *testing.T) {
	detector, err := detect.NewDetectorDefaultConfig()
	require.NoError(t, err)
	samples := redacttest.Samples(2027)
	ours, theirs := 0, 0
	for _, sample := range samples {
		if assert.NotContains(t, redact.Text(sample.Text), sample.Secret, sample.Name) {
			ours++
		}
		if len(detector.DetectString(sample.Text)) > 0 {
			theirs++
		} else {
			t.Logf("gitleaks misses: %s", sample.Name)
		}
	}
	t.Logf("of %d secrets, redact finds %d and gitleaks %d", len(samples), ours, theirs)
}

// These packages speak of tokens, keys and passwords throughout, and hold no secret.
func TestOrdinaryCode(t *testing.T) {
	detector, err := detect.NewDetectorDefaultConfig()
	require.NoError(t, err)
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	lines, ours, theirs := 0, 0, 0
	for _, pkg := range []string{"net/http", "net/url", "net/smtp", "crypto/tls", "crypto/x509", "go/parser", "encoding/json", "database/sql"} {
		paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(goroot)), "src", pkg, "*.go"))
		require.NoError(t, err)
		for _, path := range paths {
			if strings.Contains(filepath.Base(path), "_test") { // x509_test_import.go holds a private key too
				continue
			}
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			lines += strings.Count(string(source), "\n")
			ours += strings.Count(redact.Text(string(source)), redact.Mask)
			theirs += len(detector.DetectString(string(source)))
		}
	}
	t.Logf("in %d lines of Go, redact masks %d places and gitleaks reports %d", lines, ours, theirs)
	assert.Less(t, ours, lines/5000)
}

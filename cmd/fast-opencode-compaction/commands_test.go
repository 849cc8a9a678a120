package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var update = flag.Bool("update", false, "write docs/commands.md")

const commandsPreface = "# Commands\n\nThis page is the commands' own help. `go test ./cmd/... -run Documented -update` writes it.\n" +
	"`" + name + " completion bash|zsh|fish|powershell` prints a script for shell completion.\n"

func describe(t *testing.T, page io.Writer, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		assert.NotEmpty(t, cmd.Example, cmd.CommandPath())
		fmt.Fprintf(page, "\n## `%s`\n\n```text\n%s\n\nUsage: %s\n", strings.TrimPrefix(cmd.CommandPath(), name+" "), strings.TrimSpace(cmd.Short+".\n\n"+cmd.Long), cmd.UseLine())
		if cmd.HasAvailableLocalFlags() {
			fmt.Fprint(page, "\n", cmd.LocalFlags().FlagUsages())
		}
		fmt.Fprintf(page, "\nExamples:\n%s\n```\n", cmd.Example)
		describe(t, page, cmd)
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	const path = "../../docs/commands.md"
	var page strings.Builder
	page.WriteString(commandsPreface)
	describe(t, &page, newRootCommand())
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, page.String(), string(written), "run this test with -update")
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md", "../../PROTOCOL.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(string(text), -1) {
			assert.FileExists(t, filepath.Join(filepath.Dir(page), link[1]), page)
		}
	}
}

func TestTheVersionIsThePackages(t *testing.T) {
	manifest, err := os.ReadFile("../../package.json")
	require.NoError(t, err)
	assert.Equal(t, gjson.GetBytes(manifest, "version").Str, version)
}

package main

import (
	"cmp"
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

const commandsPreface = "# Commands\n\nEach one's `--help` adds details and examples, and `completion` prints a script for your shell.\n" +
	"`go test ./cmd/... -run Documented -update` writes this page.\n"

func describe(t *testing.T, page io.Writer, cmd *cobra.Command) {
	assert.NotEmpty(t, cmd.Example, cmd.CommandPath())
	fmt.Fprintf(page, "\n**`%s`**: %s.\n", strings.TrimSuffix(strings.TrimPrefix(cmd.UseLine(), name+" "), " [flags]"), cmd.Short)
	if cmd.HasAvailableLocalFlags() {
		fmt.Fprintln(page)
	}
	for line := range strings.Lines(cmd.LocalFlags().FlagUsages()) {
		fmt.Fprint(page, "  ", line) // which makes four spaces, and so a code block
	}
	for _, child := range cmd.Commands() {
		describe(t, page, child)
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	const path = "../../docs/commands.md"
	var page strings.Builder
	page.WriteString(commandsPreface)
	root := newRootCommand()
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", group.ID)
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describe(t, &page, cmd)
			}
		}
	}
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
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))))
			if assert.NoError(t, err, page) && link[2] != "" {
				heading := regexp.MustCompile(`(?im)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
				assert.True(t, heading.Match(target), "%s: %s", page, link[0])
			}
		}
	}
}

func TestTheVersionIsThePackages(t *testing.T) {
	manifest, err := os.ReadFile("../../package.json")
	require.NoError(t, err)
	assert.Equal(t, gjson.GetBytes(manifest, "version").Str, version)
}

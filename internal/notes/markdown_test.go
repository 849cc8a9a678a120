package notes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// checkRoundTrip writes a note between two others, and reads it back as an editor or git may have left the file.
func checkRoundTrip(t require.TestingT, note Note) {
	note, err := note.checked()
	if err != nil {
		return
	}
	file := format([]Note{{Text: "before"}, note, {Text: "after"}})
	for _, end := range []string{"\n", "\r\n", " \t\n"} {
		read, err := parse(strings.ReplaceAll(file, "\n", end))
		require.NoError(t, err, file)
		require.Len(t, read, 3, file)
		read[1].Time = note.Time
		require.Equal(t, note, read[1], file)
	}
}

func TestAnyNoteSurvivesMarkdown(t *testing.T) {
	pieces := []string{"\n", "\n", "\r", " ", "\t", "## ", "#", "```", "````", "~~~", "note", " quoted", `"`, `\`, "a", "é", "\x00", "\ufeff", "<<<<<<< ", pinnedMark, unnamedMark}
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(parts []string) string { return strings.Join(parts, "") })
	for seed := range 3000 {
		checkRoundTrip(t, Note{Text: text.Example(seed), Pinned: seed%2 == 0})
		checkRoundTrip(t, Note{Name: text.Example(seed), Text: "a", Pinned: seed%2 == 0})
	}
}

func TestOrdinaryMarkdownIsWrittenAsItIs(t *testing.T) {
	const text = "### Steps\n\n```sh\n## a comment\nmake\n```"
	assert.Equal(t, preamble+"\n## build (pinned)\n\n"+text+"\n", format([]Note{{Name: "build", Text: text, Pinned: true}}))
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for file, cause := range map[string]string{
		"- a list\n- of things":        "it has no notes",
		"## a\n```\nb\n## c\nd":        "line 2: this code fence is never closed",
		"## a\n<<<<<<< HEAD\nb":        "line 2: a merge conflict",
		"## a\n```note quoted\nb\n```": "line 1: each line",
		"## a\ncaf\xe9":                "line 1: the note is not UTF-8",
	} {
		_, err := parse(file)
		assert.ErrorContains(t, err, cause)
	}
	list, err := parse(format(nil))
	assert.NoError(t, err)
	assert.Empty(t, list)
}

package setup

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAgentsBlockComesAndGoesWithoutATrace(t *testing.T) {
	for _, before := range []string{"", bom, "\n", "a", "a\n", "a\n\n", "a\r\nb", "a\r\nb\r\n", bom + "a\n", "a\nb\r\n", "a\rb\r"} {
		after, err := withAgentsBlock(before)
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(after, before))
		require.Contains(t, after, lineEnd(before)+"## Project memory"+lineEnd(before))

		again, err := withAgentsBlock(after)
		require.NoError(t, err)
		require.Equal(t, after, again)
		undone, err := withoutAgentsBlock(after)
		require.NoError(t, err)
		require.Equal(t, before, undone)
	}
}

func TestAnOlderBlockIsRefreshedInPlace(t *testing.T) {
	text, err := withAgentsBlock("a\n" + markdownMarkers.wrap("older\n", "\n") + "\nb\n")
	require.NoError(t, err)
	require.Equal(t, "a\n"+markdownMarkers.wrap(agentsTemplate, "\n")+"\nb\n", text)
}

func TestABlockSurvivesGitsLineEnds(t *testing.T) {
	text, _ := withAgentsBlock("a\n")
	text, err := withoutAgentsBlock(strings.ReplaceAll(text, "\n", "\r\n"))
	require.NoError(t, err)
	require.Equal(t, "a\r\n", text)
}

//go:build long

package notes

import "testing"

func FuzzMarkdown(f *testing.F) {
	f.Add("name", "## a (pinned)\n```note\nb\n```\n## (unnamed)\n```note quoted\n\"c \\r\"\n```")
	f.Fuzz(func(t *testing.T, name, text string) {
		checkRoundTrip(t, Note{Name: name, Text: text})
		list, _ := parse(text)
		for _, note := range list {
			checkRoundTrip(t, note)
		}
	})
}

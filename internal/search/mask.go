package search

import (
	"regexp"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/redact"
)

// Mask removes secrets for a model, except from its own conversation: the others may have been meant for another provider.
type Mask struct{ OwnSession string }

// foldLabel finds, in a fold's list, what stands between a tool's name and its id. That is cut from a longer text, so its
// secrets can no longer be told. The ids lead to the whole records.
var foldLabel = regexp.MustCompile(`(?m)^((?:\d+\. |   )\S+) .*(; recall id=\w+)$`)

// Record works on the whole record, since a piece of one may lack what shows it to be secret.
func (m Mask) Record(hit archive.Hit) archive.Hit {
	if hit.Session != m.OwnSession {
		hit.Title, hit.Input, hit.Text = redact.Text(hit.Title), redact.JSON(hit.Input), redact.Text(hit.Text)
		hit.Files = nil // a screenshot cannot be redacted
		if hit.Kind == conversation.FoldRecord {
			hit.Text = foldLabel.ReplaceAllString(hit.Text, "$1$2")
		}
	}
	return hit
}

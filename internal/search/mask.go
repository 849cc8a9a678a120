package search

import (
	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/redact"
)

// Mask removes secrets for a model, except from its own conversation: the others may have been meant for another provider.
type Mask struct{ OwnSession string }

// Record works on the whole record, since a piece of one may lack what shows it to be secret.
func (m Mask) Record(hit archive.Hit) archive.Hit {
	if hit.Session != m.OwnSession {
		hit.Title, hit.Input, hit.Text = redact.Text(hit.Title), redact.JSON(hit.Input), redact.Text(hit.Text)
		hit.Files = nil // a screenshot cannot be redacted
	}
	return hit
}

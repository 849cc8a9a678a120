package conversation

import "strings"

// BytesPerToken is an estimate. Providers report 2.5 to 4.2 on coding sessions.
const BytesPerToken = 3

const (
	partTokens = 8 // role and framing
	fileTokens = 1500
)

// Size measures a request, or a piece of one, in each of the ways that providers limit.
type Size struct {
	Tokens    int // estimated
	Bytes     int // of texts and attachments
	Images    int
	Documents int // attachments that are not images
	Items     int // messages
}

// Plus adds two sizes.
func (s Size) Plus(o Size) Size {
	return Size{s.Tokens + o.Tokens, s.Bytes + o.Bytes, s.Images + o.Images, s.Documents + o.Documents, s.Items + o.Items}
}

// Minus subtracts a size.
func (s Size) Minus(o Size) Size {
	return s.Plus(Size{-o.Tokens, -o.Bytes, -o.Images, -o.Documents, -o.Items})
}

// Tokens estimates what a provider counts for that many bytes of text.
func Tokens(bytes int) int { return (bytes + BytesPerToken - 1) / BytesPerToken }

// TextSize gives the size of a part with that many bytes of text.
func TextSize(bytes int) Size { return Size{Tokens: partTokens + Tokens(bytes), Bytes: bytes} }

// Size measures the part. A file counts the same number of tokens whatever its encoded length.
func (p *Part) Size() Size {
	size := TextSize(len(p.Text))
	for _, file := range p.Files {
		size.Tokens, size.Bytes = size.Tokens+fileTokens, size.Bytes+len(file.URI)
		if strings.HasPrefix(file.Mime, "image/") {
			size.Images++
		} else {
			size.Documents++
		}
	}
	return size
}

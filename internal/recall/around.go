package recall

import (
	"fmt"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/textutil"
)

const maxAround = 20

// around gives a record among the messages around it, on one page. The record itself is as it would be alone, since some
// models fill every field. The others share the room of one more page.
func (r Reader) around(a *archive.Archive, centre archive.Hit, count int) (Reply, error) {
	hits, err := a.Around(centre, min(count, maxAround))
	if err != nil {
		return Reply{}, err
	}
	return r.among(a, centre, hits)
}

func (r Reader) among(a *archive.Archive, centre archive.Hit, hits []archive.Hit) (Reply, error) {
	reply, err := r.page(a, centre, 0)
	var texts []string
	for _, hit := range hits {
		if hit.Seq == centre.Seq && hit.Ref == centre.Ref {
			texts = append(texts, reply.Text)
			continue
		}
		hit = r.mask().Record(hit)
		text := textutil.Head(hit.Text, pageBytes/(len(hits)-1))
		if len(text) < len(hit.Text) {
			text += fmt.Sprintf("\n[%d more bytes: call again with this id and offset=%d]", len(hit.Text)-len(text), len(text))
		}
		heading := Heading(hit.Record)
		if hit.Author != "" {
			heading += r.origin(hit)
		}
		texts = append(texts, heading+"\n"+text)
	}
	reply.Text = strings.Join(texts, "\n\n")
	return reply, err
}

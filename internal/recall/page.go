package recall

import (
	"fmt"
	"strings"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

const pageBytes = 24_000

// Body gives a record's content exactly.
func Body(record conversation.Record) string {
	if record.Kind != conversation.ToolRecord {
		return record.Text
	}
	label := "Result"
	if record.Failed {
		label = "Error"
	}
	return "Input: " + record.Input + "\n" + label + ":\n" + record.Text
}

// Heading names a record in one line.
func Heading(record conversation.Record) string {
	heading := "id=" + record.Ref.String() + " " + string(record.Kind)
	if record.Kind == conversation.ToolRecord {
		heading += " " + conversation.Line(record.Tool+" "+conversation.ActionOf(record.Tool, record.Input).Subject, 120)
	}
	if record.Time != 0 {
		heading += ", " + time.UnixMilli(record.Time).UTC().Format(time.RFC3339)
	}
	return heading
}

// Page gives the part of a record that starts at offset. Its attachments come with the first page.
func Page(a *archive.Archive, hit archive.Hit, offset int) (Reply, error) {
	body := Body(hit.Record)
	if offset < 0 || offset > 0 && offset >= len(body) {
		return Reply{Text: fmt.Sprintf("Offset %d is outside id=%s, which has %d bytes.", offset, hit.Ref, len(body))}, nil
	}
	start := len(conversation.Head(body, offset))
	page := conversation.Head(body[start:], pageBytes)
	end := start + len(page)
	if cut := strings.LastIndexByte(page, '\n'); end < len(body) && cut > pageBytes*9/10 {
		page, end = page[:cut+1], start+cut+1
	}

	reply := Reply{Text: Heading(hit.Record)}
	if start == 0 {
		reply.Files = hit.Files
	}
	if start == 0 && hit.Kind == conversation.ToolRecord {
		reasoning, err := a.Reasoning(hit)
		if err != nil {
			return Reply{}, err
		}
		for _, ref := range reasoning {
			reply.Text += "; its reasoning is id=" + ref.String()
		}
	}
	reply.Text += "\n" + page
	if end < len(body) {
		reply.Text += fmt.Sprintf("\n[%d more bytes: call again with this id and offset=%d]", len(body)-end, end)
	}
	return reply, nil
}

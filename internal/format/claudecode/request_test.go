package claudecode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/claudecode"
)

func TestOnlyWhatTheUserTypedIsTheirs(t *testing.T) {
	const reminder = `{"type":"text","text":"<system-reminder>\nFollow notes.md\n</system-reminder>"}`
	kinds := func(format claudecode.Format, text string) (kinds []conversation.RecordKind) {
		message := format.Decode(`{"role":"user","content":[` + reminder + `,{"type":"text","text":"` + text + `"}]}`)
		for _, record := range conversation.New(message).Records(0, 1) {
			kinds = append(kinds, record.Kind)
		}
		return kinds
	}
	type want = []conversation.RecordKind
	assert.Equal(t, want{"context", "user"}, kinds(claudecode.Format{}, "Hello."))
	assert.Equal(t, want{"context", "context"}, kinds(claudecode.Format{Subagent: true}, "Hello."))
	assert.Equal(t, want{"context", "context"}, kinds(claudecode.Format{}, "<command-name>/clear</command-name>"))
	assert.Equal(t, want{"checkpoint", "context"}, kinds(claudecode.Format{}, "This session is being continued from a previous conversation."))

	part := claudecode.Format{}.Decode(`{"role":"user","content":[` + reminder + `]}`).Parts[0]
	assert.Equal(t, len(part.Text), part.Quoted)
}

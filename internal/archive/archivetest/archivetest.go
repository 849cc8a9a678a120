// Package archivetest fills archives for tests and benchmarks.
package archivetest

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// Open opens the archive in dir until the test ends.
func Open(t testing.TB, dir string) *archive.Archive {
	t.Helper()
	a, err := archive.Open(dir)
	require.NoError(t, err)
	t.Cleanup(a.Close)
	return a
}

// Add appends records to a conversation, and gives them with their ids. A record with no source gets one.
func Add(t testing.TB, a *archive.Archive, c archive.Conversation, records ...conversation.Record) []conversation.Record {
	t.Helper()
	for i := range records {
		if records[i].Ref = records[i].Hash(); records[i].Source == "" {
			records[i].Source = records[i].Ref.String() + "#" + strconv.Itoa(i)
		}
	}
	require.NoError(t, a.Update(context.Background(), func(tx *archive.Tx) error {
		id, err := tx.Touch(c)
		if err != nil {
			return err
		}
		return tx.Append(id, records...)
	}))
	return records
}

// Said gives a message of the user's for each text.
func Said(texts ...string) []conversation.Record {
	records := make([]conversation.Record, len(texts))
	for i, text := range texts {
		records[i] = conversation.Record{Kind: conversation.UserRecord, Text: text}
	}
	return records
}

// Call gives a tool call with its result.
func Call(tool, input, result string) conversation.Record {
	return conversation.Record{Kind: conversation.ToolRecord, Tool: tool, Input: input, Text: result}
}

// Prose makes text whose words are as unevenly common as a real language's. It is the same on every run.
type Prose struct{ ranks *rand.Zipf }

// NewProse starts at the first word.
func NewProse() Prose { return Prose{rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 2, 50_000)} }

// Word gives the word of a rank; 0 is the commonest.
func Word(rank int) string {
	const consonants, vowels = "bcdfghjklmnprtvz", "aiou"
	var word []byte
	for rank++; rank > 0; rank /= len(consonants) * len(vowels) {
		word = append(word, consonants[rank%len(consonants)], vowels[rank/len(consonants)%len(vowels)])
	}
	return string(word) + "x"
}

// Text gives the next bytes of text, or a few more, in lines of ten words.
func (p Prose) Text(bytes int) string {
	var text strings.Builder
	for i := 1; text.Len() < bytes; i++ {
		text.WriteString(Word(int(p.ranks.Uint64())))
		if i%10 == 0 {
			text.WriteByte('\n')
		} else {
			text.WriteByte(' ')
		}
	}
	return text.String()
}

// Calls gives reads of different files, each with a result of about that many bytes.
func (p Prose) Calls(count, bytes int) []conversation.Record {
	calls := make([]conversation.Record, count)
	for i := range calls {
		calls[i] = Call("read", `{"path":"src/file`+strconv.Itoa(i)+`.go"}`, p.Text(bytes))
	}
	return calls
}

// Words gives the words of those ranks as a query.
func Words(ranks ...int) string {
	words := make([]string, len(ranks))
	for i, rank := range ranks {
		words[i] = Word(rank)
	}
	return strings.Join(words, " ")
}

// Fill stores and indexes messages of 400 bytes, in conversations of 500 that the projects take in turn. Nearly all of them
// hold word 0, a quarter word 30, 3% word 300 and 0.3% word 3000. Each conversation opens in Chinese.
func Fill(t testing.TB, a *archive.Archive, messages int, projects ...string) {
	prose := NewProse()
	for session := range messages / 500 {
		texts := []string{"第" + strconv.Itoa(session) + "次数据库迁移失败"}
		for len(texts) < 500 {
			texts = append(texts, prose.Text(400))
		}
		Add(t, a, archive.Conversation{Session: strconv.Itoa(session), Project: projects[session%len(projects)]}, Said(texts...)...)
	}
	require.NoError(t, a.Index(t.Context(), 8<<20))
	require.NoError(t, a.Checkpoint(t.Context()))
}

package search

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
)

func whole(a *archive.Archive) retriever {
	return func(ctx context.Context, q Query) ([]Hit, error) { return Run(ctx, q, a) }
}

func said(kind conversation.RecordKind, text string) conversation.Record {
	return conversation.Record{Kind: kind, Text: text}
}

// Each query has another word that matches elsewhere, so that no search for substrings stands in.
func TestAWordIsFoundInAnySpelling(t *testing.T) {
	for _, pair := range [][2]string{
		{"rate limiter", "rateLimiter"}, {"rate_limiter", "RateLimiter"}, {"ratelimiter", "rate-limiter"}, {"ratelimiter", "rate limiter"},
		{"user_id", "userID"}, {"e-mail", "email"}, {"set up", "setup"}, {"utf-8", "UTF8"},
		{"colour", "colors"}, {"serialisation", "serialization"}, {"analysed", "analyzing"}, {"centre", "center"}, {"grey", "gray"}, {"chose", "choosing"},
		{"caf\u00e9", "cafe\u0301"}, {"Straße", "STRASSE"}, {"ｒｅｄｉｓ", "redis"}, {"ﬁle", "file"}, {"Łódź", "lodz"}, {"ёлка", "ЕЛКА"}, {"ΟΔΟΣ", "οδός"},
		{"ｻｰﾊﾞｰ", "サーバー"}, {"\u304b\u3099っこう", "がっこう"}, {"\u1112\u1161\u11ab\u1100\u1173\u11af", "한글을"}, {"हिन्दी", "हिन्दी"},
		{"怎么修复超时", "超时改为三十秒"}, {"設定変更", "設定を変更しました"}, {"ฐานข้อมูล", "ย้ายฐานข้อมูลแล้ว"},
	} {
		for i, query := range pair {
			text := "see " + pair[1-i] + " here"
			a, err := archive.OpenMemory()
			require.NoError(t, err)
			archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said(text, "decoy", "nothing")...)
			assert.ElementsMatch(t, []string{text, "decoy"}, foundTexts(t, whole(a), Query{Text: "decoy " + query}), query)
			hits, err := Run(t.Context(), Query{Text: query, Limit: 1, Mask: Mask{}.Record}, a)
			require.NoError(t, err)
			assert.NotEmpty(t, Describe(hits)[0].Terms, "%s is marked in %s", query, text)
			a.Close()
		}
	}
	a := archiveOf(t, "func parseHTTPRequest(sha256sum)", "decoy")
	for _, part := range []string{"parsing", "http", "requests", "httpRequest", "sha256"} {
		assert.Len(t, foundTexts(t, whole(a), Query{Text: "decoy " + part}), 2, part)
	}
}

func TestAnOldRecordOutlastsNewerOnesWithItsWords(t *testing.T) {
	const note, message = "We drop redis: its failover lost sessions.", "Let us drop redis."
	a := archiveOf(t, message)
	archivetest.Add(t, a, archive.Conversation{Session: archive.NotesPrefix + "/p", Project: "/p"}, said(conversation.NoteRecord, note))
	var later []conversation.Record
	for i := range 1200 {
		text := fmt.Sprint("redis connected, and then came a long wait for run ", i, ", at the end of which there was a drop in the load")
		later = append(later, said(conversation.AssistantRecord, text), archivetest.Call("shell", "{}", text), archivetest.Call("shell", "{}", text+"!"))
	}
	archivetest.Add(t, a, archive.Conversation{Session: "later", Project: "/p"}, later...)
	assert.Equal(t, []string{note, message}, foundTexts(t, whole(a), Query{Text: "why did we drop redis", Limit: 2}))
}

func TestWhatWasDecidedOutranksTheRest(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	ordered := []conversation.Record{
		said(conversation.UserRecord, "We decided: the queue gets a retry limit."),
		said(conversation.AssistantRecord, "One idea is that the queue gets a retry limit."),
		said(conversation.AssistantRecord, "Let me look at the queue and its retry limit."),
		archivetest.Call("shell", "{}", "queue: retry limit"),
	}
	var want []string
	for i, record := range ordered { // the best is the oldest
		archivetest.Add(t, a, archive.Conversation{Session: fmt.Sprint(i)}, record)
		want = append(want, record.Text)
	}
	assert.Equal(t, want, foundTexts(t, whole(a), Query{Text: "retry limit of the queue"}))
}

func TestAnExcerptShowsWholeWords(t *testing.T) {
	a := archiveOf(t, "import os\nexport PATH\nIt listens on two ports.\n", "import sys")
	for _, query := range []string{"port", "which port?", "two ports"} {
		hits, err := Run(t.Context(), Query{Text: query, Limit: 5}, a)
		require.NoError(t, err)
		require.Len(t, hits, 1, query)
		assert.Equal(t, []string{"It listens on two ports."}, Describe(hits)[0].Lines, query)
	}
}

func TestAnIDIsFoundHoweverItIsCopied(t *testing.T) {
	a := archiveOf(t, "the original", "recall id= is how a marker starts")
	id := archivetest.Said("the original")[0].Hash().String()
	for _, form := range []string{"%s", "id=%s", "recall id=%s", "%s]", `"%s"`, "`%s`,", "“%s”", `{"id": "%s"}`, "recall %s",
		"[fast-opencode-compaction removed 2,000 characters, exit=0; recall id=%s\nx = 1]", "[recall id=%s lists them " + strings.Repeat("long ", 500) + "]"} {
		for _, literal := range []bool{false, true} {
			q := Query{Text: fmt.Sprintf(form, id), Literal: literal, Limit: 1}
			assert.Equal(t, []string{"the original"}, foundTexts(t, whole(a), q), q.Text)
			q.Project = "/another"
			assert.Empty(t, foundTexts(t, whole(a), q))
		}
	}
}

func TestPagesAgree(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	archivetest.Fill(t, a, 1000, "/p")
	all := foundTexts(t, whole(a), Query{Text: archivetest.Words(30, 300, 100), Limit: 140})
	for _, limit := range []int{1, 21, 61, 101} {
		assert.Equal(t, all[:limit], foundTexts(t, whole(a), Query{Text: archivetest.Words(30, 300, 100), Limit: limit}))
	}
}

func TestAFilterReachesPastTheBudget(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	records := []conversation.Record{said(conversation.AssistantRecord, "common")}
	for i := range postingBudget + 100 {
		records = append(records, said(conversation.UserRecord, fmt.Sprint("common ", i, " rare"[:5*min(1, i%100/99)])))
	}
	archivetest.Add(t, a, archive.Conversation{Session: "s", Project: "/p"}, records...)
	hits, err := Run(t.Context(), Query{Text: "rare common", Kinds: []conversation.RecordKind{"assistant"}, Limit: 5}, a)
	require.NoError(t, err)
	require.Len(t, hits, 1)
	assert.NotEmpty(t, hits[0].spellings, "by its words, not as a substring")
}

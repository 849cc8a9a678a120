package search

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/charlievieth/strcase"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
)

func find(a *archive.Archive) retriever { return literal(a, archive.Snapshot.Substring) }

func foundTexts(t *testing.T, search retriever, q Query) (texts []string) {
	t.Helper()
	if q.Limit == 0 {
		q.Limit = 1000
	}
	hits, err := search(t.Context(), q)
	require.NoError(t, err, "%q", q.Text)
	for _, hit := range hits {
		texts = append(texts, hit.Text)
	}
	return texts
}

func archiveOf(t *testing.T, texts ...string) *archive.Archive {
	a := archivetest.Open(t, t.TempDir())
	archivetest.Add(t, a, archive.Conversation{Session: "s", Project: "/p"}, archivetest.Said(texts...)...)
	return a
}

func TestFindAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	alphabet := []rune("aAkK\u212aéÉσςΣßẞıİᲓდ数据🙂\x00\n \"*%_-")
	var texts []string
	for i := range 200 {
		runes := make([]rune, 30)
		for j := range runes {
			runes[j] = alphabet[random.IntN(len(alphabet))]
		}
		texts = append(texts, fmt.Sprint(i, string(runes)))
	}
	a := archiveOf(t, texts[:150]...)
	require.NoError(t, a.Index(t.Context(), 1000))
	archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said(texts[150:]...)...)
	slices.Reverse(texts)

	for i := range 400 {
		runes := []rune(texts[random.IntN(len(texts))])[random.IntN(8):]
		q := Query{Text: string(runes[:1+random.IntN(1+i%20)]), Scope: archive.Scope{Session: "s"[:i%2]}}
		want := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strcase.Contains(text, q.Text) })
		require.Equal(t, want, foundTexts(t, find(a), q), "%q", q.Text)
	}
}

func TestFindsBytesThatAreNotUTF8(t *testing.T) {
	queries := []string{"caf\xe9 ol\xe9", "\x80数a", "0é\x80", "\xe2\x82 ", "\xff \xe2\x82\xe2\x82 0", "\xf0\xe2\x82\xe2\x82\xe2\x82"}
	for _, query := range queries {
		a := archiveOf(t, "before "+query+" after", "something else")
		require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
		hits, err := Run(t.Context(), Query{Text: query, Literal: true, Limit: 5}, a)
		require.NoError(t, err)
		require.Len(t, hits, 1, "%q", query)
		lines, _ := Excerpt(hits[0], 1)
		assert.Equal(t, []string{hits[0].Text}, lines)
	}
}

func TestFindReadsInputsAndTheEndOfAHugeRecord(t *testing.T) {
	a := archiveOf(t, strings.Repeat("x", 1<<20+100)+"the very end")
	archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Call("write", `{"content":"say(\"hi\")\n\tdone"}`, "written"))
	require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
	assert.Len(t, foundTexts(t, find(a), Query{Text: "VERY END"}), 1)
	assert.Equal(t, []string{"written"}, foundTexts(t, find(a), Query{Text: "(\"hi\")\n\td"}))
	assert.Empty(t, foundTexts(t, find(a), Query{}))
}

func TestSearchFilters(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	at := func(time int64, kind conversation.RecordKind, text string) conversation.Record {
		return conversation.Record{Time: time, Kind: kind, Text: text}
	}
	archivetest.Add(t, a, archive.Conversation{Session: "s1", Project: "/a"}, at(10, "user", "needle 1"), at(20, "assistant", "needle 2"), at(21, "assistant", "needle 2"),
		archivetest.Call("recall", "{}", "needle copy"), archivetest.Call("fast-opencode-compaction_search", "{}", "needle copy"))
	archivetest.Add(t, a, archive.Conversation{Session: "s2", Project: "/a"}, at(30, "note", "needle 3"))
	archivetest.Add(t, a, archive.Conversation{Session: "s3", Project: "/b"}, at(40, "user", "needle 4"))

	for _, search := range []retriever{find(a), ranked(a), find(a)} { // ranked indexes, so find runs both ways
		for want, q := range map[string]Query{
			"1234": {}, "123": {Scope: archive.Scope{Project: "/a"}}, "12": {Scope: archive.Scope{Session: "s1"}},
			"": {Scope: archive.Scope{Session: "s3", Project: "/a"}}, "134": {Kinds: []conversation.RecordKind{"user", "note"}},
			"23": {Since: 20, Until: 30},
		} {
			q.Text = "needle"
			assert.Equal(t, want, strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(foundTexts(t, search, q))), ""), "needle ", ""))
		}
		assert.Len(t, foundTexts(t, search, Query{Text: "needle", Limit: 2}), 2)
	}
}

func TestRankPutsTheBestFirst(t *testing.T) {
	best := map[string]string{
		"why did we decide to migrate the invoices to postgres?": "Migrating invoices: Postgres has row locks.",
		"internal/auth/token.go":                                 "panic in internal/auth/token.go line 4",
		`NOT "near*" -x`:                                         "do not use near with x",
		"cafe":                                                   "the café",
		"=>":                                                     "a => b",
		"CheckpointWri":                                          "NewCheckpointWriter()",
		"为什么数据库迁移失败":                                             "昨天数据库迁移失败了",
		"缓存":                                                     "请清空缓存再试",
		"redis 设置":                                               "使用Redis之前先设置密码",
		"サーバーの設定":                                                "新しいサーバーの設定を確認",
	}
	texts := []string{"go auth, internal token", "invoices are late again", "数据库很慢", "设置颜色"}
	for _, text := range best {
		texts = append(texts, text)
	}
	for i := range 50 {
		texts = append(texts, fmt.Sprintf("why did we go to the shop %d", i))
	}
	a := archiveOf(t, texts...)
	for query, want := range best {
		assert.Equal(t, []string{want}, foundTexts(t, ranked(a), Query{Text: query, Limit: 1}), query)
	}
	assert.Empty(t, foundTexts(t, ranked(a), Query{Text: "why the zebra?"}))
	assert.Len(t, foundTexts(t, ranked(a), Query{Text: "why did we"}), 50, "a query of stop words alone")
}

func TestRankReachesOldRecordsBehindCommonWords(t *testing.T) {
	a := archiveOf(t, "alpha beta", "alpha rare")
	var later []string
	for i := range 1500 {
		later = append(later, fmt.Sprint("alpha ", i), fmt.Sprint("beta ", i), fmt.Sprint("other ", i))
	}
	archivetest.Add(t, a, archive.Conversation{Session: "later", Project: "/q"}, archivetest.Said(later...)...)
	assert.Equal(t, []string{"alpha beta"}, foundTexts(t, ranked(a), Query{Text: "alpha beta", Limit: 1}))
	assert.Equal(t, []string{"alpha rare"}, foundTexts(t, ranked(a), Query{Text: "beta rare", Limit: 1}))
	assert.Len(t, foundTexts(t, ranked(a), Query{Text: "other alpha", Scope: archive.Scope{Project: "/p"}}), 2)
	assert.Len(t, foundTexts(t, ranked(a), Query{Text: "other", Limit: 5000}), 1500)
}

func TestMaskedTextNeitherMatchesNorRanks(t *testing.T) {
	a := archiveOf(t, "login with hunter2 as before", "login", "login page", "a", "b", "c", "d")
	mask := func(hit archive.Hit) archive.Hit {
		hit.Text = strings.ReplaceAll(hit.Text, "hunter2", "***")
		return hit
	}
	for _, search := range []retriever{find(a), ranked(a)} {
		for _, query := range []string{"%s", "with %s", "login %s", "with-%s", "%.6s"} {
			right := foundTexts(t, search, Query{Text: fmt.Sprintf(query, "hunter2"), Mask: mask})
			wrong := foundTexts(t, search, Query{Text: fmt.Sprintf(query, "mistake"), Mask: mask})
			assert.Equal(t, wrong, right, query)
		}
		assert.Equal(t, []string{"login with *** as before"}, foundTexts(t, search, Query{Text: "before", Mask: mask}))
	}
}

func FuzzAnyTextIsAQuery(f *testing.F) {
	for _, seed := range []string{`"`, `a"b`, "*", "a*", "-x", "^a", "AND", "a OR", "NEAR(a b)", "text:a", "{a}", "(", `C:\a\b`, "%_", "'; --", "\x00", "a\x00b", "\xff\xfe\xfd", "\u0301", " ", "数", "🙂"} {
		f.Add(seed)
	}
	a, err := archive.OpenMemory()
	require.NoError(f, err)
	defer a.Close()
	f.Fuzz(func(t *testing.T, text string) {
		session := archive.Conversation{Session: fmt.Sprintf("s%x", text)}
		archivetest.Add(t, a, session, archivetest.Said("before "+text+" after")...)
		q := Query{Text: text, Scope: archive.Scope{Session: session.Session}}
		byRank, byText := foundTexts(t, ranked(a), q), foundTexts(t, find(a), q)
		if strings.TrimSpace(text) != "" {
			assert.Len(t, byRank, 1)
			assert.Len(t, byText, 1)
		}
	})
}

func TestAnExactPhraseMatchesWholeWords(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	const text = `Can't open "user_id" file: a => b != c, 迁移 数据 失败了`
	archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said(text)...)
	require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
	for query, want := range map[string]int{
		text: 1, `can't OPEN "user_id"`: 1, "=> b !=": 1, "pen \"use": 1, "移 数据 失败": 1,
		"open user_id file": 0, `pen "user_id" file`: 0, "a\x00 b c": 0,
	} {
		hits, err := rareExact(a)(t.Context(), Query{Text: query})
		require.NoError(t, err)
		assert.Len(t, hits, want, query)
	}
}

func TestRunPutsARareExactMatchFirst(t *testing.T) {
	const exact = "We chose Postgres in the end, for its row locks."
	a := archiveOf(t, exact, "locks row", "one", "two", "three", "four", "five")
	run := func(ctx context.Context, q Query) ([]Hit, error) { return Run(ctx, q, a) }
	assert.Equal(t, []string{"locks row", exact}, foundTexts(t, ranked(a), Query{Text: "row locks"}))
	assert.Equal(t, []string{exact, "locks row"}, foundTexts(t, run, Query{Text: "row locks"}))
	assert.Equal(t, []string{exact}, foundTexts(t, run, Query{Text: "row locks", Literal: true}))
	assert.Equal(t, []string{exact}, foundTexts(t, run, Query{Text: "row locks", Limit: 1}))
	hits, err := run(t.Context(), Query{Text: "row locks", Limit: 2})
	require.NoError(t, err)
	assert.Positive(t, hits[0].Score, "it keeps its ranked score")

	for i := range 5 {
		archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said(fmt.Sprint(exact, i))...)
	}
	assert.Equal(t, []string{"locks row"}, foundTexts(t, run, Query{Text: "row locks", Limit: 1}), "six exact matches are not rare")
}

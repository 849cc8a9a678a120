package recall_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/recall"
)

var (
	own     = archive.Conversation{Session: "own", Project: "/p"}
	earlier = archive.Conversation{Session: "earlier", Project: "/p", Title: "Earlier work"}
	foreign = archive.Conversation{Session: "foreign", Project: "/q"}
)

// model is the recall tool as the conversation own has it.
type model struct {
	recall.Reader
	t testing.TB
	a *archive.Archive
}

func newModel(t testing.TB) model {
	a := archivetest.Open(t, t.TempDir())
	return model{recall.Reader{Archives: []*archive.Archive{a}, Session: own.Session, Project: own.Project}, t, a}
}

func (m model) add(c archive.Conversation, records ...conversation.Record) (firstID string) {
	return archivetest.Add(m.t, m.a, c, records...)[0].Ref.String()
}

func (m model) ask(request recall.Request) recall.Reply {
	reply, err := m.Recall(m.t.Context(), request)
	require.NoError(m.t, err)
	return reply
}

func (m model) search(scope, query string) string {
	return m.ask(recall.Request{Query: query, Scope: scope}).Text
}

var morePages = regexp.MustCompile(`\n\[\d+ more bytes: call again with this id and offset=(\d+)\]$`)

// pages reads an original as a model would, and gives it without the headings and footers.
func (m model) pages(id string) (pages []string) {
	for offset := 0; ; {
		_, page, _ := strings.Cut(m.ask(recall.Request{ID: id, Offset: offset}).Text, "\n")
		more := morePages.FindStringSubmatch(page)
		if more == nil {
			return append(pages, page)
		}
		next, _ := strconv.Atoi(more[1])
		require.Greater(m.t, next, offset)
		pages, offset = append(pages, strings.TrimSuffix(page, more[0])), next
	}
}

// summary stores two records, and gives the id of the summary of both.
func (m model) summary(c archive.Conversation, older, newer conversation.Record) string {
	m.add(c, older, newer)
	require.NoError(m.t, memory.Grow(m.t.Context(), m.a, c.Session))
	tree, err := m.a.Tree(c.Session)
	require.NoError(m.t, err)
	roots, err := tree.Roots(1000)
	require.NoError(m.t, err)
	return roots[0].Ref.String()
}

func TestPagesJoinToTheOriginal(t *testing.T) {
	m := newModel(t)
	for name, text := range map[string]string{
		"empty": "", "one page": strings.Repeat("x", 24_000), "one byte more": strings.Repeat("x", 24_001),
		"NUL": strings.Repeat("a\x00", 30_000), "CJK": "a" + strings.Repeat("数据库", 20_000), "emoji": "a" + strings.Repeat("🙂", 20_000),
		"lines": strings.Repeat("a line é\r\n", 9000), "huge line": strings.Repeat("é", 300_000), "not UTF-8": strings.Repeat("\x80", 60_000),
	} {
		pages := m.pages(m.add(own, archivetest.Said(text)...))
		assert.True(t, strings.Join(pages, "") == text, name)
		for _, page := range pages {
			assert.LessOrEqual(t, len(page), 24_000, name)
			assert.Equal(t, utf8.ValidString(text), utf8.ValidString(page), name)
		}
	}
	id := m.add(own, archivetest.Said("a数b")...)
	assert.Equal(t, "id="+id+" user\n数b", m.ask(recall.Request{ID: id, Offset: 3}).Text, "an offset inside a character")
}

func TestCallComesWithItsImageAndReasoning(t *testing.T) {
	m := newModel(t)
	call := archivetest.Call("read", `{"path": "a.png"}`, strings.Repeat("x", 30_000))
	call.Source, call.Time, call.Files = "m2#call", 1_700_000_000_000, []conversation.File{{Mime: "image/png", URI: "data:image/png;base64,AAAA"}}
	m.add(own, conversation.Record{Kind: conversation.ReasoningRecord, Source: "m1#r0", Text: "another step's"})
	reasoning := m.add(own, conversation.Record{Kind: conversation.ReasoningRecord, Source: "m2#r0", Text: "look at it"})
	id := m.add(own, call)

	first := m.ask(recall.Request{ID: id})
	assert.Equal(t, "id="+id+" tool read a.png, 2023-11-14T22:13:20Z; its reasoning is id="+reasoning+"\nInput: {\"path\": \"a.png\"}\nResult:\n",
		first.Text[:strings.Index(first.Text, "xxxxx")])
	assert.Equal(t, call.Files, first.Files)
	assert.Empty(t, m.ask(recall.Request{ID: id, Offset: 24_000}).Files)
}

func TestMistakesGetAdvice(t *testing.T) {
	m := newModel(t)
	id := m.add(own, archivetest.Said("the text")...)
	for request, want := range map[recall.Request]string{
		{ID: "recall id=" + strings.ToUpper(id) + "]"}: "the text",
		{ID: "none", Query: "TEXT"}:                    "the text",
		{}:                                             "Give an id or a query",
		{ID: "call_1"}:                                 `"call_1" is not an id`,
		{ID: "0000000000"}:                             "Nothing here has the id 0000000000",
		{ID: id, Offset: 8}:                            "which has 8 bytes",
		{ID: id, Offset: -1}:                           "which has 8 bytes",
		{Query: "absent"}:                              "No match",
		{Query: "text", Offset: 1}:                     "end at offset=0",
		{Query: "text", Offset: 1<<31 - 1}:             "no further than",
		{Query: "text", Scope: "all"}:                  `"conversation" or "project"`,
		{Query: strings.Repeat("x", 2001)}:             "at most 2000 bytes",
	} {
		reply := m.ask(request)
		assert.Contains(t, reply.Text, want)
		assert.Equal(t, request.ID == "0000000000", reply.Missed)
	}
}

func TestSearchShowsMatchingLines(t *testing.T) {
	m := newModel(t)
	long := strings.Repeat("é", 500)
	id := m.add(own, archivetest.Call("shell", `{"command":"grep Needle"}`, "no\none NEEDLE\nno\n"+long+"needle"+long+"\n"+strings.Repeat("needle\n", 99)))
	assert.Equal(t, "id="+id+" tool shell grep Needle\n  grep Needle\n  one NEEDLE\n  …"+long[:100]+"needle"+long[:100]+"…\n"+strings.Repeat("  needle\n", 57)+
		"  (more matches; recall the id for all)\n", m.search("", "needle"))
	m.add(own, archivetest.Call("shell", `{}`, "pin-a"+strings.Repeat(".", 98)+"pin-b"+strings.Repeat(".", 200)))
	assert.Contains(t, m.search("", "pin-"), "pin-b", "a match across the end of an excerpt gets its own")
	assert.Contains(t, m.search("", "needle\nno"), "\n  one NEEDLE\n  no\n")
}

func TestSearchPagesThroughEveryArchive(t *testing.T) {
	m, spare := newModel(t), newModel(t)
	m.Archives = append(m.Archives, spare.a)
	for i := range 30 {
		m.add(own, archivetest.Said(fmt.Sprint("needle ", i))...)
		spare.add(own, archivetest.Said(fmt.Sprint("needle ", i+15))...)
	}
	for _, scope := range []string{"conversation", "project"} {
		var all string
		for offset := 0; offset < 45; offset += 20 {
			text := m.ask(recall.Request{Query: "needle", Scope: scope, Offset: offset}).Text
			assert.Equal(t, offset < 40, strings.HasSuffix(text, fmt.Sprintf("offset=%d]", offset+20)))
			all += text
		}
		for i := range 45 {
			assert.Equal(t, 1, strings.Count(all, fmt.Sprintf("needle %d\n", i)))
		}
	}
}

func TestProjectSearchLeadsToOriginals(t *testing.T) {
	m := newModel(t)
	decision := "Some preamble.\nWe migrate invoices to Postgres for its row locks.\nMore."
	id := m.add(earlier, archivetest.Said(decision, "locks row", "unrelated", "other", "more")...)
	note, err := notes.Book{Archive: m.a, Project: "/p"}.Add(t.Context(), notes.Note{Name: "deploys", Text: "Deploys need the VPN."})
	require.NoError(t, err)

	assert.Contains(t, m.search("", "postgres"), "No match")
	want := "id=" + id + " user, from the conversation \"Earlier work\"\n  We migrate invoices to Postgres for its row locks.\n"
	assert.Equal(t, want, m.search("project", "why the invoice migration?"))
	assert.True(t, strings.HasPrefix(m.search("project", "row locks"), want), "the exact text comes before a shorter record")
	assert.Equal(t, []string{decision}, m.pages(id))
	assert.Contains(t, m.search("project", "vpn"), "id="+note.ID.String()+` note "deploys"`)
}

func TestSummaryOpensIntoItsHalves(t *testing.T) {
	m := newModel(t)
	said := archivetest.Said("first", "second")
	said[0].Time, said[1].Time = 1000, 2000
	id := m.summary(own, said[0], said[1])
	assert.Equal(t, "id="+id+" summary of 2 records, 1970-01-01T00:00:01Z to 1970-01-01T00:00:02Z. Its halves, the older first:\n"+
		"id="+said[0].Hash().String()+" original, 1970-01-01T00:00:01Z\n  user: first\n"+
		"id="+said[1].Hash().String()+" original, 1970-01-01T00:00:02Z\n  user: second\n", m.ask(recall.Request{ID: id}).Text)
}

// BenchmarkRecall uses calls of 1,000 tokens each.
func BenchmarkRecall(b *testing.B) {
	for _, calls := range []int{20, 1000} {
		m := newModel(b)
		id := m.add(own, archivetest.NewProse().Calls(calls, 3000)...)
		for _, state := range []string{"unindexed", "indexed"} {
			for _, c := range []struct {
				name    string
				request recall.Request
			}{
				{"id", recall.Request{ID: id}},
				{"rare", recall.Request{Query: "src/file7.go"}},
				{"common", recall.Request{Query: archivetest.Word(0)}},
				{"absent", recall.Request{Query: "no such text"}},
			} {
				b.Run(fmt.Sprintf("%dk-tokens/%s/%s", calls, state, c.name), func(b *testing.B) {
					for b.Loop() {
						m.ask(c.request)
					}
				})
			}
			require.NoError(b, m.a.Index(b.Context(), 8<<20))
		}
	}
}

func TestAroundGivesTheMessagesOnEachSide(t *testing.T) {
	m := newModel(t)
	records := archivetest.Said("first", "DB_PASSWORD=Giraffe-Violin-42x9", "", "centre", strings.Repeat("long ", 5000), "last")
	records[2] = archivetest.Call("shell", "{}", "output")
	m.add(earlier, records...)
	reply := m.ask(recall.Request{ID: "recall id=" + records[3].Ref.String() + "]", Around: 1}).Text
	assert.Regexp(t, `(?s)\Aid=\w+ user\nDB_PASSWORD=.*\ncentre\n\nid=\w+ user\nlong .*offset=12000\]\z`, reply)
	assert.NotRegexp(t, "first|Giraffe|output|last", reply)
	assert.Regexp(t, "(?s)first.*centre.*last", m.ask(recall.Request{ID: records[3].Ref.String(), Around: 1 << 40}).Text)
}

package archive_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// spelled makes a record of each word. Its letter is its kind, and a ' changes its text but not its source; an @ does the reverse.
func spelled(words string) (records []conversation.Record) {
	kinds := map[byte]conversation.RecordKind{
		'u': conversation.UserRecord, 'a': conversation.AssistantRecord, 't': conversation.ToolRecord,
		'c': conversation.ContextRecord, 'K': conversation.CheckpointRecord,
	}
	for word := range strings.FieldsSeq(words) {
		record := conversation.Record{Kind: kinds[word[0]], Source: strings.TrimSuffix(word, "'"), Text: strings.TrimSuffix(word, "@")}
		record.Ref = record.Hash()
		records = append(records, record)
	}
	return records
}

func sent(words string) archive.Batch     { return archive.Batch{Records: spelled(words), Live: true} }
func imported(words string) archive.Batch { return archive.Batch{Records: spelled(words)} }

func withoutTools(words string) archive.Batch {
	records := spelled(words)
	return archive.Batch{Records: records, Omit: func(i int) bool { return records[i].Kind == conversation.ToolRecord }}
}

func following(word string, batch archive.Batch) archive.Batch {
	batch.After = &spelled(word)[0]
	return batch
}

func merge(t *testing.T, a *archive.Archive, batch archive.Batch) (history string, merged archive.Merged, err error) {
	err = a.Update(t.Context(), func(tx *archive.Tx) error {
		id, err := tx.Touch(archive.Conversation{Session: "s"})
		require.NoError(t, err)
		merged, err = tx.Merge(id, batch)
		return err
	})
	var words []string
	last := int64(0)
	require.NoError(t, a.History("s", 0, func(hit archive.Hit) bool {
		assert.Greater(t, hit.Seq, last)
		words, last = append(words, hit.Text), hit.Seq
		return true
	}))
	return strings.Join(words, " "), merged, err
}

func inMemory(t *testing.T) *archive.Archive {
	a, err := archive.OpenMemory()
	require.NoError(t, err)
	t.Cleanup(a.Close)
	return a
}

func TestMerge(t *testing.T) {
	type batches = []archive.Batch
	for name, c := range map[string]struct {
		batches        batches
		want           string
		added, updated int // by the last
	}{
		"an import adds the last reply":             {batches{sent("u1 t1"), imported("u1 t1 a1")}, "u1 t1 a1", 1, 0},
		"an import updates what it imported":        {batches{imported("u1 a1 u2"), imported("u1 a1' u2")}, "u1 a1' u2", 0, 1},
		"an import leaves what a model was sent":    {batches{sent("u1 a1"), imported("u1 a1'")}, "u1 a1", 0, 0},
		"a request replaces what was imported":      {batches{imported("u1 a1"), sent("u1 a1' u2")}, "u1 a1' u2", 1, 1},
		"an import keeps what only a request had":   {batches{sent("u1 c1 a1 c2 c3"), imported("u1 a1 c2")}, "u1 c1 a1 c2 c3", 0, 0},
		"an undo displaces":                         {batches{sent("u1 a1 u2 a2"), following("a1", sent("u3"))}, "u1 a1 u3", 1, 0},
		"a redo brings back":                        {batches{sent("u1 u2"), sent("u1 u3"), sent("u1 u2")}, "u1 u2", 1, 0},
		"a partial batch displaces nothing":         {batches{imported("u1 a1 u2"), {Records: spelled("u1 a2 u2"), Partial: true}}, "u1 a1 a2 u2", 1, 0},
		"omitted records are not added":             {batches{withoutTools("u1 t1 a1")}, "u1 a1", 2, 0},
		"omitted records stay":                      {batches{imported("u1 t1"), withoutTools("u1 t1' t2 a1")}, "u1 t1 a1", 1, 0},
		"a fuller import fills in":                  {batches{withoutTools("u1 t1 a1"), imported("u1 t1 a1")}, "u1 t1 a1", 1, 0},
		"a checkpoint follows the history":          {batches{sent("u1 a1"), sent("K1 u2")}, "u1 a1 K1 u2", 2, 0},
		"a checkpoint precedes the kept messages":   {batches{sent("c1 u1 a1 u2"), sent("c1 K1 u2 u3")}, "c1 u1 a1 K1 u2 u3", 2, 0},
		"new instructions precede a checkpoint":     {batches{sent("u1 a1"), sent("c1 K1 u2")}, "u1 a1 c1 K1 u2", 3, 0},
		"older history goes before a checkpoint":    {batches{sent("K1 u2"), imported("u1 a1 u2")}, "u1 a1 K1 u2", 2, 0},
		"repeated context does not move checkpoint": {batches{sent("u1 c1 a1"), sent("K1 u2 c1 a2")}, "u1 a1 K1 u2 c1 a2", 3, 0},
		"one moved record moves no other":           {batches{sent("u1 a1 K1 u2 c1"), imported("u1 c1 a1 u2")}, "u1 c1 a1 K1 u2", 0, 0},
		"a fork's renamed records match":            {batches{sent("u1 a1 K1 u2"), imported("u1@ a1@ u2 a2")}, "u1 a1 K1 u2 a2", 1, 0},
		"a request takes over an import's records":  {batches{imported("u1@ a1@"), sent("u1 a1"), following("a1", sent("u2"))}, "u1 a1 u2", 1, 0},
		"and those that its checkpoint kept":        {batches{imported("u1@ a1@ u2@ a2@"), sent("K1 u2 a2 u3")}, "u1 a1 K1 u2 a2 u3", 2, 0},
		"but not an old one that it repeats":        {batches{imported("u1@ a1@"), sent("K1 u1 a2")}, "u1 a1 K1 u1 a2", 3, 0},
		"a call is known by a unique id":            {batches{sent("t1#toolu_0123456789abcdef"), imported("t2#toolu_0123456789abcdef")}, "t1#toolu_0123456789abcdef", 0, 0},
		"two records share a source":                {batches{imported("u1 u1'"), imported("u1 u1'")}, "u1 u1'", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			a := inMemory(t)
			var history string
			var merged archive.Merged
			for _, batch := range c.batches {
				var err error
				history, merged, err = merge(t, a, batch)
				require.NoError(t, err)
			}
			assert.Equal(t, c.want, history)
			assert.Equal(t, archive.Merged{Added: c.added, Updated: c.updated}, merged)

			again, merged, _ := merge(t, a, c.batches[len(c.batches)-1])
			assert.Equal(t, history, again)
			assert.Zero(t, merged)
		})
	}
}

func TestMergeRefusesToFollowWhatIsGone(t *testing.T) {
	a := inMemory(t)
	for _, words := range []string{"u1 u2", "u1 u3"} {
		_, _, err := merge(t, a, sent(words))
		require.NoError(t, err)
	}
	history, _, err := merge(t, a, following("u2", sent("a2")))
	assert.ErrorIs(t, err, archive.ErrGone)
	assert.Equal(t, "u1 u3", history)
	_, found, err := a.Get(archive.Scope{}, spelled("u2")[0].Ref)
	assert.True(t, found && err == nil, "what was undone can still be recalled")
}

// A conversation grows, is undone and is compacted, while the plugin and the imports each look now and then.
func TestAFullImportEndsWithTheHostsHistory(t *testing.T) {
	for seed := range uint64(60) {
		random, a := rand.New(rand.NewPCG(seed, 0)), inMemory(t)
		var host []string
		start, checkpoint := 0, "" // what the host still sends
		for step := range 30 {
			name := strconv.Itoa(step)
			switch random.IntN(8) {
			case 0:
				host = host[:start+random.IntN(len(host)-start+1)]
			case 1:
				start, checkpoint = len(host), "K"+name+" "
			}
			host = append(host, "u"+name, string("atc"[random.IntN(3)])+name)
			whole := strings.Join(host, " ")
			batches := []archive.Batch{sent(checkpoint + strings.Join(host[start:], " ")), withoutTools(whole), imported(whole), {}}
			_, _, err := merge(t, a, batches[random.IntN(len(batches))])
			require.NoError(t, err)
		}
		host = append(host, "u-last")
		history, _, err := merge(t, a, imported(strings.Join(host, " ")))
		require.NoError(t, err)
		// An undone record stays where no batch ever had another in its place.
		stored := slices.DeleteFunc(strings.Fields(history), func(word string) bool { return !slices.Contains(host, word) })
		require.Equal(t, host, stored, "seed %d", seed)
	}
}

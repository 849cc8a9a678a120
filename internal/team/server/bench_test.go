package server_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/team/teamtest"
)

// BenchmarkServer stores 200,000 messages of 400 bytes, each with a vector, in 20 spaces. Then 8 clients search without a pause,
// each time for four words of that prose and a vector near a stored one. Clients, server and database share the machine.
func BenchmarkServer(b *testing.B) {
	const spaces, records, perBatch, dimensions, clients, searches = 20, 200_000, 250, 384, 8, 100
	db := teamtest.StartPostgres(b)
	s, prose, random := db.Serve(100_000), archivetest.NewProse(), rand.New(rand.NewPCG(1, 2))
	var members []*team.Client
	for space := range spaces {
		members = append(members, s.Client(s.Key("space"+strconv.Itoa(space), "admin", team.Admin)))
	}
	batches := make([]team.Batch, records/perBatch)
	for i := range batches {
		texts := make([]string, perBatch)
		for j := range texts {
			texts[j] = prose.Text(400)
		}
		batches[i] = said(texts...)
		for j := range texts {
			vector := make([]byte, dimensions)
			for k := range vector {
				vector[k] = byte(int8(random.NormFloat64()*25) + 15*int8(k%3-1)) // like real ones, they lean the same way
			}
			batches[i].Records[j].Session, batches[i].Records[j].Vectors = strconv.Itoa(i), [][]byte{vector}
		}
	}
	each := func(count int, do func(i int) error) time.Duration {
		var group errgroup.Group
		group.SetLimit(clients)
		started := time.Now()
		for i := range count {
			group.Go(func() error { return do(i) })
		}
		require.NoError(b, group.Wait())
		return time.Since(started)
	}
	storing := each(len(batches), func(i int) error { _, err := members[i%spaces].Put(b.Context(), batches[i]); return err })
	require.EqualValues(b, records, db.Value("SELECT count(*) FROM chunks"))
	db.Value("VACUUM ANALYZE") // as autovacuum soon would

	queries := make([]team.Query, clients*searches)
	for i := range queries {
		queries[i] = team.Query{Scope: shop, WordWeight: 2.5, Model: "m", Limit: 50}
		for _, word := range strings.Fields(prose.Text(60))[:4] {
			queries[i].Terms = append(queries[i].Terms, []string{word})
		}
		for _, n := range batches[i%len(batches)].Records[0].Vectors[0] {
			queries[i].Vector = append(queries[i].Vector, float32(int8(n))+float32(random.NormFloat64()*20))
		}
	}
	var times []time.Duration
	for b.Loop() {
		round := make([]time.Duration, len(queries))
		each(len(queries), func(i int) error {
			started := time.Now()
			found, err := members[i%spaces].Search(b.Context(), queries[i])
			if round[i] = time.Since(started); err == nil && len(found) != 50 {
				b.Errorf("a search found %d records", len(found))
			}
			return err
		})
		times = append(times, round...)
	}
	slices.Sort(times)
	b.ReportMetric(records/storing.Seconds(), "records/s")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}

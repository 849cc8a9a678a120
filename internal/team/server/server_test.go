package server_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/team/server"
	"fast-opencode-compaction/internal/team/teamtest"
	"fast-opencode-compaction/internal/textutil"
)

var shop = team.Scope{Project: teamtest.Shop}

func said(texts ...string) team.Batch {
	batch := team.Batch{Project: teamtest.Shop, Model: "m"}
	for i, text := range texts {
		batch.Records = append(batch.Records, team.Record{
			Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Kind: conversation.UserRecord, Session: "s", Seq: int64(i + 1), Time: int64(i + 1), Text: text,
		})
	}
	return batch
}

func request(t *testing.T, s teamtest.Server, pattern, space, key string, body any) (int, string) {
	method, path, _ := strings.Cut(pattern, " ")
	r, err := http.NewRequest(method, s.URL+path+"?space="+space, strings.NewReader(string(textutil.JSON(body))))
	require.NoError(t, err)
	if key != "" {
		r.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func put(t testing.TB, c *team.Client, batch team.Batch) {
	_, err := c.Put(t.Context(), batch)
	require.NoError(t, err)
}

func find(t *testing.T, c *team.Client, q team.Query) (texts []string) {
	q.Limit, q.WordWeight = 20, 1
	found, err := c.Search(t.Context(), q)
	require.NoError(t, err)
	for _, f := range found {
		texts = append(texts, f.Text)
	}
	return texts
}

// The tests share a database, each in spaces of its own.
func TestServer(t *testing.T) {
	db := teamtest.StartPostgres(t)
	s := db.Serve(1000)

	t.Run("every route with every kind of key", func(t *testing.T) {
		admin := s.Key("a", "admin", team.Admin)
		revoked, outsider := s.Key("a", "revoked", team.Admin), s.Key("b", "outsider", team.Admin)
		_, err := s.Client(admin).RevokeKey(t.Context(), "revoked")
		require.NoError(t, err)
		expired, err := s.Client(admin).CreateKey(t.Context(), team.Member{Name: "expired", Role: team.Admin, Expires: new(time.Now().Add(-time.Second))})
		require.NoError(t, err)
		keys := []string{s.Key("a", "reader", team.Reader), s.Key("a", "writer", team.Writer), admin}
		s.Key("a", "leaver", team.Reader)
		private := said("wombat plans")
		put(t, s.Client(admin), private)

		routes := map[string]struct {
			least team.Role
			body  any
		}{
			"GET /v1/me":              {team.Reader, nil},
			"GET /v1/spaces":          {team.Reader, nil},
			"POST /v1/search":         {team.Reader, team.Query{Scope: team.Scope{All: true}, Terms: [][]string{{"wombat"}}, WordWeight: 1, Limit: 5}},
			"POST /v1/records/get":    {team.Reader, team.Lookup{Scope: team.Scope{All: true}, ID: private.Records[0].Content().Ref}},
			"POST /v1/records":        {team.Writer, said("other")},
			"POST /v1/records/remove": {team.Writer, team.Removal{Hashes: []string{said("other").Records[0].Hash}}},
			"POST /v1/spaces":         {team.Admin, team.Member{Space: "c"}},
			"GET /v1/keys":            {team.Admin, nil},
			"POST /v1/keys":           {team.Admin, team.Member{Name: "new", Role: team.Reader}},
			"POST /v1/keys/revoke":    {team.Admin, team.Member{Name: "leaver"}},
		}
		require.ElementsMatch(t, server.Patterns(), slices.Collect(maps.Keys(routes)))
		for pattern, route := range routes {
			for key, want := range map[string]int{"": 401, "foc_unknown": 401, revoked: 401, expired.Key: 401, outsider: 403} {
				status, _ := request(t, s, pattern, "a", key, route.body)
				assert.Equal(t, want, status, pattern)
			}
			for i, key := range keys {
				status, text := request(t, s, pattern, "a", key, route.body)
				assert.Equal(t, map[bool]int{true: 200, false: 403}[i >= slices.Index(team.Roles, route.least)], status, "%s as %s: %s", pattern, team.Roles[i], text)
				if strings.HasSuffix(pattern, "search") || strings.HasSuffix(pattern, "get") {
					assert.Contains(t, text, "wombat")
				}
			}
			_, text := request(t, s, pattern, "", outsider, route.body) // in its own space
			assert.NotRegexp(t, `wombat|"space":"a"`, text, pattern)
		}
		status, _ := request(t, s, "GET /health", "", "", nil)
		assert.Equal(t, 200, status)
		assert.EqualValues(t, 0, db.Value("SELECT count(*) FROM keys WHERE position('foc_' IN hash) > 0 OR length(hash) != 32"))
	})

	t.Run("a writer changes only their own records", func(t *testing.T) {
		one, two, admin := s.Client(s.Key("own", "one", team.Writer)), s.Client(s.Key("own", "two", team.Writer)), s.Client(s.Key("own", "boss", team.Admin))
		batch := said("mine")
		put(t, one, batch)
		_, err := two.Remove(t.Context(), team.Removal{Author: "one", All: true})
		assert.ErrorContains(t, err, "only an admin")
		batch.Author = "one"
		_, err = two.Put(t.Context(), batch)
		assert.ErrorContains(t, err, "only an admin")
		for _, removal := range []team.Removal{{All: true}, {Hashes: []string{batch.Records[0].Hash}}, {ID: new(batch.Records[0].Content().Ref)}} {
			count, err := two.Remove(t.Context(), removal)
			require.NoError(t, err)
			assert.Zero(t, count.Records)
		}
		count, err := admin.Remove(t.Context(), team.Removal{Author: "one", All: true})
		require.NoError(t, err)
		assert.EqualValues(t, 1, count.Records)
	})

	t.Run("refusals", func(t *testing.T) {
		key := s.Key("refusals", "admin", team.Admin)
		tool, many := said("x"), said(make([]string, team.MaxBatch+1)...)
		tool.Records[0].Kind = conversation.ToolRecord
		for _, c := range []struct {
			pattern string
			body    any
			want    string
		}{
			{"POST /v1/search", team.Query{Literal: "x", Limit: 1}, "400 the request names no project"},
			{"POST /v1/records/get", team.Lookup{}, "400 the request names no project"},
			{"POST /v1/records/remove", team.Removal{}, "400 the request names nothing"},
			{"POST /v1/records", team.Batch{}, "400 the batch names no project"},
			{"POST /v1/records", tool, "400 only notes and messages"},
			{"POST /v1/records", said("a\x00b"), "400 the database cannot take"},
			{"POST /v1/records", many, "413 a batch has at most"},
			{"POST /v1/records", said(strings.Repeat("x", team.MaxTextBytes+1)), "413 a text has at most"},
			{"POST /v1/records", said(strings.Repeat("x", team.MaxBodyBytes)), "413 a request has at most"},
			{"POST /v1/keys", "text", "400 the body is not"},
			{"POST /v1/keys", team.Member{Name: "admin", Role: team.Reader}, "409 "},
			{"POST /v1/keys", team.Member{Name: "a b", Role: team.Reader}, "400 a name has"},
			{"POST /v1/keys", team.Member{Name: "x", Role: "owner"}, "400 a role is"},
		} {
			status, text := request(t, s, c.pattern, "", key, c.body)
			assert.Contains(t, fmt.Sprint(status, " ", text), c.want)
		}
		slow, statuses := db.Serve(1), []int{}
		for range 20 {
			status, _ := request(t, slow, "GET /v1/me", "", key, nil)
			statuses = append(statuses, status)
		}
		assert.Subset(t, statuses, []int{200, 429})
	})

	t.Run("search", func(t *testing.T) {
		c := s.Client(s.Key("search", "admin", team.Admin))
		batch := said("the rateLimiter drops bursts", "limits of the rate", "数据库迁移", "100% unrelated")
		batch.Records[0].Vectors, batch.Records[3].Vectors = [][]byte{{1, 0, 0}, {0, 0, 0}}, [][]byte{{0, 90, 0x80}}
		put(t, c, batch)
		assert.Equal(t, []string{"the rateLimiter drops bursts"}, find(t, c, team.Query{Scope: shop, Terms: [][]string{{"rate limiter"}, {"burst"}}}))
		assert.Equal(t, []string{"数据库迁移"}, find(t, c, team.Query{Scope: shop, Terms: [][]string{{"迁移"}}}))
		assert.Equal(t, []string{"100% unrelated"}, find(t, c, team.Query{Scope: shop, Literal: "% UN"}))
		near := team.Query{Scope: shop, Model: "m", Vector: []float32{0, 0.5, -0.8}}
		assert.Equal(t, []string{"100% unrelated"}, find(t, c, near))
		near.Until = 3
		assert.Empty(t, find(t, c, near))
		assert.Empty(t, find(t, c, team.Query{Scope: shop, Model: "m", Vector: []float32{0, 1}}), "another model's vector")

		for want, id := range map[int]project.Identity{1: {Remote: "example.com/Team/shop", Name: "shallow"}, 0: {Remote: "example.com/fork/shop", Roots: []string{"a1"}, Name: "shop"}} {
			assert.Len(t, find(t, c, team.Query{Scope: team.Scope{Project: id}, Literal: "burst"}), want, id)
		}
		around, err := c.Get(t.Context(), team.Lookup{Scope: shop, ID: batch.Records[1].Content().Ref, Around: 1})
		require.NoError(t, err)
		require.Len(t, around, 3)
		assert.Equal(t, "数据库迁移", around[2].Text)
	})

	t.Run("two servers share one database", func(t *testing.T) {
		key, other := s.Key("two", "member", team.Admin), db.Serve(1000)
		batch := said("once", "only")
		batch.Records[0].Vectors = [][]byte{{1, 2}}
		var group errgroup.Group
		for _, at := range slices.Repeat([]teamtest.Server{s, other}, 4) {
			group.Go(func() error { _, err := at.Client(key).Put(t.Context(), batch); return err })
		}
		require.NoError(t, group.Wait())
		assert.ElementsMatch(t, []string{"once", "only"}, find(t, other.Client(key), team.Query{Scope: shop, Literal: "on"}))
		assert.EqualValues(t, 1, db.Value("SELECT count(*) FROM chunks WHERE model = 'm/2'"))

		_, err := s.Client(key).CreateSpace(t.Context(), "made")
		require.NoError(t, err)
		_, err = s.Client(key).RevokeKey(t.Context(), "member")
		require.NoError(t, err)
		_, err = other.Client(key).In("made").Me(t.Context())
		assert.ErrorContains(t, err, "revoked")
	})

	t.Run("a newer schema is refused, and a lost database shows", func(t *testing.T) {
		db.Value("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)")
		_, err := server.Open(t.Context(), db.URL)
		assert.ErrorContains(t, err, "newer release")
		db.Crash()
		status, _ := request(t, s, "GET /health", "", "", nil)
		assert.Equal(t, 503, status)
	})
}

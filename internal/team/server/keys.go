package server

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"fast-opencode-compaction/internal/team"
)

// caller is a key in the space that its request is confined to.
type caller struct {
	team.Member
	key   []byte
	space int32
}

func hashKey(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}

// checkName allows no spaces or quotes, since a name goes into headings that a model reads.
func checkName(name string) error {
	const signs = "._@+-"
	other := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number) && !strings.ContainsRune(signs, r)
	}
	if name == "" || len(name) > 64 || strings.ContainsAny(name[:1], signs) || strings.ContainsFunc(name, other) {
		return refuse(http.StatusBadRequest, "a name has up to 64 letters, digits and signs of ._@+-, and starts with no sign")
	}
	return nil
}

// authenticate asks the database each time, so that a revocation holds at once on every server.
func (s *Store) authenticate(ctx context.Context, key, space string) (caller, error) {
	c := caller{key: hashKey(key)}
	if space != "" && checkName(space) != nil {
		return c, checkName(space)
	}
	err := s.pool.QueryRow(ctx, `SELECT expires, coalesce(spaces.id, 0), coalesce(spaces.name, ''), coalesce(members.name, ''), coalesce(role, '')
		FROM keys LEFT JOIN (members JOIN spaces ON spaces.id = space) ON key = hash AND (spaces.name = $2 OR $2 = '' AND spaces.id = home)
		WHERE hash = $1`, c.key, space).Scan(&c.Expires, &c.space, &c.Space, &c.Name, &c.Role)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = refuse(http.StatusUnauthorized, "the key is missing, unknown or revoked")
	case err != nil:
	case c.Expires != nil && c.Expires.Before(time.Now()):
		err = refuse(http.StatusUnauthorized, "the key has expired")
	case c.Role == "":
		err = refuse(http.StatusForbidden, "this key is in no space named %q", space)
	}
	return c, err
}

// Init gives a new admin's key for a space, which it makes if need be.
func (s *Store) Init(ctx context.Context, space, name string) (team.Member, error) {
	if err := checkName(space); err != nil {
		return team.Member{}, err
	}
	c := caller{Member: team.Member{Space: space}}
	err := s.pool.QueryRow(ctx, "INSERT INTO spaces (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING id", space).Scan(&c.space)
	if err != nil {
		return team.Member{}, err
	}
	return s.createKey(ctx, c, team.Member{Name: name, Role: team.Admin})
}

func (s *Store) me(_ context.Context, c caller, _ struct{}) (team.Member, error) {
	return c.Member, nil
}

func (s *Store) members(ctx context.Context, where string, arg any) ([]team.Member, error) {
	return rows(ctx, s, func(m *team.Member) []any { return []any{&m.Space, &m.Name, &m.Role, &m.Expires} },
		"SELECT spaces.name, members.name, role, expires FROM members JOIN spaces ON id = space JOIN keys ON hash = key WHERE "+where+" ORDER BY 1, 2", arg)
}

func (s *Store) spaces(ctx context.Context, c caller, _ struct{}) ([]team.Member, error) {
	return s.members(ctx, "key = $1", c.key)
}

func (s *Store) keys(ctx context.Context, c caller, _ struct{}) ([]team.Member, error) {
	return s.members(ctx, "space = $1", c.space)
}

func (s *Store) createSpace(ctx context.Context, c caller, m team.Member) (team.Member, error) {
	if err := checkName(m.Space); err != nil {
		return m, err
	}
	made, err := s.pool.Exec(ctx, `WITH made AS (INSERT INTO spaces (name) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id)
		INSERT INTO members SELECT $2, id, $3, 'admin' FROM made`, m.Space, c.key, c.Name)
	if err == nil && made.RowsAffected() == 0 {
		err = refuse(http.StatusConflict, "the name %q is taken", m.Space)
	}
	c.Space = m.Space
	return c.Member, err
}

func (s *Store) createKey(ctx context.Context, c caller, m team.Member) (team.Member, error) {
	switch err := checkName(m.Name); {
	case err != nil:
		return m, err
	case !slices.Contains(team.Roles, m.Role):
		return m, refuse(http.StatusBadRequest, "a role is reader, writer or admin")
	}
	m.Space, m.Key = c.Space, team.KeyPrefix+rand.Text()+rand.Text()
	made, err := s.pool.Exec(ctx, `WITH member AS (INSERT INTO members VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING key)
		INSERT INTO keys SELECT key, $2, $5 FROM member`, hashKey(m.Key), c.space, m.Name, m.Role, m.Expires)
	if err == nil && made.RowsAffected() == 0 {
		err = refuse(http.StatusConflict, "%s has a key named %q already; revoke it, or give another --name", c.Space, m.Name)
	}
	return m, err
}

// revokeKey ends a key that was made in this space, in the spaces that it has made too. Any other only leaves this one.
func (s *Store) revokeKey(ctx context.Context, c caller, m team.Member) (team.Member, error) {
	if err := checkName(m.Name); err != nil {
		return m, err
	}
	err := s.pool.QueryRow(ctx, `WITH gone AS (DELETE FROM members WHERE space = $1 AND name = $2 RETURNING key, role),
		ended AS (DELETE FROM keys USING gone WHERE hash = key AND home = $1) SELECT role FROM gone`, c.space, m.Name).Scan(&m.Role)
	if errors.Is(err, pgx.ErrNoRows) {
		err = refuse(http.StatusNotFound, "%s has no key named %q", c.Space, m.Name)
	}
	return team.Member{Space: c.Space, Name: m.Name, Role: m.Role}, err
}

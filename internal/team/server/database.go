// Package server is a team's server: an HTTP API that keeps all its state in PostgreSQL with pgvector.
package server

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations
var migrations embed.FS

// Store is the database.
type Store struct{ pool *pgxpool.Pool }

// Open connects, and brings the schema up to date. Servers that start together take turns at that.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// Every query has an index made for it. Under a LIMIT the planner would gamble on reading all spaces instead.
		_, err := conn.Exec(ctx, "SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0; SET plan_cache_mode = force_generic_plan")
		return err
	}
	if err := migrate(ctx, config.ConnConfig); err != nil {
		return nil, fmt.Errorf("database: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	return &Store{pool}, err
}

func migrate(ctx context.Context, config *pgx.ConnConfig) error {
	db := stdlib.OpenDB(*config)
	defer db.Close()
	files, _ := fs.Sub(migrations, "migrations") // the name is valid
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		err = fmt.Errorf("its schema is version %d, from a newer release; update fast-opencode-compaction", current)
	}
	return err
}

// Close waits for the queries that are running.
func (s *Store) Close() { s.pool.Close() }

// rows reads each row of a query into the fields that fields names. The result is never nil.
func rows[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	result, _ := s.pool.Query(ctx, query, args...) // its error comes again below
	return pgx.CollectRows(result, func(row pgx.CollectableRow) (item T, err error) {
		err = row.Scan(fields(&item)...)
		return item, err
	})
}

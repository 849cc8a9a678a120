package archive

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// Tx is a write transaction.
type Tx struct {
	sql        *sql.Tx
	statements map[string]*sql.Stmt
}

// Update runs do in one transaction, which is committed if do succeeds. The context bounds only the wait for a turn.
func (a *Archive) Update(ctx context.Context, do func(*Tx) error) error {
	if a.readOnly != nil {
		return a.readOnly
	}
	conn, err := a.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A cancellable context would cost the driver a goroutine for each statement.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	// A later release may have migrated the file since this process opened it.
	if _, err := formatOf(tx, "main"); err != nil {
		return err
	}
	before, err := a.logicalSize(tx)
	if err != nil {
		return err
	}
	if err := do(&Tx{sql: tx, statements: map[string]*sql.Stmt{}}); err != nil {
		return err
	}
	checkpoint, err := a.checkRoom(tx, before)
	if err == nil {
		err = tx.Commit()
	}
	if err == nil && checkpoint {
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA wal_checkpoint(passive)") // the commit stands either way
	}
	return err
}

// inSteps does long work in short transactions, until a step reports no more. SQLite has no queue: a writer in another
// process polls, at worst every 100 ms, and without a pause between the steps it would never find the lock free.
func (a *Archive) inSteps(ctx context.Context, step func(*Tx) (more bool, err error)) error {
	for {
		started, more := time.Now(), false
		err := a.Update(ctx, func(tx *Tx) (err error) {
			more, err = step(tx)
			return err
		})
		if err != nil || !more {
			return err
		}
		time.Sleep(min(time.Since(started)/4, 100*time.Millisecond))
	}
}

// read runs reads that must all see the same state.
func (a *Archive) read(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := a.reader.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return do(tx)
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.change(query, args...)
	return err
}

// change runs a statement, which is parsed once however often the transaction repeats it, and counts the rows that it changed.
func (tx *Tx) change(query string, args ...any) (int64, error) {
	statement := tx.statements[query]
	if statement == nil {
		var err error
		if statement, err = tx.sql.Prepare(query); err != nil {
			return 0, err
		}
		tx.statements[query] = statement
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

// scan reads each row into fields, and calls visit until it returns false.
func scan(db querier, query string, args, fields []any, visit func() bool) error {
	rows, err := db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil || !visit() {
			return err
		}
	}
	return rows.Err()
}

// collect reads every row into the fields that fields names.
func collect[T any](db querier, fields func(*T) []any, query string, args ...any) (items []T, _ error) {
	var item T
	err := scan(db, query, args, fields(&item), func() bool { items = append(items, item); return true })
	return items, err
}

// only gives the first row of a query, or ErrAbsent.
func only[T any](rows []T, err error) (first T, _ error) {
	if err != nil || len(rows) == 0 {
		return first, cmp.Or(err, ErrAbsent)
	}
	return rows[0], nil
}

// jsonColumn scans JSON into a value. An empty column gives the zero value.
type jsonColumn[T any] struct{ value *T }

func (c jsonColumn[T]) Scan(column any) error {
	*c.value = *new(T) // the last row's slices are still in use
	text, ok := column.(string)
	if ok && text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), c.value)
}

// column reads a query that gives one value a row.
func column[T any](db querier, query string, args ...any) ([]T, error) {
	return collect(db, func(value *T) []any { return []any{value} }, query, args...)
}

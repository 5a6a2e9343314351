package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
)

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// transaction keeps its first error and does nothing after it, so statements can follow one another unchecked.
type transaction struct {
	*sql.Tx
	ctx context.Context
	err error
}

// exec runs a statement, and returns the number of rows that it changed.
func (t *transaction) exec(query string, args ...any) (changed int64) {
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = t.ExecContext(t.ctx, query, args...); t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// json encodes a value for a statement.
func (t *transaction) json(value any) string {
	text, err := json.Marshal(value)
	t.err = errors.Join(t.err, err)
	return string(text)
}

// update runs work in a transaction, and commits unless work or any of its statements failed.
func (s *Store) update(ctx context.Context, work func(*transaction) error) error {
	return s.transact(ctx, nil, work)
}

// snapshot runs work on the database as it is at one moment.
func (s *Store) snapshot(ctx context.Context, work func(*transaction) error) error {
	return s.transact(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, work)
}

func (s *Store) transact(ctx context.Context, options *sql.TxOptions, work func(*transaction) error) error {
	begun, err := s.db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }() // does nothing after a commit
	tx := &transaction{Tx: begun, ctx: ctx}
	err = work(tx)
	switch {
	case tx.err != nil:
		return tx.err
	case err != nil:
		return err
	}
	return begun.Commit()
}

// each calls visit for every row of a query.
func each(ctx context.Context, db querier, visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// all returns every row of a query. The list is never nil.
func all[T any](ctx context.Context, db querier, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	list := []T{}
	err := each(ctx, db, func(rows *sql.Rows) error {
		list = append(list, *new(T))
		return scan(rows, &list[len(list)-1])
	}, query, args...)
	return list, err
}

// first returns the first row of a query, or [ErrNotFound].
func first[T any](ctx context.Context, db querier, scan func(*sql.Rows, *T) error, query string, args ...any) (row T, err error) {
	list, err := all(ctx, db, scan, query, args...)
	switch {
	case err != nil:
		return row, err
	case len(list) == 0:
		return row, ErrNotFound
	}
	return list[0], nil
}

// scanJSON reads a row of one column of JSON.
func scanJSON[T any](rows *sql.Rows, value *T) error {
	var text sql.RawBytes
	if err := rows.Scan(&text); err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// sqlText replaces what PostgreSQL refuses in a text column.
func sqlText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// sourceOrNull stores the absence of a source as NULL.
func sourceOrNull(id int) sql.Null[int64] { return sql.Null[int64]{V: int64(id), Valid: id != 0} }

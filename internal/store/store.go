// Package store keeps results: posteriors, events and cursors in SQL, and rows in Parquet files.
//
//	DIR/buffet.db                                    unless PostgreSQL is used
//	DIR/feeds/FEED/TABLE/FIRSTROW-LASTROW.parquet    TABLE is readings, rows, activations or fills
//	DIR/feeds/FEED/.staging/                         files that are not yet renamed
//
// A [Writer] takes a sink's outputs, and a [View] reads one feed as it was at one moment.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // registers the driver
)

// Options says where a store lives.
type Options struct {
	Dir      string
	Database string // a PostgreSQL URL; empty means SQLite in Dir
}

// ErrNotFound is wrapped by every error about a store, feed or result that does not exist.
var ErrNotFound = errors.New("not found")

// Store is safe for concurrent use, also by several processes.
type Store struct {
	db       *sql.DB
	dir      string
	postgres bool
}

// Create opens a store, and makes it first if there is none.
func Create(ctx context.Context, options Options) (*Store, error) {
	if err := os.MkdirAll(filepath.Join(options.Dir, "feeds"), 0o750); err != nil {
		return nil, err
	}
	return connect(ctx, options)
}

// Open opens a store that exists.
func Open(ctx context.Context, options Options) (*Store, error) {
	if _, err := os.Stat(filepath.Join(options.Dir, "feeds")); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("results %w in %s: give the directory that was given to --out", ErrNotFound, options.Dir)
	}
	if _, err := os.Stat(sqlitePath(options.Dir)); options.Database == "" && err != nil {
		return nil, fmt.Errorf("%w; if these results are in PostgreSQL, give --database", err)
	}
	return connect(ctx, options)
}

func connect(ctx context.Context, options Options) (*Store, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, postgres: options.Database != ""}
	if s.postgres {
		s.db, err = openPostgres(options.Database)
	} else {
		s.db, err = openSQLite(sqlitePath(dir))
	}
	if err != nil {
		return nil, err
	}
	s.db.SetMaxOpenConns(8)
	s.db.SetMaxIdleConns(8)
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database: %w", err), s.db.Close())
	}
	return s, nil
}

func sqlitePath(dir string) string { return filepath.Join(dir, "buffet.db") }

func openSQLite(path string) (*sql.DB, error) {
	settings := url.Values{"_pragma": {"busy_timeout(60000)", "synchronous(FULL)"}, "_txlock": {"immediate"}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}
	return sql.Open("sqlite", address.String())
}

func openPostgres(address string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The parser's error quotes the URL, and cannot always hide the password in a malformed one.
		return nil, errors.New("the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	// A sink that is paused inside a transaction must not keep its feeds locked against its successor.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = "5s"
	return stdlib.OpenDB(*config), nil
}

// Close closes the database. Rows that no writer has committed are left to be read again.
func (s *Store) Close() error { return s.db.Close() }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

func (s *Store) feedDir(feed string) string { return filepath.Join(s.dir, "feeds", feed) }

// Package store keeps results: posteriors, events and cursors in SQL, and rows in Parquet files.
package store

import (
	"context"
	"errors"
)

// Options says where a store lives.
type Options struct {
	Dir      string
	Database string // a PostgreSQL URL; empty means SQLite in Dir
}

// Store is safe for concurrent use.
type Store struct{}

// Writer is not safe for concurrent use.
type Writer struct{}

// ErrStale says that another writer has claimed the feed.
var ErrStale = errors.New("another sink has claimed the feed")

var errPending = errors.ErrUnsupported

func Create(context.Context, Options) (*Store, error)         { return nil, errPending }
func Open(context.Context, Options) (*Store, error)           { return nil, errPending }
func (*Store) Close() error                                   { return nil }
func (*Store) Ping(context.Context) error                     { return nil }
func (*Store) SaveFit(context.Context, string, Fit) error     { return errPending }
func (*Store) NewWriter() *Writer                             { return nil }
func (*Writer) Claim(context.Context, string) (Cursor, error) { return Cursor{}, errPending }
func (*Writer) Add(context.Context, string, Output) error     { return errPending }
func (*Writer) Commit(context.Context) error                  { return errPending }
func (*Writer) Flush(context.Context) error                   { return errPending }
func (*Writer) Cursor(string) (cursor Cursor, claimed bool)   { return Cursor{}, false }
func (*Writer) Release(string)                                {}

package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// The number of migrations that a database has had is the version of the whole store:
// its tables, the values in them and its files.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock is the PostgreSQL advisory lock that migrating processes queue for: "buffet" in ASCII.
const migrationLock = 0x627566666574

func (s *Store) migrate(ctx context.Context) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	// A current store needs no lock, so readers never wait for a writer.
	if version, err := storedVersion(ctx, s.db); err == nil && version == len(names) {
		return nil
	}
	if !s.postgres {
		if err := s.useWAL(ctx); err != nil {
			return err
		}
	}
	return s.update(ctx, func(tx *transaction) error {
		if s.postgres {
			tx.exec(`SELECT pg_advisory_xact_lock($1)`, migrationLock)
		}
		tx.exec(`CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)`)
		version, err := storedVersion(ctx, tx)
		if err != nil {
			return err
		}
		if version > len(names) {
			return fmt.Errorf("the store has version %d and this Buffet reads up to %d: upgrade Buffet", version, len(names))
		}
		for i, name := range names[version:] {
			script, err := migrations.ReadFile(name)
			if err != nil {
				return err
			}
			text := string(script)
			if !s.postgres {
				text = strings.ReplaceAll(text, "BYTEA", "BLOB")
			}
			tx.exec(text)
			tx.exec(`INSERT INTO migrations VALUES ($1)`, version+i+1)
		}
		return nil
	})
}

// useWAL lets readers work beside a writer. SQLite does not wait its turn for this change, so a file lock does.
func (s *Store) useWAL(ctx context.Context) error {
	lock := flock.New(filepath.Join(s.dir, "feeds", ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	_, err := s.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
	return errors.Join(err, lock.Unlock())
}

func storedVersion(ctx context.Context, db querier) (int, error) {
	return first(ctx, db, func(rows *sql.Rows, version *int) error { return rows.Scan(version) },
		`SELECT COALESCE(MAX(version), 0) FROM migrations`)
}

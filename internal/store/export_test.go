package store

import (
	"database/sql"
	"time"
)

// SetPacing gives the writer a clock, and makes files of about fileBytes.
func (w *Writer) SetPacing(now *time.Time, fileBytes int) {
	w.now = func() time.Time { return *now }
	w.pacing.minFileBytes, w.pacing.maxFileBytes = fileBytes, 2*fileBytes
}

// Buffered returns the bytes of rows that the writer counts as held in memory.
func (w *Writer) Buffered() int { return w.bytes }

// DB returns the database.
func (s *Store) DB() *sql.DB { return s.db }

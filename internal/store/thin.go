package store

import (
	"context"
	"time"
)

// Thinned counts what [Store.Thin] removed.
type Thinned struct{ Rows, Posteriors int64 }

// Thin removes a stream's rows from before a time, a whole file at a time, and keeps one posterior
// and draw for each day before it. Events, alarms, labels and outlines stay. What has no time
// of its own is as old as when it was stored. Thin may run beside a writer.
func (s *Store) Thin(ctx context.Context, feed string, before time.Time) (thinned Thinned, err error) {
	var segments []segment
	err = s.update(ctx, func(tx *transaction) error {
		stored, err := readFeed(ctx, tx, feed)
		if err != nil || stored.Fitted {
			return err
		}
		if segments, err = s.segments(ctx, tx, feed); err != nil {
			return err
		}
		// Stopping at the first file that is too new leaves no hole where a clock went back.
		for i := range segments {
			seg := &segments[i]
			if !seg.thinned && tx.exec(`UPDATE segments SET thinned = TRUE WHERE feed = $1 AND first_row = $2
				AND COALESCE(max_time, stored_at) < $3`, feed, seg.From, before.UnixNano()) == 1 {
				seg.thinned, thinned.Rows = true, thinned.Rows+seg.Rows()
			}
			if !seg.thinned {
				break
			}
		}
		thinned.Posteriors = tx.exec(`DELETE FROM posteriors WHERE feed = $1 AND COALESCE(time, stored_at) < $2 AND row_count NOT IN
			(SELECT MAX(row_count) FROM posteriors WHERE feed = $1 GROUP BY COALESCE(time, stored_at) / 86400000000000)`, feed, before.UnixNano())
		for _, name := range []string{"source_history", "draws"} {
			tx.exec(`DELETE FROM `+name+` WHERE feed = $1 AND row_count NOT IN (SELECT row_count FROM posteriors WHERE feed = $1)`, feed)
		}
		return nil
	})
	// Files go last, and those of an earlier call too, in case that one was cut short.
	for _, seg := range segments {
		if err == nil && seg.thinned {
			if err = seg.remove(seg.stagedPath); err == nil {
				err = seg.remove(seg.path)
			}
		}
	}
	return thinned, err
}

package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// fitTables are the tables in which a fit can have rows.
var fitTables = []string{"channels", "models", "draws", "fits", "events", "alarms", "labels", "segments", "outlines"}

// SaveFit stores a fit and its table, in place of any earlier fit of that feed.
// It refuses a feed that is a stream.
func (s *Store) SaveFit(ctx context.Context, feed string, readings table.Batch, fit *online.FitResult) error {
	earlier, err := s.claim(ctx, feed, true)
	if err != nil {
		return err
	}
	replaced, err := s.segments(ctx, s.db, feed)
	if err != nil {
		return err
	}
	now := time.Now()
	c := &commit{claim: &claim{
		store: s, epoch: earlier.epoch, positions: map[string]int32{}, lastTime: NoTime,
		feed: Feed{Name: feed, LastTime: NoTime, StoredAt: NoTime},
	}}
	output := Output{Sequence: 1, Readings: readings, Results: online.Results{Activations: fit.Activations()}, Summary: &fit.Summary}
	for _, channel := range fit.Summary.Channels {
		output.Channels = append(output.Channels, channel.Name)
	}
	if err := c.add(ctx, output, now); err != nil {
		return err
	}
	if c.cursor, c.rows = earlier.cursor, toDatabase; readings.Rows() > 0 {
		if err := c.stage(ctx, new([]frame.Frame)); err != nil {
			return err
		}
		c.rows = toFile
	}
	if err := c.prepare(); err != nil {
		return err
	}
	err = s.update(ctx, func(tx *transaction) error {
		for _, name := range fitTables {
			tx.exec(`DELETE FROM `+name+` WHERE feed = $1`, feed)
		}
		if c.write(tx, now); c.stale {
			return ErrStale
		}
		tx.exec(`INSERT INTO fits VALUES ($1, $2)`, feed, tx.json(fit.Report))
		for chain, draws := range fit.Chains {
			for _, draw := range draws {
				encoded, err := encodeDraw(draw)
				if err != nil {
					return err
				}
				encoded.insert(tx, feed, chain)
			}
		}
		return nil
	})
	for _, seg := range replaced {
		if err == nil {
			err = seg.remove(seg.path)
		}
	}
	if err != nil {
		return err
	}
	return c.finish(now)
}

// FitReport returns what was stored with a fit.
func (s *Store) FitReport(ctx context.Context, feed string) (online.FitReport, error) {
	report, err := first(ctx, s.db, scanJSON[online.FitReport], `SELECT report FROM fits WHERE feed = $1`, feed)
	if errors.Is(err, ErrNotFound) {
		return report, fmt.Errorf("diagnostics %w: they come from buffet fit, and feed %s is a stream", err, feed)
	} else if err != nil {
		return report, fmt.Errorf("a fit of feed %s: %w", feed, err)
	}
	return report, nil
}

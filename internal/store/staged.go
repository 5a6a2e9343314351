package store

import (
	"context"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/frame"
)

// staged is a segment that is written but not yet listed. It is synced in the background,
// so that a busy feed's next rows need not wait for the disk.
type staged struct {
	segment
	sequence uint64 // the last output in it
	times    []int64
	outlines []storedOutline

	synced chan struct{} // closed once err is set
	err    error
}

// stage writes the feed's recent and buffered rows as a segment. Frames is memory to reuse.
func (c *claim) stage(ctx context.Context, frames *[]frame.Frame) error {
	rows := &c.buffer
	if c.recentBytes > 0 {
		recent, err := recentRows(ctx, c.store.db, c.feed.Name, c.feed.Rows)
		if err != nil {
			return err
		}
		if len(recent.Times) == 0 { // another writer has put them in a file
			return ErrStale
		}
		recent.extend(rows)
		rows = &recent
	}
	*frames = pad(*frames, len(tables), nil)
	for i, t := range tables {
		if t == Readings || (*frames)[i] == nil {
			(*frames)[i] = t.Layout(c.feed.Channels)
		}
		t.Load((*frames)[i], rows, c.feed.Channels)
	}
	seg := segment{Span: rows.Span(), dir: c.store.feedDir(c.feed.Name), epoch: c.epoch, maxTime: Time(slices.Max(rows.Times))}
	sync, err := seg.write(*frames)
	if err != nil {
		return err
	}
	s := &staged{segment: seg, sequence: c.sequence, times: slices.Clone(rows.Times), synced: make(chan struct{})}
	go func() {
		s.err = sync()
		close(s.synced)
	}()
	s.outlines, c.staged = outlinesOf(rows), s
	return nil
}

// ready reports whether listing the segment would not wait.
func (s *staged) ready() bool {
	select {
	case <-s.synced:
		return true
	default:
		return false
	}
}

func (s *staged) list(tx *transaction, feed string, now time.Time) {
	tx.exec(`DELETE FROM recent_rows WHERE feed = $1`, feed)
	tx.exec(`INSERT INTO segments VALUES ($1, $2, $3, $4, $5, $6, FALSE)`, feed, s.From, s.To, s.epoch, s.maxTime, now.UnixNano())
	for _, o := range s.outlines {
		tx.exec(`INSERT INTO outlines VALUES ($1, $2, $3, $4, $5, $6)`, feed, o.quantity, o.item, s.From, s.To, o.bins)
	}
}

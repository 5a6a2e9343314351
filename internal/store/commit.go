package store

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/buffet-io/buffet/internal/frame"
)

// destination says where a commit puts the rows that are in memory.
type destination int

const (
	inMemory destination = iota
	toDatabase
	toFile // with those in the database
)

// commit is one feed's part in a transaction: it is prepared, written, and then finished.
type commit struct {
	*claim
	rows destination

	content  []byte  // for the database
	segment  segment // for a file
	outlines []storedOutline

	next       Feed
	nextCursor Cursor
	stale      bool
}

// prepare does the slow work, outside the transaction. Frames is memory to reuse.
func (c *commit) prepare(ctx context.Context, frames *[]frame.Frame) (err error) {
	if c.rows == toDatabase && len(c.buffer.Times) > 0 {
		c.content, err = cbor.Marshal(&c.buffer)
	}
	if c.rows != toFile {
		return err
	}
	rows := &c.buffer
	if c.recentBytes > 0 {
		recent, err := recentRows(ctx, c.store.db, c.feed.Name, c.feed.Rows)
		if err != nil {
			return err
		}
		if len(recent.Times) == 0 {
			return ErrStale
		}
		recent.extend(rows)
		rows = &recent
	}
	c.segment = segment{Span: rows.Span(), dir: c.store.feedDir(c.feed.Name), epoch: c.epoch, maxTime: Time(slices.Max(rows.Times))}
	c.outlines = outlinesOf(rows)
	*frames = pad(*frames, len(tables), nil)
	for i, t := range tables {
		if t == Readings || (*frames)[i] == nil {
			(*frames)[i] = t.Layout(c.feed.Channels)
		}
		t.Load((*frames)[i], rows, c.feed.Channels)
	}
	return c.segment.stage(*frames)
}

// write moves the cursors if no other writer has, and stores what lies between.
func (c *commit) write(tx *transaction, now time.Time) {
	name := c.feed.Name
	c.next, c.nextCursor = c.feed, Cursor{max(c.cursor.Events, c.sequence), c.cursor.Rows}
	c.next.Events += int64(len(c.events))
	if c.rows != inMemory {
		c.nextCursor.Rows = c.sequence
		c.countRows(now)
	}
	c.stale = tx.exec(`UPDATE feeds SET events_cursor = $5, rows_cursor = $6, row_count = $7, event_count = $8, last_time = $9,
		row_rate = $10, stored_at = $11 WHERE feed = $1 AND epoch = $2 AND events_cursor = $3 AND rows_cursor = $4`,
		name, c.epoch, c.cursor.Events, c.cursor.Rows,
		c.nextCursor.Events, c.nextCursor.Rows, c.next.Rows, c.next.Events, c.next.LastTime, c.next.Rate, c.next.StoredAt) == 0
	if c.stale {
		return
	}
	for _, position := range c.changedChannels {
		tx.exec(`INSERT INTO channels VALUES ($1, $2, $3, $4) ON CONFLICT (feed, position) DO UPDATE SET unit = excluded.unit`,
			name, position, c.feed.Channels[position], sqlText(c.feed.Units[position]))
	}
	for i, event := range c.events {
		event.insert(tx, name, c.feed.Events+int64(i))
	}
	for _, posterior := range c.history {
		posterior.insertInHistory(tx, name, now)
	}
	for _, draw := range c.draws {
		draw.insert(tx, name, 0)
	}
	if c.latest != nil {
		c.latest.insertAsLatest(tx, name)
	}
	if c.content != nil {
		tx.exec(`INSERT INTO recent_rows VALUES ($1, $2, $3, $4)`, name, c.buffer.First, now.UnixNano(), c.content)
	}
	if seg := c.segment; c.rows == toFile {
		tx.exec(`DELETE FROM recent_rows WHERE feed = $1`, name)
		tx.exec(`INSERT INTO segments VALUES ($1, $2, $3, $4, $5, $6, FALSE)`, name, seg.From, seg.To, seg.epoch, seg.maxTime, now.UnixNano())
		for _, o := range c.outlines {
			tx.exec(`INSERT INTO outlines VALUES ($1, $2, $3, $4, $5, $6)`, name, o.quantity, o.item, seg.From, seg.To, o.bins)
		}
	}
}

// rateWindow is the time over which a feed's rate is smoothed.
const rateWindow = 3 * time.Second

func (c *commit) countRows(now time.Time) {
	added := len(c.buffer.Times)
	if added == 0 {
		return
	}
	if elapsed := now.Sub(c.feed.StoredAt.UTC()); c.feed.StoredAt != NoTime && elapsed > 0 {
		weight := -math.Expm1(-float64(elapsed) / float64(rateWindow))
		if c.next.Rate == 0 {
			weight = 1
		}
		c.next.Rate += weight * (float64(added)/elapsed.Seconds() - c.next.Rate)
	}
	c.next.Rows, c.next.LastTime, c.next.StoredAt = c.buffer.Span().To, c.lastTime, Time(now.UnixNano())
}

// finish follows a transaction that has committed.
func (c *commit) finish(now time.Time) error {
	if c.stale && c.rows == toFile {
		return errors.Join(ErrStale, c.segment.remove(c.segment.stagedPath))
	} else if c.stale {
		return ErrStale
	}
	c.feed, c.cursor = c.next, c.nextCursor
	c.changedChannels, c.events, c.history, c.draws, c.latest = nil, nil, nil, nil, nil
	if c.recentBytes == 0 {
		c.recentSince = now
	}
	if c.recentBytes += len(c.content); c.rows == toFile {
		c.recentBytes = 0
		return c.segment.publish()
	}
	return nil
}

package store

import (
	"errors"
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// destination says which rows a commit stores.
type destination int

const (
	noRows     destination = iota
	toDatabase             // those in the buffer
	toFile                 // those that are staged
)

// commit is one feed's part in a transaction: it is prepared, written, and then finished.
type commit struct {
	*claim
	rows    destination
	content []byte // for the database

	next       Feed
	nextCursor Cursor
	stale      bool
}

// prepare does the slow work, outside the transaction.
func (c *commit) prepare() (err error) {
	switch {
	case c.rows == toFile:
		<-c.staged.synced
		err = c.staged.err
	case c.rows == toDatabase && len(c.buffer.Times) > 0:
		c.content, err = cbor.Marshal(&c.buffer)
	}
	return err
}

// write moves the cursors if no other writer has, and stores what lies between.
func (c *commit) write(tx *transaction, now time.Time) {
	name := c.feed.Name
	c.next, c.nextCursor = c.feed, Cursor{max(c.cursor.Events, c.sequence), c.cursor.Rows}
	c.next.Events += int64(len(c.events))
	switch c.rows {
	case toDatabase:
		c.nextCursor.Rows = c.sequence
		c.countRows(c.buffer.Span().To, c.lastTime, now)
	case toFile:
		c.nextCursor.Rows = c.staged.sequence
		c.countRows(c.staged.To, Time(c.staged.times[len(c.staged.times)-1]), now)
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
	if c.rows == toFile {
		c.staged.list(tx, name, now)
	}
}

// rateWindow is the time over which a feed's rate is smoothed.
const rateWindow = 3 * time.Second

func (c *commit) countRows(rows int64, last Time, now time.Time) {
	added := rows - c.feed.Rows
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
	c.next.Rows, c.next.LastTime, c.next.StoredAt = rows, last, Time(now.UnixNano())
}

// finish follows a transaction that has committed.
func (c *commit) finish(now time.Time) error {
	if c.stale && c.rows == toFile {
		return errors.Join(ErrStale, c.staged.remove(c.staged.stagedPath))
	} else if c.stale {
		return ErrStale
	}
	c.feed, c.cursor = c.next, c.nextCursor
	c.changedChannels, c.events, c.history, c.draws, c.latest = nil, nil, nil, nil, nil
	if c.recentBytes == 0 {
		c.recentSince = now
	}
	if c.recentBytes += len(c.content); c.rows == toFile {
		listed := c.staged
		c.recentBytes, c.staged = 0, nil
		return listed.publish()
	}
	return nil
}

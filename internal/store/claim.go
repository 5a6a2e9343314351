package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// claim is a writer's hold on one feed, with whatever of the feed is not yet committed.
type claim struct {
	store     *Store
	feed      Feed // as committed, but for the channels and the rate
	epoch     int64
	cursor    Cursor // as committed
	sequence  uint64 // the last output taken
	positions map[string]int32
	// changedChannels lists the channels that are new or have a new unit.
	changedChannels []int32

	staged      *staged   // the rows after the last listed file, if they have been written
	buffer      Chunk     // the rows after those, or else after feed.Rows
	bufferSince time.Time // when an output first came that the rows cursor does not cover
	lastTime    Time      // of the last row taken
	recentBytes int       // of the rows that wait in the database for a file
	recentSince time.Time // when the first of those was stored

	events  []newEvent
	latest  *newPosterior
	history []*newPosterior
	draws   []newDraw
}

var feedName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,200}$`)

// CheckFeedName refuses a name that is not safe in a path, a URL and a NATS subject.
func CheckFeedName(name string) error {
	if !feedName.MatchString(name) {
		return fmt.Errorf("the feed name %q must be 1 to 200 letters, digits, hyphens and underscores", name)
	}
	return nil
}

// claim raises the feed's epoch, which fences every earlier claim, and recovers from their crashes.
func (s *Store) claim(ctx context.Context, name string, fitted bool) (*claim, error) {
	if err := CheckFeedName(name); err != nil {
		return nil, err
	}
	c := &claim{store: s}
	err := s.update(ctx, func(tx *transaction) (err error) {
		isNew := tx.exec(`INSERT INTO feeds (feed, fitted, epoch) VALUES ($1, $2, 0) ON CONFLICT DO NOTHING`, name, fitted) == 1
		if _, absent := os.Stat(s.feedDir(name)); isNew && absent == nil {
			return fmt.Errorf("%s holds files that this database does not list: use their database, or another directory", s.feedDir(name))
		}
		tx.exec(`UPDATE feeds SET epoch = epoch + 1 WHERE feed = $1`, name)
		if c.feed, err = readFeed(ctx, tx, name); err != nil {
			return err
		}
		if c.feed.Fitted != fitted {
			return fmt.Errorf("a fit and a stream cannot share the feed %s: choose another --feed or --out", name)
		}
		_, err = first(ctx, tx, func(rows *sql.Rows, since *Time) error {
			err := rows.Scan(&c.epoch, &c.cursor.Events, &c.cursor.Rows, &c.recentBytes, since)
			c.recentSince = since.UTC()
			return err
		}, `SELECT epoch, events_cursor, rows_cursor,
			(SELECT COALESCE(SUM(LENGTH(content)), 0) FROM recent_rows WHERE feed = $1),
			(SELECT MIN(stored_at) FROM recent_rows WHERE feed = $1) FROM feeds WHERE feed = $1`, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.sequence, c.positions, c.buffer.First, c.lastTime = c.cursor.Rows, positionsOf(c.feed.Channels), c.feed.Rows, c.feed.LastTime
	return c, s.recoverStaged(ctx, name, c.epoch)
}

// add takes in what is not yet stored of an output.
func (c *claim) add(ctx context.Context, output Output, now time.Time) error {
	if output.Sequence <= c.sequence {
		return nil
	}
	if c.sequence == c.cursor.Rows {
		c.bufferSince = now
	}
	c.sequence = output.Sequence
	if err := c.addRows(output); err != nil || output.Sequence <= c.cursor.Events {
		return err
	}
	for _, event := range output.Results.Events {
		if err := c.addEvent(ctx, event); err != nil {
			return err
		}
	}
	if output.Draw != nil {
		draw, err := encodeDraw(*output.Draw)
		if err != nil {
			return err
		}
		c.draws = append(c.draws, draw)
	}
	if output.Summary == nil {
		return nil
	}
	posterior, err := encodePosterior(NewModelJSON(c.feed.Name, *output.Summary, c.feed.Units), c.lastTime)
	if c.latest = posterior; output.Draw != nil {
		c.history = append(c.history, posterior)
	}
	return err
}

// hasNews reports whether any event or posterior waits to be committed.
func (c *claim) hasNews() bool { return len(c.events) > 0 || len(c.draws) > 0 || c.latest != nil }

func (c *claim) addRows(output Output) error {
	batch, results := output.Readings, output.Results
	for i, name := range output.Channels {
		if int(c.position(name)) != i {
			return fmt.Errorf("channel %q has changed its number, so these results are not of the stored feed", name)
		}
	}
	n := batch.Rows()
	if n == 0 {
		return nil
	}
	if next := c.buffer.Span().To; results.FirstRow != next {
		return fmt.Errorf("the results go on at row %d, but the store needs row %d next", results.FirstRow, next)
	}
	rows := Chunk{results.FirstRow, batch.Times, nil, results.Score, results.Alarm, results.TopChannel, results.Activations, results.Fills}
	if rows.Times == nil {
		rows.Times = slices.Repeat([]int64{table.NoTime}, n)
	}
	rows.Readings = make([][]float64, len(c.feed.Channels))
	for i, name := range batch.Channels {
		position := c.position(name)
		rows.Readings = pad(rows.Readings, int(position)+1, nil)
		rows.Readings[position] = batch.Columns[i]
		if i < len(batch.Units) && batch.Units[i] != "" && batch.Units[i] != c.feed.Units[position] {
			c.feed.Units[position], c.changedChannels = batch.Units[i], append(c.changedChannels, position)
		}
	}
	if !rows.consistent() {
		return fmt.Errorf("the results from row %d do not match their readings", rows.First)
	}
	c.buffer.extend(&rows)
	c.lastTime = Time(rows.Times[n-1])
	return nil
}

// position returns a channel's number, and gives a new channel the next one.
func (c *claim) position(name string) int32 {
	name = sqlText(name)
	position, known := c.positions[name]
	if !known {
		position = int32(len(c.feed.Channels))
		c.positions[name], c.changedChannels = position, append(c.changedChannels, position)
		c.feed.Channels, c.feed.Units = append(c.feed.Channels, name), append(c.feed.Units, "")
	}
	return position
}

// consistent reports whether every list is empty or whole, and refers only to the chunk's rows and channels.
func (c *Chunk) consistent() bool {
	whole := func(length int) bool { return length == 0 || length == len(c.Times) }
	previous, span, channels := c.First, c.Span(), int32(len(c.Readings))
	inOrder := func(row int64) bool {
		ok := row >= previous && row < span.To
		previous = row
		return ok
	}
	if slices.ContainsFunc(c.Activations, func(a online.Activation) bool { return !inOrder(a.Row) }) {
		return false
	}
	previous = c.First
	return whole(len(c.Score)) && whole(len(c.Alarm)) && whole(len(c.TopChannel)) &&
		!slices.ContainsFunc(c.Readings, func(column []float64) bool { return !whole(len(column)) }) &&
		!slices.ContainsFunc(c.TopChannel, func(channel int32) bool { return channel >= channels }) &&
		!slices.ContainsFunc(c.Fills, func(f online.Fill) bool { return !inOrder(f.Row) || f.Channel < 0 || f.Channel >= channels })
}

func (c *claim) addEvent(ctx context.Context, e online.Event) error {
	at, err := c.timeAt(ctx, e.Row)
	event := newEvent{Event: NewEvent(e, at)}
	if e.Kind == online.AlarmStarted {
		var startErr error
		event.startTime, startErr = c.timeAt(ctx, event.alarmStart())
		err = errors.Join(err, startErr)
	}
	c.events = append(c.events, event)
	return err
}

// timeAt gives a row that has not come yet, such as a label's, the time of the last row that has.
func (c *claim) timeAt(ctx context.Context, row int64) (Time, error) {
	switch span := c.buffer.Span(); {
	case row >= span.To-1:
		return c.lastTime, nil
	case row >= span.From:
		return Time(c.buffer.Times[row-span.From]), nil
	case c.staged != nil && row >= c.staged.From:
		return Time(c.staged.times[row-c.staged.From]), nil
	}
	// A view would read all of the recent rows to find this one.
	recent, err := first(ctx, c.store.db, scanChunk,
		`SELECT content FROM recent_rows WHERE feed = $1 AND first_row <= $2 ORDER BY first_row DESC LIMIT 1`, c.feed.Name, row)
	if err == nil && row < recent.Span().To {
		return Time(recent.Times[row-recent.First]), nil
	}
	view, err := c.store.View(ctx, c.feed.Name)
	if err != nil {
		return NoTime, err
	}
	return view.TimeAt(ctx, row)
}

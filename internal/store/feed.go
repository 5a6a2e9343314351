package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Feed is what the store holds of a feed, in brief.
type Feed struct {
	Name       string  `json:"name"`
	Fitted     bool    `json:"fitted"` // it is a fit's table, not a stream
	Rows       int64   `json:"rows"`
	Events     int64   `json:"events"`
	Sources    int     `json:"sources"`
	OpenAlarms int     `json:"open_alarms"`
	LastTime   Time    `json:"last_time"` // the last row's own time
	StoredAt   Time    `json:"stored_at"` // when rows were last stored, by the sink's clock
	Rate       float64 `json:"rate"`      // rows a second, up to StoredAt
	// Revision rises with every commit, so a reader can tell whether anything has changed.
	Revision int64 `json:"revision"`
	// Channels are in their order of appearance. [Store.Feeds] leaves them and their units out.
	Channels []string `json:"channels,omitempty"`
	Units    []string `json:"units,omitempty"`
}

const selectFeeds = `SELECT feed, fitted, row_count, event_count, source_count, last_time, stored_at, row_rate, epoch + events_cursor + rows_cursor,
	(SELECT COUNT(*) FROM alarms WHERE alarms.feed = feeds.feed AND end_row IS NULL) FROM feeds `

func scanFeed(rows *sql.Rows, f *Feed) error {
	return rows.Scan(&f.Name, &f.Fitted, &f.Rows, &f.Events, &f.Sources, &f.LastTime, &f.StoredAt, &f.Rate, &f.Revision, &f.OpenAlarms)
}

// Feeds lists the feeds by name.
func (s *Store) Feeds(ctx context.Context) ([]Feed, error) {
	return all(ctx, s.db, scanFeed, selectFeeds+`ORDER BY feed`)
}

// Feed describes one feed.
func (s *Store) Feed(ctx context.Context, name string) (Feed, error) {
	return readFeed(ctx, s.db, name)
}

func readFeed(ctx context.Context, db querier, name string) (Feed, error) {
	feed, err := first(ctx, db, scanFeed, selectFeeds+`WHERE feed = $1`, sqlText(name))
	if errors.Is(err, ErrNotFound) {
		return feed, fmt.Errorf("feed %q %w", name, err)
	} else if err != nil {
		return feed, err
	}
	err = each(ctx, db, func(rows *sql.Rows) error {
		var channel, unit string
		err := rows.Scan(&channel, &unit)
		feed.Channels, feed.Units = append(feed.Channels, channel), append(feed.Units, unit)
		return err
	}, `SELECT name, unit FROM channels WHERE feed = $1 ORDER BY position`, name)
	return feed, err
}

func positionsOf(channels []string) map[string]int32 {
	positions := make(map[string]int32, len(channels))
	for i, name := range channels {
		positions[name] = int32(i)
	}
	return positions
}

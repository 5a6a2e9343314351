package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"

	"github.com/buffet-io/buffet/online"
)

// Event is an [online.Event] with its row's time, in the form that exports and the API give.
type Event struct {
	Row      int64            `json:"row"`
	Time     Time             `json:"time"`
	Kind     online.EventKind `json:"kind"`
	Source   int              `json:"source,omitempty"`
	Into     int              `json:"into,omitempty"`
	Name     string           `json:"name,omitempty"`
	Fault    bool             `json:"fault,omitempty"`
	Start    int64            `json:"start,omitempty"`
	Score    Number           `json:"score,omitempty"`
	Channels []string         `json:"channels,omitempty"`
	Blame    []Blame          `json:"blame,omitempty"`
}

// Blame sets a channel's reading beside what was expected.
type Blame struct {
	Channel  string `json:"channel"`
	Observed Number `json:"observed"`
	Expected Number `json:"expected"`
}

// Alarm is one episode. Its score and blame are those of its peak, or of its start while it is open.
type Alarm struct {
	Start     int64   `json:"start_row"`
	End       int64   `json:"end_row"` // the first row after it; while it is open, the number of rows so far
	Open      bool    `json:"open"`
	StartTime Time    `json:"start_time"`
	EndTime   Time    `json:"end_time"`
	Name      string  `json:"name"`
	Source    int     `json:"source,omitempty"`
	Score     Number  `json:"score"`
	Blame     []Blame `json:"blame"`
}

// newEvent waits to be committed.
type newEvent struct {
	Event
	startTime Time // for AlarmStarted
}

// NewEvent returns an event as it is stored, given its time.
func NewEvent(e online.Event, at Time) Event {
	event := Event{e.Row, at, e.Kind, e.Source, e.Into, sqlText(e.Name), e.Fault, e.Start, Number(e.Score), append([]string(nil), e.Channels...), nil}
	for _, b := range e.Blame {
		event.Blame = append(event.Blame, Blame{b.Channel, Number(b.Observed), Number(b.Expected)})
	}
	return event
}

// alarmStart returns the first row of the alarm that an AlarmStarted event opens.
func (e Event) alarmStart() int64 {
	if e.Start > 0 {
		return e.Start
	}
	return e.Row
}

// blamed joins the names of the channels to blame.
func (e Event) blamed() string {
	names := make([]string, len(e.Blame))
	for i, blame := range e.Blame {
		names[i] = blame.Channel
	}
	return strings.Join(names, "|")
}

// insert stores the event, and what it does to the alarms and labels.
func (e newEvent) insert(tx *transaction, feed string, number int64) {
	source := sourceOrNull(e.Source)
	tx.exec(`INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7)`, feed, number, e.Row, e.Time, e.Kind, source, tx.json(e.Event))
	switch e.Kind {
	case online.AlarmStarted:
		tx.exec(`INSERT INTO alarms VALUES ($1, $2, NULL, $3, NULL, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
			feed, e.alarmStart(), e.startTime, e.Name, source, e.Score, e.blamed(), tx.json(e.Blame))
	case online.AlarmNamed:
		tx.exec(`UPDATE alarms SET name = $3, source = $4 WHERE feed = $1 AND start_row = $2`, feed, e.Start, e.Name, source)
	case online.AlarmEnded:
		tx.exec(`UPDATE alarms SET end_row = $3, end_time = $4, name = COALESCE(NULLIF($5, ''), name), score = $6, channels = $7, blame = $8
			WHERE feed = $1 AND start_row = $2`, feed, e.Start, e.Row, e.Time, e.Name, e.Score, e.blamed(), tx.json(e.Blame))
	case online.Labelled:
		alarm := sql.Null[int64]{V: e.Start, Valid: e.Source == 0}
		tx.exec(`INSERT INTO labels VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, feed, number, e.Row, e.Time, source, alarm, e.Name, e.Fault)
		tx.exec(`UPDATE alarms SET name = $3 WHERE feed = $1 AND start_row = $2`, feed, alarm, e.Name)
	}
}

// pageSize bounds what one query returns, so that a slow reader holds no transaction open.
const pageSize = 4096

// EachEvent calls visit with the JSON of each of a feed's events, in order.
func (s *Store) EachEvent(ctx context.Context, feed Feed, visit func(text []byte) error) error {
	for from := int64(0); from < feed.Events; from += pageSize {
		page, err := all(ctx, s.db, func(rows *sql.Rows, text *[]byte) error { return rows.Scan(text) },
			`SELECT detail FROM events WHERE feed = $1 AND number >= $2 AND number < $3 ORDER BY number`,
			feed.Name, from, min(from+pageSize, feed.Events))
		if err != nil {
			return err
		}
		for _, text := range page {
			if err := visit(text); err != nil {
				return err
			}
		}
	}
	return nil
}

// Events returns the latest events in span, up to limit, newest first.
func (s *Store) Events(ctx context.Context, feed string, span Span, limit int) ([]Event, error) {
	return all(ctx, s.db, scanJSON[Event], `SELECT detail FROM events WHERE feed = $1 AND at_row >= $2 AND at_row < $3
		ORDER BY at_row DESC, number DESC LIMIT $4`, feed, span.From, span.To, limit)
}

// SourceEvents returns the latest events that name a source, up to limit, newest first.
func (s *Store) SourceEvents(ctx context.Context, feed string, source, limit int) ([]Event, error) {
	return all(ctx, s.db, scanJSON[Event],
		`SELECT detail FROM events WHERE feed = $1 AND source = $2 ORDER BY number DESC LIMIT $3`, feed, source, limit)
}

// SourceCount says how many sources there were from a row on.
type SourceCount struct {
	Row     int64 `json:"row"`
	Sources int   `json:"sources"`
}

// SourceCounts returns every change in the number of established sources, in order.
func (s *Store) SourceCounts(ctx context.Context, feed string) ([]SourceCount, error) {
	count := 0
	return all(ctx, s.db, func(rows *sql.Rows, change *SourceCount) error {
		var kind online.EventKind
		err := rows.Scan(&change.Row, &kind)
		if kind == online.SourceBorn {
			count++
		} else {
			count = max(0, count-1)
		}
		change.Sources = count
		return err
	}, `SELECT at_row, kind FROM events WHERE feed = $1 AND source IS NOT NULL AND kind IN ($2, $3, $4) ORDER BY number`,
		feed, online.SourceBorn, online.SourceMerged, online.SourceRetired)
}

const selectAlarms = `SELECT start_row, end_row, (SELECT row_count FROM feeds WHERE feed = $1), start_time, end_time,
	name, COALESCE(source, 0), score, blame FROM alarms WHERE feed = $1 `

func scanAlarm(rows *sql.Rows, a *Alarm) error {
	var (
		end   sql.NullInt64
		blame sql.RawBytes
	)
	err := rows.Scan(&a.Start, &end, &a.End, &a.StartTime, &a.EndTime, &a.Name, &a.Source, &a.Score, &blame)
	if a.Open, a.End = !end.Valid, max(a.End, a.Start+1); end.Valid {
		a.End = end.Int64
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(blame, &a.Blame)
}

// Alarms returns the latest alarms that overlap span, up to limit, newest first.
func (s *Store) Alarms(ctx context.Context, feed string, span Span, limit int) ([]Alarm, error) {
	return all(ctx, s.db, scanAlarm,
		selectAlarms+`AND start_row < $3 AND (end_row IS NULL OR end_row > $2) ORDER BY start_row DESC LIMIT $4`,
		feed, span.From, span.To, limit)
}

// CountAlarms returns the number of alarms that overlap span.
func (s *Store) CountAlarms(ctx context.Context, feed string, span Span) (int, error) {
	return first(ctx, s.db, func(rows *sql.Rows, count *int) error { return rows.Scan(count) },
		`SELECT COUNT(*) FROM alarms WHERE feed = $1 AND start_row < $3 AND (end_row IS NULL OR end_row > $2)`, feed, span.From, span.To)
}

// WorstAlarms returns the alarms with the highest scores, up to limit, worst first.
func (s *Store) WorstAlarms(ctx context.Context, feed string, limit int) ([]Alarm, error) {
	return all(ctx, s.db, scanAlarm, selectAlarms+`ORDER BY score DESC NULLS LAST, start_row LIMIT $2`, feed, limit)
}

// BriefAlarm is an [Alarm] with only the names of the channels to blame, which is far quicker to read.
type BriefAlarm struct {
	Start, End         int64
	Open               bool
	StartTime, EndTime Time
	Name               string
	Channels           string // joined by "|"
	Score              Number
}

// EachAlarms calls visit with all of a feed's alarms, in order, a page at a time.
func (s *Store) EachAlarms(ctx context.Context, feed Feed, visit func([]BriefAlarm) error) error {
	var (
		page []BriefAlarm
		a    BriefAlarm
	)
	targets := []any{&a.Start, &a.End, &a.StartTime, &a.EndTime, &a.Name, &a.Channels, &a.Score}
	scan := func(rows *sql.Rows) error {
		err := rows.Scan(targets...)
		if a.Open = a.End < 0; a.Open {
			a.End = max(feed.Rows, a.Start+1)
		}
		page = append(page, a)
		return err
	}
	for from := int64(0); ; from, page = a.Start+1, page[:0] {
		err := each(ctx, s.db, scan, `SELECT start_row, COALESCE(end_row, -1), start_time, end_time, name, channels, score
			FROM alarms WHERE feed = $1 AND start_row >= $2 ORDER BY start_row LIMIT $3`, feed.Name, from, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil || len(page) < pageSize {
			return err
		}
	}
}

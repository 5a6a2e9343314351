package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/recording"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/schema"
)

// Rows reach the file after commitInterval, or once they have commitCells readings.
const commitInterval, commitCells = time.Second, 1 << 20

// Recorder writes one feed to a file that can be read at any moment.
type Recorder struct {
	journal *recording.Journal
	notes   Notes
	rows    int64
	// committed is when the file was last brought up to date, and changed says that it no longer is.
	committed time.Time
	changed   bool
}

// NewRecorder starts a recording, which appears at path with its first row.
func NewRecorder(path, feed string) *Recorder {
	return &Recorder{journal: recording.NewJournal(path), notes: Notes{Feed: feed}}
}

// Rows returns the number of rows recorded.
func (r *Recorder) Rows() int64 { return r.rows }

// FirstRow returns the feed's number for the first row recorded.
func (r *Recorder) FirstRow() int64 { return r.notes.FirstRow }

// Close writes what is left.
func (r *Recorder) Close() error { return errors.Join(r.commit(), r.journal.Close()) }

func (r *Recorder) add(batch table.Batch) error {
	if batch.Rows() == 0 {
		return nil
	}
	r.journal.Add(batch)
	if r.rows, r.changed = r.rows+int64(batch.Rows()), true; r.journal.PendingCells() < commitCells {
		return nil
	}
	return r.commit()
}

func (r *Recorder) commit() error {
	if !r.changed || r.rows == 0 {
		return nil
	}
	notes, err := json.Marshal(r.notes)
	if err != nil {
		return err
	}
	r.committed, r.changed = time.Now(), false
	return r.journal.Commit(string(notes))
}

func (r *Recorder) mark(m Mark) { r.notes.Marks, r.changed = append(r.notes.Marks, m), true }

// FromLog records a feed's log from its oldest entry, until stop is closed and the log is read to
// its end. With trim, which is for a log that nothing else reads, it removes what it has recorded.
func (r *Recorder) FromLog(ctx context.Context, bus *pipeline.Bus, stop <-chan struct{}, trim bool) error {
	tap, err := bus.Tap(r.notes.Feed)
	if err != nil {
		return err
	}
	defer tap.Close()
	for end, started := int64(math.MaxInt64), false; r.notes.FirstRow+r.rows < end || !started && end > 0; {
		select {
		case <-stop:
			head, err := bus.Head(ctx, r.notes.Feed)
			if err != nil {
				return err
			}
			end, stop = head.FirstRow, nil
		default:
		}
		entries, err := tap.Next(ctx, commitInterval/4)
		switch {
		case err == nil:
		case errors.Is(err, pipeline.ErrGap):
			return fmt.Errorf("the log was trimmed before it could be recorded; record from the stored results instead: %w", err)
		case ctx.Err() != nil, stop == nil, errors.Is(err, pipeline.ErrDamaged), errors.Is(err, schema.ErrVersion):
			return err
		default: // the servers are away
			time.Sleep(commitInterval / 4)
		}
		for _, entry := range entries {
			if !started {
				r.notes.FirstRow, started = entry.FirstRow, true
			}
			if err := r.addEntry(entry); err != nil {
				return err
			}
		}
		if r.changed && time.Since(r.committed) >= commitInterval || trim && r.journal.PendingCells() == 0 && len(entries) > 0 {
			if err := r.commit(); err != nil {
				return err
			}
			if trim {
				_ = tap.Trim(ctx) // the next will do
			}
		}
	}
	return nil
}

func (r *Recorder) addEntry(entry *schema.Entry) error {
	r.notes.Settings, r.notes.Step = entry.Settings, entry.Step
	if err := r.add(entry.Readings); err != nil {
		return err
	}
	for _, notice := range entry.Notices {
		r.mark(Mark{Rows: r.rows, Silence: notice.Kind, Channels: notice.Channels})
	}
	if entry.Label != nil {
		r.mark(Mark{Rows: r.rows, Label: entry.Label})
	}
	return nil
}

// FromStore records all that a store holds of the feed now. The head of its log gives the settings.
func (r *Recorder) FromStore(ctx context.Context, results *store.Store, head schema.EntryHead) error {
	view, err := results.View(ctx, r.notes.Feed)
	if err != nil {
		return err
	}
	r.notes.FirstRow, r.notes.Settings, r.notes.Step = view.FirstKept(), head.Settings, head.Step
	err = results.EachEvent(ctx, view.Feed, func(text []byte) error {
		var event store.Event
		if err := json.Unmarshal(text, &event); err != nil || !schema.BetweenRows(event.Kind) || event.Row < r.notes.FirstRow || event.Row > view.Rows {
			return err
		}
		m := Mark{Rows: event.Row - r.notes.FirstRow, Silence: event.Kind, Channels: event.Channels}
		if event.Kind == online.Labelled {
			m = Mark{Rows: m.Rows, Label: &online.Label{Source: event.Source, AlarmRow: event.Start, Name: event.Name, Fault: event.Fault}}
		}
		r.mark(m)
		return nil
	})
	return cmp.Or(err, view.Scan(ctx, store.AllRows, store.Selection{Tables: []store.Table{store.Readings}}, func(c *store.Chunk) error {
		batch := table.Batch{Channels: view.Channels, Units: view.Units, Columns: make([][]float64, len(view.Channels))}
		copy(batch.Columns, c.Readings)
		for i, column := range batch.Columns {
			batch.Columns[i] = table.Pad(slices.Clip(column), len(c.Times), math.NaN())
		}
		if slices.ContainsFunc(c.Times, func(t int64) bool { return t != table.NoTime }) {
			batch.Times = c.Times
		}
		return r.add(batch)
	}))
}

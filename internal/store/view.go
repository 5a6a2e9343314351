package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/buffet-io/buffet/internal/frame"
)

// View reads a feed's rows as they were when it was made. It is safe for concurrent use.
type View struct {
	Feed
	store    *Store
	segments []segment
	recent   Chunk // the rows after the last segment
}

// View takes a snapshot of a feed.
func (s *Store) View(ctx context.Context, feed string) (*View, error) {
	v := &View{store: s}
	return v, s.snapshot(ctx, func(tx *transaction) (err error) {
		if v.Feed, err = readFeed(ctx, tx, feed); err != nil {
			return err
		}
		if v.segments, err = s.segments(ctx, tx, feed); err != nil {
			return err
		}
		v.recent, err = recentRows(ctx, tx, feed, v.Rows)
		return err
	})
}

// recentRows returns the rows that wait in the database for a file. The feed has rows up to end.
func recentRows(ctx context.Context, db querier, feed string, end int64) (Chunk, error) {
	var recent Chunk
	err := each(ctx, db, func(rows *sql.Rows) error {
		var next Chunk
		if err := scanChunk(rows, &next); err != nil {
			return err
		}
		recent.extend(&next)
		return nil
	}, `SELECT content FROM recent_rows WHERE feed = $1 AND first_row < $2 ORDER BY first_row`, feed, end)
	recent.First = end - int64(len(recent.Times))
	return recent, err
}

func scanChunk(rows *sql.Rows, c *Chunk) error {
	var content sql.RawBytes
	if err := rows.Scan(&content); err != nil {
		return err
	}
	return decodeCBOR(content, c)
}

// FirstKept returns the first row that has not been thinned away.
func (v *View) FirstKept() int64 {
	if i := slices.IndexFunc(v.segments, func(s segment) bool { return !s.thinned }); i >= 0 {
		return v.segments[i].From
	}
	return v.recent.First
}

// Selection says what a scan needs beside the times. It may be given more.
type Selection struct {
	Tables   []Table
	Channels []int // the channels whose readings are needed; nil means all
}

// Scan calls visit with the kept rows in span, in order, a file's worth at a time.
// Visit must neither change a chunk nor keep it.
func (v *View) Scan(ctx context.Context, span Span, selection Selection, visit func(*Chunk) error) error {
	reader := segmentReader{Selection: selection, positions: positionsOf(v.Channels), frames: map[Table]frame.Frame{}}
	for _, t := range selection.Tables {
		reader.frames[t] = t.Layout(v.Channels)
	}
	for _, seg := range v.segments {
		if seg.thinned || span.Within(seg.Span).Rows() == 0 {
			continue
		}
		if err := errors.Join(ctx.Err(), reader.read(seg)); err != nil {
			return err
		}
		if err := visit(reader.chunk.slice(span)); err != nil {
			return err
		}
	}
	if span.Within(v.recent.Span()).Rows() == 0 {
		return nil
	}
	return visit(v.recent.slice(span))
}

// TimeAt returns a row's own time, or [NoTime] if it has none or is not kept.
func (v *View) TimeAt(ctx context.Context, row int64) (Time, error) {
	at := NoTime
	err := v.Scan(ctx, Span{row, row + 1}, Selection{}, func(c *Chunk) error {
		at = Time(c.Times[0])
		return nil
	})
	return at, err
}

// RowAt returns the first row whose time is not before at, or the number of rows if there is none.
func (v *View) RowAt(ctx context.Context, at Time) (int64, error) {
	span := v.recent.Span()
	row := span.To
	if i := slices.IndexFunc(v.segments, func(s segment) bool { return s.maxTime >= at }); i >= 0 {
		span = v.segments[i].Span
		row = span.From
	}
	err := v.Scan(ctx, span, Selection{}, func(c *Chunk) error {
		if i := slices.IndexFunc(c.Times, func(nanos int64) bool { return Time(nanos) >= at }); i >= 0 {
			row = c.First + int64(i)
		}
		return nil
	})
	return row, err
}

// segmentReader reads one segment after another into the same memory.
type segmentReader struct {
	Selection
	positions map[string]int32
	frames    map[Table]frame.Frame
	chunk     Chunk
}

func (r *segmentReader) read(seg segment) error {
	r.chunk.reset(seg.From)
	err := readFile(seg, Rows, func(file frame.ParquetFile) error {
		times := frame.Column{Kind: frame.Time, Ints: r.chunk.Times}
		err := file.Read(1, &times)
		if r.chunk.Times = times.Ints; err == nil && r.chunk.Span() != seg.Span {
			return errors.New("it holds other rows than the database lists")
		}
		return err
	})
	for _, t := range r.Tables {
		if err == nil {
			err = readFile(seg, t, func(file frame.ParquetFile) error { return r.readTable(t, file) })
		}
	}
	return err
}

func (r *segmentReader) readTable(t Table, file frame.ParquetFile) error {
	f := r.frames[t]
	f.Reset()
	for i := range f {
		// The times are known, and only the long tables need their row numbers.
		skip := i == 1 || i == 0 && (t == Readings || t == Rows)
		if t == Readings && i >= keyColumns {
			skip = i >= file.Columns() || r.Channels != nil && !slices.Contains(r.Channels, i-keyColumns)
		}
		if !skip {
			if err := file.Read(i, &f[i]); err != nil {
				return err
			}
		}
	}
	t.unload(f, &r.chunk, r.positions)
	return nil
}

func readFile(seg segment, t Table, read func(frame.ParquetFile) error) error {
	file, err := seg.open(t)
	if err != nil {
		return err
	}
	defer file.Close()
	opened, err := frame.OpenParquet(file)
	if err == nil {
		err = read(opened)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	return nil
}

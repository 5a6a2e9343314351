package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/buffet-io/buffet/internal/input"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
	"github.com/buffet-io/buffet/schema"
)

// Replay says which rows of a recording are sent, and how.
type Replay struct {
	Path string
	// Notes is the recording's, or nil if it has none.
	Notes *Notes
	// Range, if set, holds the rows to send. Row numbers are the recording's own.
	Range *schema.Period
	// Speed is a multiple of the recording's own pace. Infinity is flat out.
	Speed float64
	// Announce has the events treated as those of live rows.
	Announce bool
	// Asked holds the settings that replace the recorded ones.
	Asked schema.Settings
}

// Exact reports whether the model will go the way that the recorded one did. Otherwise its sources
// may have other ids and its alarms other rows, so the recorded labels are left out.
func (r Replay) Exact() bool {
	return r.Notes != nil && r.Notes.FirstRow == 0 && r.Notes.Settings.Origin == "" && r.Range == nil && reflect.DeepEqual(r.Settings(), r.Notes.Settings)
}

// Settings returns the recorded settings with those that are asked for in their place. Another member of the family starts from the defaults.
func (r Replay) Settings() schema.Settings {
	asked, a := r.Asked, r.Asked.Config
	if r.Notes == nil || a.Model != "" && a.Model != r.Notes.Settings.Config.Model || a.Plain && !r.Notes.Settings.Config.Plain {
		return asked
	}
	s := r.Notes.Settings
	c := &s.Config
	c.Noise, c.Update, c.Sources = cmp.Or(a.Noise, c.Noise), cmp.Or(a.Update, c.Update), cmp.Or(a.Sources, c.Sources)
	c.LearnRows, c.AlarmRate = cmp.Or(a.LearnRows, c.LearnRows), cmp.Or(a.AlarmRate, c.AlarmRate)
	p, q := &c.Priors, a.Priors
	p.A, p.B, p.C, p.D, p.E, p.F = cmp.Or(q.A, p.A), cmp.Or(q.B, p.B), cmp.Or(q.C, p.C), cmp.Or(q.D, p.D), cmp.Or(q.E, p.E), cmp.Or(q.F, p.F)
	p.BetaA, p.BetaB = cmp.Or(q.BetaA, p.BetaA), cmp.Or(q.BetaB, p.BetaB)
	if asked.SeedGiven {
		c.Seed = a.Seed
	}
	if a.HalfLife != 0 || asked.HalfLife != 0 {
		c.HalfLife, s.HalfLife = a.HalfLife, asked.HalfLife
	}
	if a.MinAlarmRows != 0 || asked.MinAlarm != 0 {
		c.MinAlarmRows, s.MinAlarm = a.MinAlarmRows, asked.MinAlarm
	}
	if r.Notes.FirstRow != 0 || r.Range != nil { // the rows get other numbers
		s.NoLearn = slices.DeleteFunc(slices.Clone(s.NoLearn), func(p schema.Period) bool { return !p.Timed })
	}
	if s.Origin != "" { // a frozen model cannot be learned from nothing
		s.Origin, s.NoLearn = "", slices.DeleteFunc(slices.Clone(s.NoLearn), func(p schema.Period) bool { return p == schema.Period{To: math.MaxInt64} })
	}
	s.NoLearn = append(slices.Clip(s.NoLearn), asked.NoLearn...)
	return s
}

const positionKey = "replay"

// position is how far a replay has got, so that the same one again adds nothing twice.
type position struct {
	// Of identifies the recording and the range.
	Of          uint64
	Rows        int64
	Marks       int
	LabelsTaken uint64
}

// sending is one run of a replay.
type sending struct {
	Replay
	writer *pipeline.Writer
	at     position
	marks  []Mark
	// The row with the time firstTime was sent at started.
	started   time.Time
	firstTime int64
}

// To sends the rows that the feed does not have yet, and returns after the last. OnBatch is as in [pipeline.Files].
func (r Replay) To(ctx context.Context, writer *pipeline.Writer, onBatch func(rows, done, total int64)) error {
	reader, err := input.Open(ctx, []string{r.Path}, input.Options{BatchCells: pipeline.BatchCells})
	if err != nil {
		return err
	}
	defer reader.Close()
	s := &sending{Replay: r, writer: writer}
	for row := int64(0); ; {
		batch, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && r.Range != nil && writer.Head().FirstRow == 0:
			return fmt.Errorf("none of the recording's %d rows is in --range", row)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if row == 0 {
			s.resume(batch)
		}
		if err := s.send(ctx, batch, row); err != nil {
			return err
		}
		row += int64(batch.Rows())
		done, total := reader.Progress()
		onBatch(writer.Head().FirstRow, done, total)
	}
}

// resume knows a recording by its first row, as it may have grown since.
func (s *sending) resume(first table.Batch) {
	identity := fmt.Sprint(s.Range, first.Slice(0, 1).Times)
	for c, column := range first.Columns {
		if !math.IsNaN(column[0]) {
			identity += fmt.Sprint(first.Channels[c], column[0])
		}
	}
	head, of := s.writer.Head(), xxhash.Sum64String(identity)
	if json.Unmarshal(head.Positions[positionKey], &s.at) != nil || s.at.Of != of {
		s.at = position{Of: of, LabelsTaken: head.LabelsTaken}
	}
	if s.Notes != nil {
		s.marks = s.Notes.Marks
	}
	if s.at.Marks < len(s.marks) && s.marks[s.at.Marks].Label != nil && s.marks[s.at.Marks].Rows == s.at.Rows && head.LabelsTaken > s.at.LabelsTaken {
		s.at.Marks++ // it was applied just before the last run died
	}
}

// send sends the part of a batch that is wanted. Its first row is the recording's with that number.
func (s *sending) send(ctx context.Context, batch table.Batch, first int64) error {
	timeAt := func(i int) int64 {
		if batch.Times == nil {
			return table.NoTime
		}
		return batch.Times[i]
	}
	wanted := func(i int) bool { return s.Range == nil || s.Range.Holds(first+int64(i), timeAt(i)) }
	if s.Range != nil && s.Range.Timed && batch.Times == nil {
		return errors.New("--range gives times, but the recording has none: give row numbers")
	}
	for from := int(min(max(s.at.Rows-first, 0), int64(batch.Rows()))); from < batch.Rows(); {
		if s.at.Rows = first + int64(from); !wanted(from) {
			from++
			continue
		}
		for s.Range != nil && s.at.Marks < len(s.marks) && s.marks[s.at.Marks].Rows <= s.at.Rows {
			s.at.Marks++
		}
		if err := cmp.Or(s.sendMarks(ctx), s.await(ctx, timeAt(from))); err != nil {
			return err
		}
		to, now := from+1, time.Now()
		for to < batch.Rows() && wanted(to) && !s.due(timeAt(to)).After(now) && (s.at.Marks >= len(s.marks) || first+int64(to) < s.marks[s.at.Marks].Rows) {
			to++
		}
		s.at.Rows = first + int64(to)
		if err := s.append(ctx, pipeline.Rows{Readings: batch.Slice(from, to)}); err != nil {
			return err
		}
		if err := s.sendMarks(ctx); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// due returns when a row with some time is to be sent. One without a time is due at once.
func (s *sending) due(at int64) time.Time {
	if at == table.NoTime || s.started.IsZero() {
		return time.Time{}
	}
	return s.started.Add(time.Duration(min((float64(at)-float64(s.firstTime))/s.Speed, math.MaxInt64/2)))
}

// leastSleep has the rows of a fast pace share entries.
const leastSleep = 10 * time.Millisecond

func (s *sending) await(ctx context.Context, at int64) error {
	if s.started.IsZero() && at != table.NoTime {
		s.started, s.firstTime = time.Now(), at
	}
	if wait := time.Until(s.due(at)); wait > 0 {
		select {
		case <-time.After(max(wait, leastSleep)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// sendMarks sends the labels and silences that come before the next row.
func (s *sending) sendMarks(ctx context.Context) error {
	for s.at.Marks < len(s.marks) && s.marks[s.at.Marks].Rows <= s.at.Rows {
		var rows pipeline.Rows
		mark := s.marks[s.at.Marks]
		s.at.Marks++
		switch {
		case mark.Label == nil:
			rows.Notices = []online.Event{{Kind: mark.Silence, Channels: mark.Channels}}
		case !s.Exact() || s.writer.Head().FirstRow != mark.Rows || mark.Rows == 0:
			continue
		default:
			if err := s.writer.Label(ctx, *mark.Label); err != nil {
				return err
			}
		}
		if err := s.append(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *sending) append(ctx context.Context, rows pipeline.Rows) (err error) {
	s.at.LabelsTaken = s.writer.Head().LabelsTaken
	if rows.Position, err = json.Marshal(s.at); err != nil {
		return err
	}
	if rows.Input, rows.Live = positionKey, s.Announce; s.Notes != nil {
		rows.Step = s.Notes.Step
	}
	return s.writer.Append(ctx, rows)
}

// Wrote reports whether a replay has written to the log with that head.
func Wrote(head schema.EntryHead) bool { return head.Positions[positionKey] != nil }

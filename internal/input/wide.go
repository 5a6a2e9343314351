package input

import (
	"fmt"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/layout"
	"github.com/buffet-io/buffet/internal/table"
)

// wide yields a sheet's records as rows, in file order.
type wide struct {
	reader *Reader
	sheet  *sheet
	file   *fileState
	// cursor is the first of the sheet's sound records that has not been yielded.
	cursor   int
	columns  []*frame.Column
	counters []int // places in columns
	batch    table.Batch
	gathered table.Builder
	lastTime int64
	// deferred is an error that is due after the rows that came before it.
	deferred error
}

func (r *Reader) newWide(s *sheet, file *fileState) (*wide, error) {
	w := &wide{reader: r, sheet: s, file: file, lastTime: table.NoTime}
	for _, name := range file.Late {
		if !slices.Contains(s.layout.Names, name) { // a key of JSON records beyond the first few
			s.frame.Columns = append(s.frame.Columns, &frame.Column{Name: name, Want: frame.Numbers})
			s.layout.Extend()
		}
	}
	for c, column := range s.frame.Columns {
		if column.Role == frame.Channel {
			if err := w.show(c); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range file.Late {
		if c := slices.Index(s.layout.Names, name); s.frame.Columns[c].Role == frame.Latent {
			if err := w.show(c); err != nil {
				return nil, err
			}
		}
	}
	s.layout.Clock.Last = file.Clock
	return w, s.decoder.Resume(file.Offset, file.Count)
}

// show makes a column a channel of the rows from now on.
func (w *wide) show(c int) error {
	s, column := w.sheet, w.sheet.frame.Columns[c]
	channel, wanted := s.channel(s.layout.Names[c], column.Unit)
	if !wanted || column.Stamped {
		column.Role, s.layout.Reasons[c] = frame.Ignored, layout.WhyIgnored
		return nil
	}
	if len(s.catalog) > 0 && slices.Contains(w.batch.Channels, channel.Name) {
		return fmt.Errorf("%s: --channels gives two of its columns the name %q", s.stream.Name, channel.Name)
	}
	if channel.Counter {
		w.counters = append(w.counters, len(w.columns))
	}
	if channel.Unit != "" || w.batch.Units != nil {
		w.batch.Units = append(append(w.batch.Units, make([]string, len(w.columns)-len(w.batch.Units))...), channel.Unit)
	}
	column.Role, w.columns = frame.Channel, append(w.columns, column)
	w.batch.Channels, w.batch.Columns = append(w.batch.Channels, channel.Name), append(w.batch.Columns, nil)
	return nil
}

// next fills at least half a batch where it can, as each costs the pipeline a synced write.
func (w *wide) next() (table.Batch, error) {
	if w.deferred != nil {
		return table.Batch{}, w.deferred
	}
	err := w.take(0)
	for err == nil && w.batch.Rows() == 0 {
		err = w.take(0)
	}
	if err != nil || w.reader.options.BatchCells == 0 || w.sheet.stream.Live || 2*w.batch.Rows() >= w.room() {
		return w.batch, err
	}
	w.gathered.Clear()
	for w.deferred == nil && w.batch.Rows() > 0 {
		if w.gathered.Append(w.batch); 4*w.gathered.Rows() >= 3*w.room() {
			break
		}
		w.deferred = w.take(w.gathered.Rows())
	}
	return w.gathered.Batch(), nil
}

func (w *wide) room() int { return max(1, w.reader.batchCells()/max(1, len(w.columns))) }

// take puts the next rows in w.batch, leaving room for those already gathered. A channel must join
// at the same row however the feed is cut, so it only does at the start of a batch: take yields no
// rows if one is due and some are gathered.
func (w *wide) take(gathered int) error {
	s := w.sheet
	if w.cursor == s.count {
		limit := min(w.room()-gathered, max(minSampleRecords, 4*w.reader.batchCells()/max(1, len(s.frame.Columns))))
		if s.frame.Clean && w.reader.options.BatchCells == 0 {
			limit = max(limit, 1024) // a recording's batches are lent as they are
		}
		w.cursor = 0
		if err := s.load(limit); err != nil {
			return err
		}
	}
	from, to := w.cursor, s.count
	for c, column := range s.frame.Columns {
		if column.Role != frame.Latent || column.Stamped {
			continue
		}
		first := slices.IndexFunc(column.Numbers[from:to], func(value float64) bool { return !math.IsNaN(value) })
		if first == 0 && gathered == 0 {
			w.file.Late = append(w.file.Late, s.layout.Names[c])
			if err := w.show(c); err != nil {
				return err
			}
		} else if first >= 0 {
			to = from + first
		}
	}
	if w.reader.options.BatchCells > 0 {
		to = min(to, from+w.room()-gathered)
	}
	if len(w.columns) == 0 { // there is nothing to make rows of yet
		w.cursor, w.batch.Times = to, nil
		return nil
	}
	for c, column := range w.columns {
		w.batch.Columns[c] = column.Numbers[from:to]
	}
	if w.batch.Times = nil; s.times != nil {
		w.batch.Times = s.times[from:to]
	}
	if w.cursor = to; to > from {
		w.finishRows()
		s.advance(to)
		w.file.mark(s)
		if len(w.batch.Times) > 0 && s.layout.Clock.Zone != nil {
			w.file.Clock = w.lastTime
		}
	}
	return nil
}

// finishRows counts what there is to report, and turns counters into rates.
func (w *wide) finishRows() {
	report := &w.reader.report
	for _, t := range w.batch.Times {
		if t != table.NoTime {
			if t < w.lastTime {
				report.Backwards++
			}
			w.lastTime = t
		}
	}
	if w.reader.options.Measure {
		for c, values := range w.batch.Columns {
			measured := report.measure(w.batch.Channels[c], w.batch.Unit(c))
			for _, value := range values {
				measured.add(value)
			}
		}
	}
	for _, c := range w.counters {
		last := w.reader.position.Memory[w.batch.Channels[c]]
		report.Resets += toRates(w.batch.Columns[c], w.batch.Times, &last)
		w.reader.position.Memory[w.batch.Channels[c]] = last
	}
}

func toRates(values []float64, times []int64, last *align.Last) (resets int64) {
	for row, value := range values {
		t := table.NoTime
		if times != nil {
			t = times[row]
		}
		if !math.IsNaN(value) {
			var reset bool
			if values[row], reset = last.Rate(t, value); reset {
				resets++
			}
		}
	}
	return resets
}

func (w *wide) sheets() []*sheet { return []*sheet{w.sheet} }

func (w *wide) close() { w.sheet.close() }

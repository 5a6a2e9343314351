package fill

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

const (
	lessonRows = 32 // the rows that a lesson predicts
	leadRows   = 32 // the rows before them, which it predicts them from
	windowRows = leadRows + lessonRows

	minReadings  = 2 // that a channel needs for a lesson to count
	firstLessons = 4 // that a regression needs before it is used
)

// groupWidth bounds the channels that are regressed on each other, and so keeps
// time and state linear in the width of the feed.
const groupWidth = 64

// columnsOf returns a view of one group's columns.
func columnsOf(m kernel.Matrix, group int) kernel.Matrix {
	first := group * groupWidth
	return m.Columns(first, min(first+groupWidth, m.Cols))
}

// window collects the rows of the next lesson.
type window struct {
	End     int64 // the row after its last
	Advance int64 // rows since the end of the window before
	// Values holds the readings, and fills in place of those that are Unseen.
	Values, Residuals kernel.Matrix
	Unseen            [][windowRows]block.ChannelSet // by group and row
	Active            [windowRows]float32            // how many sources are on in each row
	Learn             uint64                         // one bit for each row that may be learned from
}

func (w *window) start() int64         { return w.End - windowRows }
func (w *window) holds(row int64) bool { return row >= w.start() }

// nextEdge returns the first row after the given one at which the window starts or ends.
func (w *window) nextEdge(row int64) int64 {
	if w.holds(row) {
		return w.End
	}
	return w.start()
}

func (w *window) widen(channels int) {
	for len(w.Unseen)*groupWidth < channels {
		w.Unseen = append(w.Unseen, [windowRows]block.ChannelSet{})
	}
	for i := range w.Unseen {
		added := block.FirstChannels(channels-i*groupWidth) &^ block.FirstChannels(w.Values.Cols-i*groupWidth)
		for row := range windowRows {
			w.Unseen[i][row] |= added
		}
	}
	w.Values, w.Residuals = w.Values.Resized(windowRows, channels), w.Residuals.Resized(windowRows, channels)
}

// record copies rows in, with what the sources expect at each gap and wild reading.
func (w *window) record(rows *block.Rows, from, to int, marks *marks) {
	for row := from; row < to; row++ {
		at := int(rows.First + int64(row) - w.start())
		copy(w.Values.Row(at), rows.Values.Row(row))
		copy(w.Residuals.Row(at), rows.Residuals.Row(row))
		for i := range w.Unseen {
			mark := marks.group(i)[row]
			w.Unseen[i][at] = mark.gaps | mark.wild
			for d := range mark.wild.All {
				w.Values.Row(at)[i*groupWidth+d] -= w.Residuals.Row(at)[i*groupWidth+d]
			}
		}
		w.Active[at] = 0
		for _, activation := range rows.Activations.Row(row) {
			if activation != 0 {
				w.Active[at]++
			}
		}
		if rows.Learn {
			w.Learn |= 1 << at
		}
	}
}

// advance moves the window on by a multiple of lessonRows, keeping the rows that it still holds.
func (w *window) advance(rows int64) {
	w.End, w.Advance = w.End+rows, rows
	w.Learn >>= rows
	if rows < windowRows {
		copy(w.Values.Data, w.Values.Slice(int(rows), windowRows).Data)
		copy(w.Residuals.Data, w.Residuals.Slice(int(rows), windowRows).Data)
		copy(w.Active[:], w.Active[rows:])
		for i := range w.Unseen {
			copy(w.Unseen[i][:], w.Unseen[i][rows:])
		}
	}
}

// seen returns 1 at each of a group's readings that may be learned from, and 0 elsewhere.
func (w *window) seen(group int, desk *desk) kernel.Matrix {
	seen, ones := desk.matrix(windowRows), desk.filled(1)[:desk.cols]
	clear(seen.Data)
	for row, unseen := range &w.Unseen[group] {
		if cells := seen.Row(row); w.learns(row) {
			copy(cells, ones)
			for d := range unseen.All {
				cells[d] = 0
			}
		}
	}
	return seen
}

func (w *window) learns(row int) bool { return w.Learn>>row&1 != 0 }

// mark says what is amiss with one group's readings in one row.
type mark struct {
	gaps, wild block.ChannelSet
	firstGap   int // its index among the block's gaps
}

// marks indexes a block's gaps and wild readings by group and row, when first asked.
type marks struct {
	stale bool
	rows  int
	all   []mark
}

func (m *marks) group(i int) []mark { return m.all[i*m.rows:][:m.rows] }

func (m *marks) gapsIn(row int) (gaps int) {
	for ; row < len(m.all); row += m.rows {
		gaps += m.all[row].gaps.Count()
	}
	return gaps
}

func (m *marks) of(rows *block.Rows) *marks {
	if !m.stale {
		return m
	}
	m.stale, m.rows = false, rows.Values.Rows
	size := m.rows * ((rows.Values.Cols + groupWidth - 1) / groupWidth)
	m.all = slices.Grow(m.all[:0], size)[:size]
	clear(m.all)
	for i, cell := range slices.Backward(rows.Gaps) {
		mark := &m.all[int(uint32(cell.Channel)/groupWidth)*m.rows+int(cell.Row)]
		mark.gaps |= 1 << (uint32(cell.Channel) % groupWidth)
		mark.firstGap = i
	}
	for _, cell := range rows.Wild {
		m.group(int(cell.Channel / groupWidth))[cell.Row].wild |= 1 << (cell.Channel % groupWidth)
	}
	return m
}

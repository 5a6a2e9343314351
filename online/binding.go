package online

import (
	"fmt"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// binding matches a batch's columns to the stream's channels.
type binding struct {
	rows    int
	columns [][]float64 // by channel; NaN throughout for one that the batch leaves out

	names    []string // those of the last batch, which the next usually repeats
	channels []int    // the channel of each of them
	absent   []float64

	bySlot       [][]float64
	centre, gain []float64
	constant     []int // slots without a scale
	waiting      []int // channels without a slot
}

func (b *binding) bind(c *channels, batch Batch, rowsBefore int64) error {
	if len(batch.Columns) != len(batch.Channels) {
		return fmt.Errorf("it names %d channels but has %d columns", len(batch.Channels), len(batch.Columns))
	}
	b.rows = 0
	for i, column := range batch.Columns {
		if b.rows = len(batch.Columns[0]); len(column) != b.rows {
			return fmt.Errorf("channel %q has %d readings, but %q has %d", batch.Channels[i], len(column), batch.Channels[0], b.rows)
		}
	}
	if !slices.Equal(b.names, batch.Channels) {
		if err := b.match(c, batch.Channels, rowsBefore); err != nil {
			return err
		}
	}
	b.columns = slices.Grow(b.columns[:0], len(c.Names))[:len(c.Names)]
	if len(b.names) < len(c.Names) {
		if len(b.absent) < b.rows {
			b.absent = slices.Repeat([]float64{math.NaN()}, b.rows)
		}
		for i := range b.columns {
			b.columns[i] = b.absent
		}
	}
	for i, column := range batch.Columns {
		b.columns[b.channels[i]] = column
	}
	if len(b.bySlot) != len(c.Slots) || len(b.waiting)+len(c.Slots) != len(c.Names) {
		b.arrange(c)
	}
	for i := range b.bySlot {
		b.bySlot[i] = b.columns[c.Slots[i].Channel]
	}
	return nil
}

func (b *binding) match(c *channels, names []string, rowsBefore int64) error {
	known, named, total := make(map[string]int, len(c.Names)), make(map[string]bool, len(names)), len(c.Names)
	for i, name := range c.Names {
		known[name] = i
	}
	for _, name := range names {
		if named[name] {
			return fmt.Errorf("it names channel %q twice", name)
		}
		named[name] = true
		if _, old := known[name]; !old {
			total++
		}
	}
	if total > MaxChannels {
		return fmt.Errorf("it brings the feed to %d channels; the limit is %d", total, MaxChannels)
	}
	b.names, b.channels = slices.Clone(names), b.channels[:0]
	for _, name := range names {
		channel, old := known[name]
		if !old {
			channel = c.add(name, rowsBefore)
		}
		b.channels = append(b.channels, channel)
	}
	return nil
}

// arrange lays the columns out by slot. It follows every change to the slots.
func (b *binding) arrange(c *channels) {
	b.bySlot, b.centre, b.gain, b.constant, b.waiting = b.bySlot[:0], b.centre[:0], b.gain[:0], b.constant[:0], b.waiting[:0]
	for i, slot := range c.Slots {
		gain := math.MaxFloat64 // any departure from a constant overflows, and is masked
		if slot.Scale > 0 {
			gain = 1 / slot.Scale
		} else {
			b.constant = append(b.constant, i)
		}
		b.bySlot, b.centre, b.gain = append(b.bySlot, b.columns[slot.Channel]), append(b.centre, slot.Centre), append(b.gain, gain)
	}
	for i := 0; len(c.Slots)+len(b.waiting) < len(c.States); i++ {
		if c.States[i].Slot < 0 {
			b.waiting = append(b.waiting, i)
		}
	}
}

// release lets go of the caller's memory.
func (b *binding) release() {
	clear(b.columns)
	clear(b.bySlot)
}

// untilFirstMove returns how many of the rows come before a constant channel first
// moves. One that moves in the first row gets its scale.
func (b *binding) untilFirstMove(c *channels, from, rows int) int {
	scaled := false
	for _, i := range b.constant {
		slot := &c.Slots[i]
		for row, reading := range b.bySlot[i][from : from+rows] {
			if reading == slot.Centre || firstScale(slot.Centre, reading) == 0 {
				continue
			}
			if row == 0 {
				slot.Scale, scaled = firstScale(slot.Centre, reading), true
			} else {
				rows = row
			}
			break
		}
	}
	if scaled {
		b.arrange(c)
	}
	return rows
}

// keepEarly keeps the readings of channels that have no slot yet.
func (b *binding) keepEarly(c *channels, from, rows int) {
	for _, i := range b.waiting {
		for _, reading := range b.columns[i][from : from+rows] {
			if usable(reading) {
				c.States[i].Early = append(c.States[i].Early, reading)
			}
		}
	}
}

// countWaiting counts the gaps of channels that have no slot yet.
func (b *binding) countWaiting(c *channels, from, rows int) {
	for _, i := range b.waiting {
		for _, reading := range b.columns[i][from : from+rows] {
			if !usable(reading) {
				c.States[i].count(reading)
			}
		}
	}
}

var (
	deviationLimit = kernel.Repeat(slices.Repeat([]float32{mostDeviations}, MaxChannels))
	codeLimit      = kernel.Repeat(slices.Repeat([]float32{codeDeviations}, MaxChannels))
)

// standardise fills dst from the slots' columns. It returns the gaps, which it leaves as NaN.
func (b *binding) standardise(c *channels, dst kernel.Matrix, from int, plain bool, w *workspace) []kernel.Cell {
	// A strip of columns stays in the nearest cache between the two kernels.
	const strip = 32
	for first := 0; first < dst.Cols; first += strip {
		last := min(dst.Cols, first+strip)
		w.strip.Reshape(last-first, dst.Rows)
		kernel.Standardise(w.strip, b.bySlot[first:], from, b.centre[first:], b.gain[first:])
		kernel.Transpose(dst.Columns(first, last), w.strip)
	}
	var cells []kernel.Cell
	if plain {
		cells = w.gapFinder.Beyond(dst, deviationLimit)
	} else {
		cells = w.gapFinder.Beyond(dst, codeLimit)
		b.maskCodes(dst, from, cells)
	}
	gaps := cells[:0]
	for _, cell := range cells {
		y := &dst.Data[int(cell.Row)*dst.Stride+int(cell.Col)]
		if kernel.Abs(*y) <= mostDeviations {
			continue
		}
		if !math.IsNaN(float64(*y)) {
			c.Slots[cell.Col].keepBeyond(b.bySlot[cell.Col][from+int(cell.Row)])
		}
		if kernel.Abs(*y) < absurdDeviations {
			*y = min(max(*y, -mostDeviations), mostDeviations)
			continue
		}
		c.States[c.Slots[cell.Col].Channel].count(float64(*y))
		*y, gaps = float32(math.NaN()), append(gaps, cell)
	}
	return gaps
}

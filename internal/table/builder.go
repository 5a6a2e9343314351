package table

import (
	"math"
	"slices"
)

// Builder gathers batches into one, matching channels by name. The zero value is empty.
type Builder struct {
	batch Batch
	index map[string]int
	rows  int
	timed bool
}

// Append copies the rows. A channel is missing in the rows of batches that lack it.
func (b *Builder) Append(batch Batch) {
	for i, name := range batch.Channels {
		c := i
		if i >= len(b.batch.Channels) || b.batch.Channels[i] != name {
			c = b.channel(name)
		}
		if batch.Units != nil && batch.Units[i] != "" {
			b.batch.Units[c] = batch.Units[i]
		}
		b.batch.Columns[c] = append(Pad(b.batch.Columns[c], b.rows, math.NaN()), batch.Columns[i]...)
	}
	if batch.Times != nil {
		b.batch.Times, b.timed = append(Pad(b.batch.Times, b.rows, NoTime), batch.Times...), true
	}
	b.rows += batch.Rows()
}

func (b *Builder) channel(name string) int {
	c, known := b.index[name]
	if !known {
		if b.index == nil {
			b.index = map[string]int{}
		}
		c = len(b.index)
		b.index[name] = c
		b.batch.Channels = append(b.batch.Channels, name)
		b.batch.Units = append(b.batch.Units, "")
		b.batch.Columns = append(b.batch.Columns, nil)
	}
	return c
}

// Rows returns the number of rows gathered.
func (b *Builder) Rows() int { return b.rows }

// Batch lends the rows gathered, until the next Append or Clear.
func (b *Builder) Batch() Batch {
	for c, column := range b.batch.Columns {
		b.batch.Columns[c] = Pad(column, b.rows, math.NaN())
	}
	if b.timed {
		b.batch.Times = Pad(b.batch.Times, b.rows, NoTime)
	}
	batch := b.batch
	if !slices.ContainsFunc(batch.Units, func(unit string) bool { return unit != "" }) {
		batch.Units = nil
	}
	return batch
}

// Clear drops the rows, and keeps the channels and the memory.
func (b *Builder) Clear() {
	for c, column := range b.batch.Columns {
		b.batch.Columns[c] = column[:0]
	}
	b.batch.Times, b.rows = b.batch.Times[:0], 0
}

// Pad appends filler until values has n elements.
func Pad[T int64 | float64](values []T, n int, filler T) []T {
	for len(values) < n {
		values = append(values, filler)
	}
	return values
}

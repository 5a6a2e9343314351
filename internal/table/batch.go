// Package table holds the rows that readers hand to the pipeline.
package table

import "math"

// NoTime stands for a row that has no time of its own.
const NoTime int64 = math.MinInt64

// Batch is a run of consecutive rows, by column.
type Batch struct {
	Channels []string
	// Units holds each channel's unit, or is nil if none is known.
	Units []string
	// Times holds each row's time in Unix nanoseconds, or is nil if no row has one.
	Times []int64
	// Columns holds one slice of equal length for each channel. NaN is a missing reading.
	Columns [][]float64
}

// Rows returns the number of rows.
func (b Batch) Rows() int {
	if len(b.Columns) == 0 {
		return len(b.Times)
	}
	return len(b.Columns[0])
}

// Slice returns the rows from one index up to another, without copying them.
func (b Batch) Slice(from, to int) Batch {
	part := Batch{Channels: b.Channels, Units: b.Units, Columns: make([][]float64, len(b.Columns))}
	if b.Times != nil {
		part.Times = b.Times[from:to]
	}
	for c, column := range b.Columns {
		part.Columns[c] = column[from:to]
	}
	return part
}

// Unit returns a channel's unit, which is empty if unknown.
func (b Batch) Unit(channel int) string {
	if b.Units == nil {
		return ""
	}
	return b.Units[channel]
}

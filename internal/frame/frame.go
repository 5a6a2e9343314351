// Package frame writes tables of typed columns as CSV, Parquet or Arrow, and reads that Parquet back.
package frame

import (
	"time"

	"github.com/buffet-io/buffet/internal/table"
)

// Kind is a column's type.
type Kind int

// The kinds of column, with the field of [Column] that holds each, and its missing value.
const (
	Int     Kind = iota // Ints; never missing
	Time                // Ints, in Unix nanoseconds; [table.NoTime]
	Float32             // Floats; NaN
	Float64             // Floats; NaN
	Text                // Texts; the empty string
)

// Column is a named list of values of one kind.
type Column struct {
	Name   string
	Kind   Kind
	Ints   []int64
	Floats []float64
	Texts  []string
}

// Len returns the number of values.
func (c *Column) Len() int { return max(len(c.Ints), len(c.Floats), len(c.Texts)) }

// Frame is a list of columns of equal length.
type Frame []Column

// Rows returns the number of rows.
func (f Frame) Rows() int { return f[0].Len() }

// Reset empties the columns and keeps their memory.
func (f Frame) Reset() {
	for i := range f {
		c := &f[i]
		c.Ints, c.Floats, c.Texts = c.Ints[:0], c.Floats[:0], c.Texts[:0]
	}
}

// Writer writes frames that all have the columns that it was made for.
// Close finishes the format and leaves the underlying writer open.
type Writer interface {
	Write(Frame) error
	Close() error
}

// AppendTime appends Unix nanoseconds in RFC 3339, and nothing for [table.NoTime].
func AppendTime(dst []byte, nanos int64) []byte {
	if nanos == table.NoTime {
		return dst
	}
	return time.Unix(0, nanos).UTC().AppendFormat(dst, time.RFC3339Nano)
}

package store

import (
	"math"
	"slices"
	"sort"

	"github.com/fxamacker/cbor/v2"

	"github.com/buffet-io/buffet/online"
)

// Chunk is a run of consecutive rows with their results. Channels are numbered as in [Feed.Channels].
type Chunk struct {
	First int64
	Times []int64 // one for each row
	// Readings has a column for each channel. A column is empty, or absent from the end, if
	// its channel had not yet appeared or was not asked for.
	Readings    [][]float64
	Score       []float32
	Alarm       []bool
	TopChannel  []int32
	Activations []online.Activation
	Fills       []online.Fill
}

// Span returns the chunk's rows.
func (c *Chunk) Span() Span { return Span{c.First, c.First + int64(len(c.Times))} }

// bytes is about how much memory the chunk takes.
func (c *Chunk) bytes() int {
	return len(c.Times)*(17+8*len(c.Readings)) + 24*len(c.Activations) + 40*len(c.Fills)
}

// reset empties the chunk for the rows from first on, and keeps its memory.
func (c *Chunk) reset(first int64) {
	for i := range c.Readings {
		c.Readings[i] = c.Readings[i][:0]
	}
	*c = Chunk{first, c.Times[:0], c.Readings, c.Score[:0], c.Alarm[:0], c.TopChannel[:0], c.Activations[:0], c.Fills[:0]}
}

// extend appends a copy of the rows that follow. Whatever either chunk lacks becomes missing.
func (c *Chunk) extend(next *Chunk) {
	before, after := len(c.Times), len(c.Times)+len(next.Times)
	c.Times = append(c.Times, next.Times...)
	c.Readings = pad(c.Readings, len(next.Readings), nil)
	for i, column := range next.Readings {
		c.Readings[i] = append(pad(c.Readings[i], before, math.NaN()), column...)
	}
	for i, column := range c.Readings {
		c.Readings[i] = pad(column, after, math.NaN())
	}
	c.Score = pad(append(c.Score, next.Score...), after, float32(math.NaN()))
	c.Alarm = pad(append(c.Alarm, next.Alarm...), after, false)
	c.TopChannel = pad(append(c.TopChannel, next.TopChannel...), after, -1)
	c.Activations = append(c.Activations, next.Activations...)
	c.Fills = append(c.Fills, next.Fills...)
}

// slice returns the part of the chunk that lies in span, which must overlap it. It shares the chunk's memory.
func (c *Chunk) slice(span Span) *Chunk {
	span = span.Within(c.Span())
	from, to := span.From-c.First, span.To-c.First
	part := &Chunk{
		First: span.From, Times: c.Times[from:to],
		Score: cut(c.Score, from, to), Alarm: cut(c.Alarm, from, to), TopChannel: cut(c.TopChannel, from, to),
		Activations: inSpan(c.Activations, span, func(a *online.Activation) int64 { return a.Row }),
		Fills:       inSpan(c.Fills, span, func(f *online.Fill) int64 { return f.Row }),
	}
	for _, column := range c.Readings {
		part.Readings = append(part.Readings, cut(column, from, to))
	}
	return part
}

func pad[T any](list []T, length int, value T) []T {
	list = slices.Grow(list, max(0, length-len(list)))
	for len(list) < length {
		list = append(list, value)
	}
	return list
}

// cut slices a column that is either whole or empty.
func cut[T any](column []T, from, to int64) []T {
	if len(column) == 0 {
		return nil
	}
	return column[from:to]
}

func inSpan[T any](list []T, span Span, row func(*T) int64) []T {
	index := func(limit int64) int {
		return sort.Search(len(list), func(i int) bool { return row(&list[i]) >= limit })
	}
	return list[index(span.From):index(span.To)]
}

// decodeCBOR reads a chunk or draw, whose lists can be longer than the library's default limit.
func decodeCBOR[T Chunk | storedDraw](data []byte, value *T) error {
	return cborDecoder.Unmarshal(data, value)
}

var cborDecoder, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode() // fails only for options out of range

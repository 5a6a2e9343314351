package frame

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/buffet-io/buffet/internal/table"
)

// parquetColumn takes numbers to the library without boxing each in a [parquet.Value], which
// would cost more than all the rest of storing it. The library is handed ready-made values that
// say only which rows are null. It passes those that are not to the column's buffer, and
// parquetColumn, standing in for that buffer, writes the real numbers in their place.
type parquetColumn struct {
	parquet.ColumnBuffer
	kind Kind
	// The loaded numbers that are not missing and not yet written.
	ints   []int64
	floats []float64
	// singles is memory for converting floats, and texts holds the value of each text seen.
	singles []float32
	texts   map[string]parquet.Value
}

// scratch is memory that all of a file's columns share.
type scratch struct {
	values [strideRows]parquet.Value
	ints   [strideRows]int64
	floats [strideRows]float64
}

var (
	present    = parquet.NullValue().Level(0, 1, 0)
	allPresent = slices.Repeat([]parquet.Value{present}, strideRows)
)

// bufferedType is a type whose buffer is a parquetColumn.
type bufferedType struct {
	parquet.Type
	column *parquetColumn
}

func (t bufferedType) NewColumnBuffer(index, _ int) parquet.ColumnBuffer {
	t.column.ColumnBuffer = t.Type.NewColumnBuffer(index, 0)
	return t.column
}

func (p *parquetColumn) node(kind Kind) parquet.Node {
	leaf := func(t parquet.Type) parquet.Node { return parquet.Leaf(bufferedType{t, p}) }
	switch p.kind = kind; kind {
	case Int:
		return parquet.Encoded(leaf(parquet.Int(64).Type()), &parquet.DeltaBinaryPacked)
	case Time:
		return parquet.Optional(parquet.Encoded(leaf(parquet.Timestamp(parquet.Nanosecond).Type()), &parquet.DeltaBinaryPacked))
	case Float32:
		return parquet.Optional(leaf(parquet.FloatType))
	case Float64:
		return parquet.Optional(leaf(parquet.DoubleType))
	}
	p.texts = map[string]parquet.Value{"": {}}
	return parquet.Optional(parquet.Encoded(parquet.String(), &parquet.RLEDictionary))
}

// load readies up to a stride of rows, and returns the values to hand to the library.
func (p *parquetColumn) load(c *Column, from, to int, memory *scratch) []parquet.Value {
	values := memory.values[:to-from]
	switch c.Kind {
	case Int:
		p.ints = c.Ints[from:to]
		return allPresent[:to-from]
	case Time:
		p.ints = memory.ints[:0]
		for i, nanos := range c.Ints[from:to] {
			if values[i] = (parquet.Value{}); nanos != table.NoTime {
				values[i], p.ints = present, append(p.ints, nanos)
			}
		}
	case Text:
		for i, text := range c.Texts[from:to] {
			value, seen := p.texts[text]
			if !seen {
				if value = parquet.ByteArrayValue([]byte(text)).Level(0, 1, 0); len(p.texts) < maxKeptTexts {
					p.texts[text] = value
				}
			}
			values[i] = value
		}
	default:
		if p.floats = c.Floats[from:to]; !anyNaN(p.floats) {
			return allPresent[:to-from]
		}
		kept := memory.floats[:0]
		copy(values, allPresent)
		for i, value := range p.floats {
			if math.IsNaN(value) {
				values[i] = parquet.Value{}
			} else {
				kept = append(kept, value)
			}
		}
		p.floats = kept
	}
	return values
}

const maxKeptTexts = 1 << 14

func anyNaN(values []float64) bool {
	for _, value := range values {
		if math.IsNaN(value) {
			return true
		}
	}
	return false
}

// WriteValues writes as many of the loaded numbers as there are stand-ins.
func (p *parquetColumn) WriteValues(standIns []parquet.Value) (int, error) {
	if p.kind == Int || p.kind == Time {
		ints := p.ints[:len(standIns)]
		p.ints = p.ints[len(ints):]
		return p.ColumnBuffer.(parquet.Int64Writer).WriteInt64s(ints)
	}
	floats := p.floats[:len(standIns)]
	if p.floats = p.floats[len(floats):]; p.kind == Float64 {
		return p.ColumnBuffer.(parquet.DoubleWriter).WriteDoubles(floats)
	}
	p.singles = p.singles[:0]
	for _, value := range floats {
		p.singles = append(p.singles, float32(value))
	}
	return p.ColumnBuffer.(parquet.FloatWriter).WriteFloats(p.singles)
}

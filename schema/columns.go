package schema

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

// codec turns a slice of Go values into an Arrow array and back.
type codec[V any] struct {
	arrowType arrow.DataType
	encode    func([]V) arrow.Array
	decode    func(arrow.Array) []V
}

var (
	int32s   = numbers[int32](arrow.PrimitiveTypes.Int32)
	int64s   = numbers[int64](arrow.PrimitiveTypes.Int64)
	uint8s   = numbers[uint8](arrow.PrimitiveTypes.Uint8)
	float32s = numbers[float32](arrow.PrimitiveTypes.Float32)
	float64s = numbers[float64](arrow.PrimitiveTypes.Float64)
	instants = numbers[int64](arrow.FixedWidthTypes.Timestamp_ns)
	ints     = converted(int64s, func(v int) int64 { return int64(v) }, func(v int64) int { return int(v) })

	bools = codec[bool]{
		arrow.FixedWidthTypes.Boolean,
		func(values []bool) arrow.Array {
			builder := array.NewBooleanBuilder(memory.DefaultAllocator)
			builder.AppendValues(values, nil)
			return builder.NewArray()
		},
		func(a arrow.Array) []bool { return tabulate(a.Len(), a.(*array.Boolean).Value) },
	}
	texts = codec[string]{
		arrow.BinaryTypes.String,
		func(values []string) arrow.Array {
			builder := array.NewStringBuilder(memory.DefaultAllocator)
			builder.AppendValues(values, nil)
			return builder.NewArray()
		},
		func(a arrow.Array) []string { return tabulate(a.Len(), a.(*array.String).Value) },
	}
)

// numbers shares memory between the slice and the array.
func numbers[V uint8 | int32 | int64 | float32 | float64](arrowType arrow.DataType) codec[V] {
	return codec[V]{
		arrowType,
		func(values []V) arrow.Array {
			buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
			return array.MakeFromData(array.NewData(arrowType, len(values), buffers, nil, 0, 0))
		},
		func(a arrow.Array) []V {
			if a.Len() == 0 {
				return nil
			}
			return arrow.GetValues[V](a.Data(), 1)
		},
	}
}

func converted[V, Wire any](wire codec[Wire], to func(V) Wire, from func(Wire) V) codec[V] {
	return codec[V]{
		wire.arrowType,
		func(values []V) arrow.Array {
			return wire.encode(tabulate(len(values), func(i int) Wire { return to(values[i]) }))
		},
		func(a arrow.Array) []V {
			values := wire.decode(a)
			return tabulate(len(values), func(i int) V { return from(values[i]) })
		},
	}
}

func words[V ~string]() codec[V] {
	return converted(texts, func(v V) string { return string(v) }, func(v string) V { return V(v) })
}

func lists[V any](element codec[V]) codec[[]V] {
	arrowType := arrow.ListOf(element.arrowType)
	return codec[[]V]{
		arrowType,
		func(values [][]V) arrow.Array {
			flat, offsets := slices.Concat(values...), make([]int32, len(values)+1)
			for i, list := range values {
				offsets[i+1] = offsets[i] + int32(len(list))
			}
			buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets))}
			return array.MakeFromData(array.NewData(arrowType, len(values), buffers, []arrow.ArrayData{element.encode(flat).Data()}, 0, 0))
		},
		func(a arrow.Array) [][]V {
			list := a.(*array.List)
			flat := element.decode(list.ListValues())
			return tabulate(a.Len(), func(i int) []V {
				start, end := list.ValueOffsets(i)
				if start == end {
					return nil
				}
				return flat[start:end:end]
			})
		},
	}
}

func structs[Row any](columns ...column[Row]) codec[Row] {
	arrowType := arrow.StructOf(tabulate(len(columns), func(i int) arrow.Field { return columns[i].field })...)
	return codec[Row]{
		arrowType,
		func(rows []Row) arrow.Array {
			children := tabulate(len(columns), func(i int) arrow.ArrayData { return columns[i].write(rows).Data() })
			return array.MakeFromData(array.NewData(arrowType, len(rows), []*memory.Buffer{nil}, children, 0, 0))
		},
		func(a arrow.Array) []Row {
			rows := make([]Row, a.Len())
			for i, c := range columns {
				c.read(a.(*array.Struct).Field(i), rows)
			}
			return rows
		},
	}
}

// field makes a column of one field of a struct.
func field[Row, V any](name string, c codec[V], of func(*Row) *V) column[Row] {
	return column[Row]{
		arrow.Field{Name: name, Type: c.arrowType},
		func(rows []Row) arrow.Array {
			values := make([]V, len(rows))
			for i := range rows {
				values[i] = *of(&rows[i])
			}
			return c.encode(values)
		},
		func(a arrow.Array, rows []Row) {
			for i, value := range c.decode(a) {
				*of(&rows[i]) = value
			}
		},
	}
}

func tabulate[V any](n int, at func(int) V) []V {
	values := make([]V, n)
	for i := range values {
		values[i] = at(i)
	}
	return values
}

package frame

import (
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"github.com/buffet-io/buffet/internal/table"
)

// strideRows values go to the Parquet library at a time: few enough to stay in the L1 cache.
const strideRows = 512

// pageRows is the size of a page. The library has room for more, so it never cuts one itself.
const pageRows = 16 * strideRows

// groupRows is the size of a row group or record: about 32 MiB, in whole strides.
func groupRows(layout Frame) int { return max(1, (32<<20)/8/len(layout)/strideRows) * strideRows }

var pageBuffers = parquet.NewChunkBufferPool(64 << 10)

type parquetWriter struct {
	file      *parquet.Writer
	optional  []bool
	values    [strideRows]parquet.Value
	groupRows int
	held      int // rows in the open group
}

// NewParquetWriter writes a Parquet file with the layout's columns. A missing value is a null.
func NewParquetWriter(out io.Writer, layout Frame) Writer {
	return newParquetWriter(out, layout, func(c *Column) bool { return c.Kind != Int }, parquet.Compression(&parquet.Snappy))
}

// WriteParquet writes one whole frame as a file, as fast as it can: with no compression,
// and with nulls allowed only in the columns of floats that have any.
func WriteParquet(out io.Writer, f Frame, key, value string) error {
	optional := func(c *Column) bool {
		return c.Kind == Time || c.Kind == Text || slices.ContainsFunc(c.Floats, math.IsNaN)
	}
	w := newParquetWriter(out, f, optional, parquet.KeyValueMetadata(key, value))
	w.groupRows = math.MaxInt32
	if err := w.Write(f); err != nil {
		return err
	}
	return w.Close()
}

func newParquetWriter(out io.Writer, layout Frame, optional func(*Column) bool, option parquet.WriterOption) *parquetWriter {
	w := &parquetWriter{groupRows: groupRows(layout)}
	root := orderedGroup{Group: parquet.Group{}}
	for i := range layout {
		node := parquetNode(layout[i].Kind)
		if w.optional = append(w.optional, optional(&layout[i])); w.optional[i] {
			node = parquet.Optional(node)
		}
		root.Group[layout[i].Name] = node
		root.fields = append(root.fields, parquet.Group{layout[i].Name: node}.Fields()...)
	}
	w.file = parquet.NewWriter(out, parquet.NewSchema("buffet", root), option,
		parquet.ColumnPageBuffers(pageBuffers), parquet.PageBufferSize(32*pageRows), parquet.WriteBufferSize(256<<10))
	return w
}

// orderedGroup keeps its columns in the order given, where a [parquet.Group] sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func parquetNode(kind Kind) parquet.Node {
	switch kind {
	case Int:
		return parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	case Time:
		return parquet.Encoded(parquet.Timestamp(parquet.Nanosecond), &parquet.DeltaBinaryPacked)
	case Float32:
		return parquet.Leaf(parquet.FloatType)
	case Float64:
		return parquet.Leaf(parquet.DoubleType)
	}
	return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
}

// Write cuts pages and row groups at fixed row counts, so the bytes do not depend on how rows came.
func (w *parquetWriter) Write(f Frame) error {
	for from := 0; from < f.Rows(); {
		to := min(f.Rows(), from+w.groupRows-w.held)
		for i := range f {
			if err := w.writeColumn(i, &f[i], from, to); err != nil {
				return err
			}
		}
		w.held, from = w.held+to-from, to
		if w.held == w.groupRows {
			if err := w.file.Flush(); err != nil {
				return err
			}
			w.held = 0
		}
	}
	return nil
}

func (w *parquetWriter) Close() error { return w.file.Close() }

func (w *parquetWriter) writeColumn(index int, c *Column, from, to int) error {
	column, present := w.file.ColumnWriters()[index], 0
	if w.optional[index] {
		present = 1
	}
	for held := w.held; from < to; {
		values := w.values[:min(to-from, strideRows-held%strideRows)]
		toValues(values, c, from, index, present)
		if _, err := column.WriteRowValues(values); err != nil {
			return err
		}
		if from, held = from+len(values), held+len(values); held%pageRows == 0 {
			if err := column.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// toValues converts the column from a row on. Values that are not missing get the definition level present.
func toValues(dst []parquet.Value, c *Column, from, index, present int) {
	null := parquet.NullValue().Level(0, 0, index)
	switch c.Kind {
	case Int, Time:
		for i, value := range c.Ints[from:][:len(dst)] {
			if dst[i] = parquet.Int64Value(value).Level(0, present, index); value == table.NoTime {
				dst[i] = null
			}
		}
	case Float32:
		for i, value := range c.Floats[from:][:len(dst)] {
			if dst[i] = parquet.FloatValue(float32(value)).Level(0, present, index); math.IsNaN(value) {
				dst[i] = null
			}
		}
	case Float64:
		for i, value := range c.Floats[from:][:len(dst)] {
			if dst[i] = parquet.DoubleValue(value).Level(0, present, index); math.IsNaN(value) {
				dst[i] = null
			}
		}
	case Text:
		for i, text := range c.Texts[from:][:len(dst)] {
			// The library only reads these bytes.
			if dst[i] = parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(text), len(text))).Level(0, present, index); text == "" {
				dst[i] = null
			}
		}
	}
}

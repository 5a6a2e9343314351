package frame

import (
	"io"
	"math"

	"github.com/parquet-go/parquet-go"
)

// strideRows values go to the Parquet library at a time: few enough to stay in the L1 cache.
const strideRows = 512

// pageRows is the size of a page. The library has room for more, so it never cuts one itself.
const pageRows = 16 * strideRows

// groupRows is the size of a row group or record: about 32 MiB, in whole strides.
func groupRows(layout Frame) int { return max(1, (32<<20)/8/len(layout)/strideRows) * strideRows }

var pageBuffers = parquet.NewChunkBufferPool(64 << 10)

type parquetWriter struct {
	file      *parquet.GenericWriter[any] // the columns are known only at run time
	columns   []*parquetColumn
	scratch   scratch
	groupRows int
	held      int // rows in the open group
}

// NewParquetWriter writes a compressed Parquet file with the layout's columns. A missing value is a null.
func NewParquetWriter(out io.Writer, layout Frame) Writer {
	return newParquetWriter(out, layout, parquet.Compression(&parquet.Snappy))
}

// WriteParquet writes one whole frame as a file with one entry of metadata. For speed it does not compress.
func WriteParquet(out io.Writer, f Frame, key, value string) error {
	w := newParquetWriter(out, f, parquet.KeyValueMetadata(key, value))
	w.groupRows = math.MaxInt32
	if err := w.Write(f); err != nil {
		return err
	}
	return w.Close()
}

func newParquetWriter(out io.Writer, layout Frame, option parquet.WriterOption) *parquetWriter {
	w := &parquetWriter{groupRows: groupRows(layout)}
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range layout {
		column := &parquetColumn{}
		node := column.node(c.Kind)
		w.columns, root.Group[c.Name] = append(w.columns, column), node
		root.fields = append(root.fields, parquet.Group{c.Name: node}.Fields()...)
	}
	w.file = parquet.NewGenericWriter[any](out, parquet.NewSchema("buffet", root), option,
		parquet.ColumnPageBuffers(pageBuffers), parquet.PageBufferSize(32*pageRows), parquet.WriteBufferSize(256<<10))
	return w
}

// orderedGroup keeps its columns in the order given, where a [parquet.Group] sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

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
	writer := w.file.ColumnWriters()[index]
	for held := w.held; from < to; {
		n := min(to-from, strideRows-held%strideRows)
		if _, err := writer.WriteRowValues(w.columns[index].load(c, from, from+n, &w.scratch)); err != nil {
			return err
		}
		if from, held = from+n, held+n; held%pageRows == 0 {
			if err := writer.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

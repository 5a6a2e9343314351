package frame

import (
	"errors"
	"io"
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/buffet-io/buffet/internal/table"
)

var arrowTypes = map[Kind]arrow.DataType{
	Int:     arrow.PrimitiveTypes.Int64,
	Time:    arrow.FixedWidthTypes.Timestamp_ns,
	Float32: arrow.PrimitiveTypes.Float32,
	Float64: arrow.PrimitiveTypes.Float64,
	Text:    arrow.BinaryTypes.String,
}

type arrowWriter struct {
	file       *ipc.FileWriter
	builder    *array.RecordBuilder
	recordRows int
}

// NewArrowWriter writes an Arrow IPC file with the layout's columns. A missing value is a null.
func NewArrowWriter(out io.WriteSeeker, layout Frame) (Writer, error) {
	fields := make([]arrow.Field, len(layout))
	for i, column := range layout {
		fields[i] = arrow.Field{Name: column.Name, Type: arrowTypes[column.Kind], Nullable: column.Kind != Int}
	}
	schema := arrow.NewSchema(fields, nil)
	file, err := ipc.NewFileWriter(out, ipc.WithSchema(schema))
	return &arrowWriter{file, array.NewRecordBuilder(memory.DefaultAllocator, schema), groupRows(layout)}, err
}

// Write cuts records at fixed row counts, so the bytes do not depend on how rows came.
func (w *arrowWriter) Write(f Frame) error {
	for from := 0; from < f.Rows(); {
		to := min(f.Rows(), from+w.recordRows-w.builder.Field(0).Len())
		for i := range f {
			appendArrow(w.builder.Field(i), &f[i], from, to)
		}
		if w.builder.Field(0).Len() == w.recordRows {
			if err := w.flush(); err != nil {
				return err
			}
		}
		from = to
	}
	return nil
}

func (w *arrowWriter) Close() error { return errors.Join(w.flush(), w.file.Close()) }

func (w *arrowWriter) flush() error {
	record := w.builder.NewRecord()
	defer record.Release()
	return w.file.Write(record)
}

func appendArrow(builder array.Builder, c *Column, from, to int) {
	for row := from; row < to; row++ {
		switch {
		case c.Kind == Int:
			builder.(*array.Int64Builder).Append(c.Ints[row])
		case c.Kind == Time && c.Ints[row] != table.NoTime:
			builder.(*array.TimestampBuilder).Append(arrow.Timestamp(c.Ints[row]))
		case c.Kind == Float32 && !math.IsNaN(c.Floats[row]):
			builder.(*array.Float32Builder).Append(float32(c.Floats[row]))
		case c.Kind == Float64 && !math.IsNaN(c.Floats[row]):
			builder.(*array.Float64Builder).Append(c.Floats[row])
		case c.Kind == Text && c.Texts[row] != "":
			builder.(*array.StringBuilder).Append(c.Texts[row])
		default:
			builder.AppendNull()
		}
	}
}

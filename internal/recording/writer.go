// Package recording writes a feed's rows as a standard Arrow IPC file: a column of times if the
// rows have any, then one of float64 for each channel, with NaN for a missing reading.
package recording

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/buffet-io/buffet/internal/table"
)

// The schema's metadata holds the format's version, and a field's its unit.
const (
	VersionKey = "buffet.recording"
	Version    = "1"
	UnitKey    = "unit"
)

// A record batch fits the processor's cache, unless that would leave too few rows to pay for its metadata.
const (
	batchCells   = 32 << 10
	minBatchRows = 128
)

// Writer writes a recording, which appears under its name on Close. An Arrow file has one schema,
// so each new channel starts a part, and Close joins the parts.
type Writer struct {
	path    string
	pending table.Builder
	parts   []*part
}

// NewWriter starts a recording that will replace any file at path.
func NewWriter(path string) *Writer { return &Writer{path: path} }

// Write adds rows.
func (w *Writer) Write(batch table.Batch) error {
	for batch.Rows() > 0 {
		size := max(minBatchRows, batchCells/max(1, len(batch.Channels))/minBatchRows*minBatchRows)
		n := min(batch.Rows(), max(0, size-w.pending.Rows()))
		w.pending.Append(batch.Slice(0, n))
		if batch = batch.Slice(n, batch.Rows()); w.pending.Rows() >= size {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) flush() error {
	batch := w.pending.Batch()
	defer w.pending.Clear()
	if n := len(w.parts); n == 0 || !w.parts[n-1].fits(batch) {
		if err := w.startPart(batch); err != nil {
			return err
		}
	}
	return w.parts[len(w.parts)-1].write(batch)
}

func (w *Writer) startPart(like table.Batch) error {
	file, err := os.CreateTemp(filepath.Dir(w.path), "."+filepath.Base(w.path)+".*")
	if err != nil {
		return err
	}
	p := &part{file: file, output: output{Writer: bufio.NewWriterSize(file, 1<<20)}, schema: Schema(like), channels: slices.Clone(like.Channels), timed: like.Times != nil}
	w.parts = append(w.parts, p)
	p.writer, err = ipc.NewFileWriter(&p.output, ipc.WithSchema(p.schema))
	return err
}

// Close finishes the recording. It leaves no file behind if it fails.
func (w *Writer) Close() error {
	defer w.Discard()
	if w.pending.Rows() > 0 || len(w.parts) == 0 {
		if err := w.flush(); err != nil {
			return err
		}
	}
	if parts := w.parts; len(parts) > 1 {
		if err := w.startPart(w.pending.Batch()); err != nil {
			return err
		}
		for _, p := range parts {
			if err := errors.Join(p.finish(), p.replay(w.Write)); err != nil {
				return err
			}
		}
		if w.pending.Rows() > 0 {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	last := w.parts[len(w.parts)-1]
	if err := errors.Join(last.finish(), last.file.Chmod(0o644), last.file.Sync(), last.file.Close()); err != nil {
		return err
	}
	return os.Rename(last.file.Name(), w.path)
}

// Discard removes whatever Close has not put in place.
func (w *Writer) Discard() {
	for _, p := range w.parts {
		p.file.Close()
		os.Remove(p.file.Name())
	}
	w.parts = nil
}

// Schema returns the schema of a recording of such batches.
func Schema(like table.Batch) *arrow.Schema {
	var fields []arrow.Field
	if like.Times != nil {
		name := "time"
		for slices.Contains(like.Channels, name) {
			name = "_" + name
		}
		fields = append(fields, arrow.Field{Name: name, Type: arrow.FixedWidthTypes.Timestamp_ns, Nullable: true})
	}
	for c, name := range like.Channels {
		field := arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float64}
		if like.Units != nil && like.Units[c] != "" {
			field.Metadata = arrow.NewMetadata([]string{UnitKey}, []string{like.Units[c]})
		}
		fields = append(fields, field)
	}
	metadata := arrow.NewMetadata([]string{VersionKey}, []string{Version})
	return arrow.NewSchema(fields, &metadata)
}

// Record returns a batch as a record with its Schema. The readings are not copied.
func Record(schema *arrow.Schema, batch table.Batch) arrow.Record {
	var columns []arrow.Array
	if batch.Times != nil {
		times := array.NewTimestampBuilder(memory.DefaultAllocator, schema.Field(0).Type.(*arrow.TimestampType))
		times.Reserve(len(batch.Times))
		for _, t := range batch.Times {
			if t == table.NoTime {
				times.AppendNull()
			} else {
				times.Append(arrow.Timestamp(t))
			}
		}
		columns = append(columns, times.NewArray())
	}
	for _, values := range batch.Columns {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Float64Traits.CastToBytes(values))}
		columns = append(columns, array.NewFloat64Data(array.NewData(arrow.PrimitiveTypes.Float64, len(values), buffers, nil, 0, 0)))
	}
	return array.NewRecord(schema, columns, int64(batch.Rows()))
}

// part is a temporary file of rows with one schema.
type part struct {
	file     *os.File
	output   output
	writer   *ipc.FileWriter
	schema   *arrow.Schema
	channels []string
	timed    bool
}

// fits relies on the builder only ever adding channels.
func (p *part) fits(batch table.Batch) bool {
	return len(batch.Channels) == len(p.channels) && (batch.Times != nil) == p.timed
}

func (p *part) write(batch table.Batch) error { return p.writer.Write(Record(p.schema, batch)) }

func (p *part) finish() error { return errors.Join(p.writer.Close(), p.output.Flush()) }

func (p *part) replay(write func(table.Batch) error) error {
	reader, err := ipc.NewFileReader(p.file)
	if err != nil {
		return err
	}
	defer reader.Close()
	for i := range reader.NumRecords() {
		record, err := reader.Record(i)
		if err != nil {
			return err
		}
		batch := table.Batch{Channels: p.channels}
		for _, column := range record.Columns() {
			switch column := column.(type) {
			case *array.Float64:
				batch.Columns = append(batch.Columns, column.Float64Values())
			case *array.Timestamp:
				for row, t := range column.TimestampValues() {
					if column.IsNull(row) {
						t = arrow.Timestamp(table.NoTime)
					}
					batch.Times = append(batch.Times, int64(t))
				}
			}
		}
		if err := write(batch); err != nil {
			return err
		}
	}
	return nil
}

// output is a buffered file for the Arrow library, which seeks only to ask where it is.
type output struct {
	*bufio.Writer
	written int64
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.Writer.Write(data)
	o.written += int64(n)
	return n, err
}

func (o *output) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekCurrent {
		return 0, errors.ErrUnsupported
	}
	return o.written, nil
}

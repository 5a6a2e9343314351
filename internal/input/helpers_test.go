package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/table"
)

func write[T string | []byte](t testing.TB, dir, name string, content T) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// rowsOf spells each row as its time and its readings by name, with _ for a missing one.
func rowsOf(batch table.Batch) (rows []string) {
	for row := range batch.Rows() {
		var cells []string
		if batch.Times != nil && batch.Times[row] != table.NoTime {
			cells = append(cells, time.Unix(0, batch.Times[row]).UTC().Format("2006-01-02T15:04:05.999999999"))
		}
		for c, name := range batch.Channels {
			value := "_"
			if x := batch.Columns[c][row]; !math.IsNaN(x) {
				value = strconv.FormatFloat(x, 'g', -1, 64)
			}
			cells = append(cells, name+"="+value)
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

// outcome is what one run of a Reader gave.
type outcome struct {
	rows     []string
	position []byte
	report   Report
	err      error // nil at the end of the input
}

// run reads up to maxBatches batches, or all if that is 0.
func run(t testing.TB, paths []string, options Options, maxBatches int) (o outcome) {
	options.Track, o.position = true, options.Resume
	reader, err := Open(t.Context(), paths, options)
	if o.err = err; err != nil {
		return o
	}
	defer reader.Close()
	for n := 0; maxBatches == 0 || n < maxBatches; n++ {
		batch, err := reader.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				o.err = err
			}
			break
		}
		require.Positive(t, batch.Rows())
		if options.BatchCells > 0 && batch.Rows() > 1 {
			require.LessOrEqual(t, batch.Rows()*len(batch.Channels), options.BatchCells)
		}
		o.rows, o.position = append(o.rows, rowsOf(batch)...), reader.Position()
	}
	o.report = reader.Report()
	return o
}

func read[T string | []byte](t testing.TB, content T, flags Flags) outcome {
	return run(t, []string{write(t, t.TempDir(), "feed.dat", content)}, Options{Flags: flags}, 0)
}

// lines joins the lines that a format gives for 0 to n-1.
func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func stamp(seconds int) string {
	return time.Unix(1700000000+int64(seconds), 0).UTC().Format(time.RFC3339)
}

// arrowStream writes one record batch for each JSON array of rows.
func arrowStream(t testing.TB, fields []arrow.Field, options []ipc.Option, batches ...string) []byte {
	schema := arrow.NewSchema(fields, nil)
	var out bytes.Buffer
	writer := ipc.NewWriter(&out, append(options, ipc.WithSchema(schema))...)
	for _, rows := range batches {
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
		require.NoError(t, err)
		require.NoError(t, writer.Write(record))
	}
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func parquetFile[T any](t testing.TB, rows []T, options ...parquet.WriterOption) []byte {
	var out bytes.Buffer
	require.NoError(t, parquet.Write(&out, rows, options...))
	return out.Bytes()
}

type pumpRow struct {
	Time  time.Time `parquet:"time,timestamp(millisecond)"`
	Flow  *float64  `parquet:"flow,optional"`
	Speed int32     `parquet:"speed,delta"`
	Note  string    `parquet:"note,dict"`
}

func pumpRows(n int) []pumpRow {
	rows := make([]pumpRow, n)
	for i := range rows {
		if rows[i] = (pumpRow{Time: time.Unix(1700000000+int64(i), 0), Speed: int32(i*37%101 - 50), Note: fmt.Sprint("n", i%3)}); i%7 != 3 {
			rows[i].Flow = new(float64(i) / 4)
		}
	}
	return rows
}

var pumpFields = []arrow.Field{
	{Name: "time", Type: arrow.FixedWidthTypes.Timestamp_ms}, {Name: "flow", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: "speed", Type: arrow.PrimitiveTypes.Int32},
	{Name: "note", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
}

// pumpForms returns the same n rows in each format that keeps them as they are.
func pumpForms(t testing.TB, n int) map[string][]byte {
	var csv, objects []string
	for i, row := range pumpRows(n) {
		flow := "null"
		if row.Flow != nil {
			flow = fmt.Sprint(*row.Flow)
		}
		csv = append(csv, fmt.Sprintf("%s,%s,%d,%s\n", stamp(i), flow, row.Speed, row.Note))
		objects = append(objects, fmt.Sprintf(`{"time":%q,"flow":%s,"speed":%d,"note":%q}`, stamp(i), flow, row.Speed, row.Note))
	}
	halves := []string{"[" + strings.Join(objects[:n/2], ",") + "]", "[" + strings.Join(objects[n/2:], ",") + "]"}
	return map[string][]byte{
		"csv":        []byte("time,flow,speed,note\n" + strings.Join(csv, "")),
		"json":       []byte(strings.Join(objects, "\n") + "\n"),
		"arrow":      arrowStream(t, pumpFields, nil, halves...),
		"arrow lz4":  arrowStream(t, pumpFields, []ipc.Option{ipc.WithLZ4()}, halves...),
		"arrow zstd": arrowStream(t, pumpFields, []ipc.Option{ipc.WithZstd()}, halves...),
		"parquet":    parquetFile(t, pumpRows(n), parquet.MaxRowsPerRowGroup(int64(n/3)), parquet.PageBufferSize(128), parquet.Compression(&parquet.Snappy)),
	}
}

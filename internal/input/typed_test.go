package input

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/recording"
	"github.com/buffet-io/buffet/internal/table"
)

func arrowOfManyTypes(t testing.TB) []byte {
	return arrowStream(t, []arrow.Field{
		{Name: "list", Type: arrow.ListOf(arrow.BinaryTypes.String)},
		{Name: "day", Type: arrow.FixedWidthTypes.Date32},
		{Name: "clock", Type: arrow.FixedWidthTypes.Time32s},
		{Name: "s", Type: arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Uint8}), Nullable: true},
		{Name: "d", Type: &arrow.Decimal128Type{Precision: 9, Scale: 2}},
		{Name: "h", Type: arrow.FixedWidthTypes.Float16},
		{Name: "b", Type: arrow.FixedWidthTypes.Boolean},
		{Name: "text", Type: arrow.BinaryTypes.LargeString},
	}, nil, `[{"list":["a"],"day":"2024-03-13","clock":"10:00:00","s":{"x":200},"d":"-1.25","h":0.5,"b":true,"text":"1.5"},
		{"list":[],"day":"2024-03-14","clock":"11:00:00","s":null,"d":"300","h":-2,"b":false,"text":"n/a"}]`)
}

func TestArrowTypes(t *testing.T) {
	got := read(t, arrowOfManyTypes(t), Flags{})
	require.NoError(t, got.err)
	require.Equal(t, []string{"2024-03-13T10:00:00 s.x=200 d=-1.25 h=0.5 b=1 text=1.5", "2024-03-14T11:00:00 s.x=_ d=300 h=-2 b=0 text=_"}, got.rows)
}

type encodedRow struct {
	Delta  int64   `parquet:"delta,delta"`
	Split  float32 `parquet:"split,split"`
	Dict   float64 `parquet:"dict,dict"`
	Cents  int64   `parquet:"cents,decimal(2:12)"`
	Prefix string  `parquet:"prefix,delta"`
	Text   string  `parquet:"text"`
	Plain  string  `parquet:"plain,plain"`
	List   []int32 `parquet:"list"`
	Inner  *struct {
		On bool `parquet:"on"`
	} `parquet:"inner,optional"`
}

func encodedRows(n int) (rows []encodedRow, want []string) {
	for i := range n {
		row := encodedRow{Delta: int64(i*i%977 - 400), Split: float32(i) / 2, Dict: float64(i % 5), Cents: int64(-25 * i), List: make([]int32, i%3)}
		row.Prefix, row.Text, row.Plain = fmt.Sprint(1000+i), fmt.Sprint(i%11), fmt.Sprint(i%7)
		on := "_"
		if i%4 > 0 {
			row.Inner, on = &struct {
				On bool `parquet:"on"`
			}{i%2 == 1}, fmt.Sprint(i%2)
		}
		rows, want = append(rows, row), append(want, fmt.Sprintf("delta=%d split=%v dict=%v cents=%v prefix=%s text=%s plain=%s inner.on=%s",
			row.Delta, row.Split, row.Dict, float64(row.Cents)/100, row.Prefix, row.Text, row.Plain, on))
	}
	return rows, want
}

var codecs = []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Lz4Raw, &parquet.Brotli}

func TestParquetEncodingsAndCodecs(t *testing.T) {
	rows, want := encodedRows(700)
	for _, codec := range codecs {
		for version := 1; version <= 2; version++ {
			got := read(t, parquetFile(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(2048)), Flags{})
			require.NoError(t, got.err, "%s, version %d", codec, version)
			require.Equal(t, want, got.rows, "%s, version %d", codec, version)
		}
	}
}

func TestARecordingReadsBackAsItWasWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.arrow")
	writer := recording.NewWriter(path)
	counting := make([]float64, 40000)
	for i := range counting {
		counting[i] = float64(i)
	}
	var want table.Builder
	for _, batch := range []table.Batch{
		{Channels: []string{"index"}, Units: []string{"m"}, Columns: [][]float64{counting}},
		{Channels: []string{"time", "index"}, Times: []int64{5, table.NoTime}, Columns: [][]float64{{1, math.NaN()}, {3, 4}}},
	} {
		require.NoError(t, writer.Write(batch))
		want.Append(batch)
	}
	require.NoError(t, writer.Close())
	got, _, err := ReadAll(t.Context(), []string{path}, Options{})
	require.NoError(t, err)
	require.Equal(t, rowsOf(want.Batch()), rowsOf(got))
	require.Equal(t, []string{"m", ""}, got.Units)
	left, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	require.NoError(t, err)
	require.Equal(t, []string{path}, left)
}

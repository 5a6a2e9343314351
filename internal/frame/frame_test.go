package frame_test

import (
	"bytes"
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/table"
)

// sample has a column of each kind, with missing values alone and in runs.
func sample(from, to int) frame.Frame {
	f := frame.Frame{
		{Name: "z", Kind: frame.Int}, {Name: "time", Kind: frame.Time}, {Name: "a.b", Kind: frame.Float32},
		{Name: "é", Kind: frame.Float64}, {Name: "text", Kind: frame.Text},
	}
	for i := from; i < to; i++ {
		nanos, value, text := int64(i)*1_500_000_000, float64(i)/4, "t"+strconv.Itoa(i%5)
		if i%1000 == 1 || i/700 == 3 {
			nanos, value, text = table.NoTime, math.NaN(), ""
		}
		f[0].Ints, f[1].Ints, f[4].Texts = append(f[0].Ints, int64(-i)), append(f[1].Ints, nanos), append(f[4].Texts, text)
		f[2].Floats, f[3].Floats = append(f[2].Floats, value), append(f[3].Floats, value/10)
	}
	return f
}

func csvOf(f frame.Frame) (string, error) {
	var out strings.Builder
	w := frame.NewCSVWriter(&out, f)
	if err := w.Write(f); err != nil {
		return "", err
	}
	err := w.Close()
	return out.String(), err
}

func TestCSV(t *testing.T) {
	text, err := csvOf(sample(0, 4))
	require.NoError(t, err)
	require.Equal(t, `z,time,a.b,é,text
0,1970-01-01T00:00:00Z,0,0,t0
-1,,,,
-2,1970-01-01T00:00:03Z,0.5,0.05,t2
-3,1970-01-01T00:00:04.5Z,0.75,0.075,t3
`, text)
}

func TestCSVTextIsNeverAFormula(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", "a; =b": `"a; '=b"`, "\t=a": "\"\t'=a\"",
		"a;=b": `"a;'=b"`, "a\n=b": "\"a\n'=b\"", `"=a"`: `"""'=a"""`, "a-b=c": "a-b=c", "a,b": `"a,b"`,
	} {
		text, err := csvOf(frame.Frame{{Name: name, Kind: frame.Text, Texts: []string{name}}})
		require.NoError(t, err)
		require.Equal(t, want+"\n"+want+"\n", text)
	}
}

func TestCSVReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value, name := rapid.Float64().Draw(t, "value"), rapid.StringOf(rapid.RuneFrom([]rune("a\",;\n =-é"))).Draw(t, "name")
		text, err := csvOf(frame.Frame{{Name: "v", Kind: frame.Float64, Floats: []float64{value}}, {Name: "n", Kind: frame.Text, Texts: []string{name}}})
		require.NoError(t, err)
		records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		require.NoError(t, err)
		got, err := strconv.ParseFloat(records[1][0], 64)
		require.NoError(t, err)
		require.Equal(t, math.Float64bits(value), math.Float64bits(got))
		require.Equal(t, name, strings.ReplaceAll(records[1][1], "'", ""))
	})
}

const rows = 20_000

// written writes the sample in frames of one size and then of another, which must give the same bytes.
func written(t *testing.T, open func(*os.File) (frame.Writer, error)) *os.File {
	var (
		file     *os.File
		contents [][]byte
	)
	for _, size := range []int{rows, 333} {
		created, err := os.Create(filepath.Join(t.TempDir(), "out"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = created.Close() })
		file = created
		w, err := open(file)
		require.NoError(t, err)
		for from := 0; from < rows; from += size {
			require.NoError(t, w.Write(sample(from, min(rows, from+size))))
		}
		require.NoError(t, w.Close())
		content, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		contents = append(contents, content)
	}
	require.True(t, bytes.Equal(contents[0], contents[1]))
	return file
}

func TestParquetReadsBack(t *testing.T) {
	file, err := frame.OpenParquet(written(t, func(out *os.File) (frame.Writer, error) { return frame.NewParquetWriter(out, sample(0, 0)), nil }))
	require.NoError(t, err)
	got := sample(0, 0)
	for i := range got {
		require.NoError(t, file.Read(i, &got[i]))
	}
	require.Empty(t, cmp.Diff(sample(0, rows), got, cmpopts.EquateNaNs()))
}

func TestArrowReadsBack(t *testing.T) {
	file, err := ipc.NewFileReader(written(t, func(out *os.File) (frame.Writer, error) { return frame.NewArrowWriter(out, sample(0, 0)) }))
	require.NoError(t, err)
	record, err := file.Record(0)
	require.NoError(t, err)
	require.EqualValues(t, rows, record.NumRows())
	var lines strings.Builder
	require.NoError(t, array.RecordToJSON(record.NewSlice(1, 3), &lines))
	require.Equal(t, `{"a.b":null,"text":null,"time":null,"z":-1,"é":null}
{"a.b":0.5,"text":"t2","time":"1970-01-01 00:00:03","z":-2,"é":0.05}
`, lines.String())
}

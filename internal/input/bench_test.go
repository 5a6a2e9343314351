package input

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/recording"
)

const benchCells = 1 << 21

// cells joins a row of random readings. The format is given each one's channel and value.
func cells(random *rand.Rand, n int, format, separator string) string {
	parts := make([]string, n)
	for c := range parts {
		parts[c] = fmt.Sprintf(format, c, 3*random.NormFloat64())
	}
	return strings.Join(parts, separator)
}

func benchFile(b *testing.B, path string) {
	info, err := os.Stat(path)
	require.NoError(b, err)
	b.SetBytes(info.Size())
	b.ReportAllocs()
	rows := 0
	for b.Loop() {
		reader, err := Open(b.Context(), []string{path}, Options{})
		require.NoError(b, err)
		batch, err := reader.Next()
		for ; err == nil; batch, err = reader.Next() {
			rows += batch.Rows()
		}
		require.True(b, errors.Is(err, io.EOF), err)
		require.NoError(b, reader.Close())
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(rows), "ns/row")
}

func wideCSV(random *rand.Rand, channels int, format string) string {
	return cells(random, channels, "c%[1]d", ",") + "\n" + lines(benchCells/channels, func(int) string { return cells(random, channels, format, ",") })
}

func BenchmarkText(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	each := func(n int, header string, line func(int) string) func() string {
		return func() string { return header + lines(benchCells/4/n, line) }
	}
	for _, c := range []struct {
		name string
		text func() string
	}{
		{"csv", func() string { return wideCSV(random, 64, "%.5[2]g") }},
		{"csv-17-digits", func() string { return wideCSV(random, 64, "%[2]v") }},
		{"csv-gzip", func() string { return string(gzipped(b, []byte(wideCSV(random, 64, "%.5[2]g")))) }},
		{"csv-timed", each(4, "time,a,b,c,d\n", func(i int) string { return stamp(i) + "," + cells(random, 4, "%.5[2]g", ",") })},
		{"spaces", each(16, "", func(int) string { return cells(random, 16, "%12.5[2]e", " ") })},
		{"long", each(1, "time,name,value\n", func(i int) string { return fmt.Sprintf("%s,tag%d,%.5g", stamp(i/16), i%16, random.Float64()) })},
		{"grouped", each(1, "time,name,value\n", func(i int) string { return fmt.Sprintf("%s,tag%d,%.5g", stamp(i%32768), i/32768, random.Float64()) })},
		{"json", each(16, "", func(i int) string { return `{"time":"` + stamp(i) + `",` + cells(random, 16, `"c%d":%.5g`, ",") + "}" })},
		{"line-protocol", each(4, "", func(i int) string {
			return fmt.Sprintf("pump,id=p%d %s %d000000000", i%8, cells(random, 4, "c%d=%.5g", ","), 1700000000+i/8)
		})},
	} {
		b.Run(c.name, func(b *testing.B) { benchFile(b, write(b, b.TempDir(), "feed", c.text())) })
	}
}

func BenchmarkRecording(b *testing.B) {
	for _, channels := range []int{16, 64, 512} {
		b.Run(fmt.Sprint(channels), func(b *testing.B) {
			dir := b.TempDir()
			all, _, err := ReadAll(b.Context(), []string{write(b, dir, "feed", wideCSV(rand.New(rand.NewPCG(1, 2)), channels, "%.5[2]g"))}, Options{})
			require.NoError(b, err)
			writer := recording.NewWriter(filepath.Join(dir, "feed.arrow"))
			for range 8 {
				require.NoError(b, writer.Write(all))
			}
			require.NoError(b, writer.Close())
			benchFile(b, filepath.Join(dir, "feed.arrow"))
		})
	}
}

func BenchmarkParquet(b *testing.B) {
	benchFile(b, write(b, b.TempDir(), "feed", parquetFile(b, pumpRows(benchCells/4), parquet.Compression(&parquet.Snappy))))
}

func BenchmarkMessage(b *testing.B) {
	parser, err := NewMessageParser(Flags{}, "")
	require.NoError(b, err)
	for name, payload := range map[string]string{"bare": "21.5", "json": `{"time":"2024-03-13T10:00:00Z","value":21.5}`, "line-protocol": "m,k=v a=21.5 1710324000"} {
		b.Run(name, func(b *testing.B) {
			for message := (Message{Payload: []byte(payload), Name: "plant/flow"}); b.Loop(); {
				if parsed, err := parser.Parse(message); err != nil || len(parsed.Readings) != 1 {
					b.Fatal(parsed, err)
				}
			}
		})
	}
}

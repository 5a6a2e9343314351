package input

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func gzipped(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := writer.Write(data)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func TestEveryFormatWrapperAndPipeGivesTheSameRows(t *testing.T) {
	forms := pumpForms(t, 300)
	want := read(t, forms["csv"], Flags{}).rows
	require.Equal(t, "2023-11-14T22:13:23 flow=_ speed=-40", want[3])
	packer, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	for name, plain := range forms {
		for _, data := range [][]byte{plain, gzipped(t, plain), packer.EncodeAll(plain, nil)} {
			for _, got := range []outcome{read(t, data, Flags{}), run(t, []string{"-"}, Options{Stdin: bytes.NewReader(data)}, 0)} {
				require.NoError(t, got.err, name)
				require.Equal(t, want, got.rows, name)
			}
		}
	}
}

// However often a feed is stopped and however it is cut, its rows and their channels are the same.
func TestResumingChangesNothing(t *testing.T) {
	feeds := map[string][]string{}
	for name, data := range pumpForms(t, 300) {
		path := write(t, t.TempDir(), "feed", data)
		feeds[name] = []string{path, path}
	}
	for name, texts := range map[string][]string{
		"late column": {"flow,b\n" + lines(1100, func(i int) string { return fmt.Sprint(i%90, ",", []string{"Asleep", "1"}[i/1050*(i%2)]) })},
		"late key":    {lines(400, func(i int) string { return fmt.Sprintf(`{"flow":%d,"k%d":1}`, i%90, i/130) })},
		"long":        {"time,name,value\n" + lines(900, func(i int) string { return fmt.Sprintf("%s,%s,%d", stamp(i/3), []string{"flow", "b", "c"}[i%3], i) })},
		"grouped":     {"time,name,value\n" + lines(900, func(i int) string { return fmt.Sprintf("%s,s%d,%d", stamp(i%300), i/300, i) })},
		"joined":      {"time,flow\n" + lines(300, func(i int) string { return fmt.Sprint(stamp(i), ",", i%90) }), "time,b\n" + lines(99, func(i int) string { return fmt.Sprint(stamp(3*i), ",", i) })},
		"in turn":     {lines(200, func(i int) string { return fmt.Sprintf("flow value=%d %d", i, 1700000000+i) }), lines(200, func(i int) string { return fmt.Sprintf("flow value=%d %d", 500+i, 1700000300+i) })},
	} {
		for _, text := range texts {
			feeds[name] = append(feeds[name], write(t, t.TempDir(), "feed", text))
		}
	}
	flags := Flags{Counters: []string{"flow"}, Hold: time.Second}
	for name, paths := range feeds {
		t.Run(name, func(t *testing.T) {
			whole := run(t, paths, Options{Flags: flags}, 0)
			require.NoError(t, whole.err)
			for _, cells := range []int{130, 501} {
				var rows []string
				for part := (outcome{rows: []string{""}}); len(part.rows) > 0; rows = append(rows, part.rows...) {
					part = run(t, paths, Options{Flags: flags, BatchCells: cells, Resume: part.position}, 1+len(rows)%3)
					require.NoError(t, part.err)
					require.Zero(t, part.report.Late)
					require.Less(t, len(part.position), 250)
				}
				require.Equal(t, whole.rows, rows)
			}
		})
	}
}

func TestAGrowingFileIsTakenUpWhereverItWasCut(t *testing.T) {
	for name, text := range map[string]string{
		"csv":  "time,a,b\r\n" + lines(4, func(i int) string { return fmt.Sprintf("%s,%d.25,%d\r", stamp(i), i, i) }),
		"json": lines(4, func(i int) string { return fmt.Sprintf(`{"a":%d.25,"b":"x"}`, i) }),
		"lp":   lines(4, func(i int) string { return fmt.Sprintf("m a=%d.25 %d", i, 1700000000+i) }),
	} {
		dir, whole := t.TempDir(), read(t, text, Flags{})
		for cut := len(text) / 2; cut <= len(text); cut++ {
			if strings.HasSuffix(text[:cut], "25,") {
				continue // that line is complete, with an empty cell
			}
			first := run(t, []string{write(t, dir, "feed", text[:cut])}, Options{}, 0)
			require.NoError(t, first.err, "%s cut at %d", name, cut)
			second := run(t, []string{write(t, dir, "feed", text)}, Options{Resume: first.position}, 0)
			require.NoError(t, second.err)
			require.Equal(t, whole.rows, slices.Concat(first.rows, second.rows), "%s cut at %d", name, cut)
		}
	}
}

func TestWhichFilesContinueAFeed(t *testing.T) {
	dir := t.TempDir()
	one, two := write(t, dir, "one.csv", "a\n1\n2\n"), write(t, dir, "two.csv", "a\n3\n")
	var position []byte
	step := func(paths ...string) outcome {
		got := run(t, paths, Options{Resume: position, Stdin: strings.NewReader("a\n7\n")}, 0)
		position = got.position
		return got
	}
	require.Equal(t, []string{"a=1", "a=2"}, step(one).rows)
	require.Equal(t, []string{"a=3"}, step(two).rows, "another file")
	require.Empty(t, step(one, two).rows, "nothing twice")
	require.Equal(t, []string{"a=3"}, step(two, two).rows, "named twice")
	require.Equal(t, []string{"a=4"}, step(write(t, dir, "moved.csv", "a\n1\n2\n4\n")).rows, "moved and grown")
	require.Equal(t, []string{"a=7"}, step("-").rows)
	require.Empty(t, step("-").rows, "the same pipe again")
	for _, text := range []string{"a\n5\n", "a\n"} {
		require.ErrorContains(t, step(write(t, dir, "two.csv", text)).err, "has changed in the part")
	}
	require.ErrorContains(t, run(t, []string{one}, Options{Resume: []byte{9}}, 0).err, "version 9")
}

func TestAMendedLineIsTakenUp(t *testing.T) {
	dir := t.TempDir()
	first := run(t, []string{write(t, dir, "feed", "a,b\n1,2\n3\n5,6\n")}, Options{}, 0)
	require.Error(t, first.err)
	second := run(t, []string{write(t, dir, "feed", "a,b\n1,2\n3,4\n5,6\n7,8,9\n")}, Options{Resume: first.position}, 0)
	require.Equal(t, []string{"a=3 b=4", "a=5 b=6"}, second.rows)
	require.ErrorContains(t, second.err, "line 5")
}

func nextRows(t *testing.T, reader *Reader) []string {
	batch, err := reader.Next()
	require.NoError(t, err)
	return rowsOf(batch)
}

func TestFollowAcrossRotation(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "log.csv", "a,b\n1,2\n3,4")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reader, err := Open(ctx, []string{path}, Options{Follow: true, Track: true})
	require.NoError(t, err)
	defer reader.Close()
	require.Equal(t, []string{"a=1 b=2"}, nextRows(t, reader))

	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString("5\n")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	require.NoError(t, os.Rename(path, filepath.Join(dir, "log.1.csv")))
	write(t, dir, "log.csv", "b,a\n6,7\n")
	require.Equal(t, []string{"a=3 b=45"}, nextRows(t, reader))
	require.Equal(t, []string{"b=6 a=7"}, nextRows(t, reader))

	write(t, dir, "log.csv", "a,b\n8,9\n") // truncated in place
	require.Equal(t, []string{"a=8 b=9"}, nextRows(t, reader))
	cancel()
	_, err = reader.Next()
	require.ErrorIs(t, err, context.Canceled)
	again := run(t, []string{filepath.Join(dir, "log.1.csv"), path}, Options{Resume: reader.Position()}, 0)
	require.NoError(t, again.err)
	require.Empty(t, again.rows)
}

func TestAnOpenPipeGivesTheRowsThatHaveArrived(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n":  "a=1 b=2",
		"{\"a\":1}\n": "a=1",
		lines(6, func(i int) string { return fmt.Sprintf("m a=%d %d", i, 1700000000+i) }): "2023-11-14T22:13:20 m.a=0",
	} {
		out, in := io.Pipe()
		go io.WriteString(in, text) //nolint:errcheck // a failure leaves the reader without its rows
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		reader, err := Open(ctx, []string{"-"}, Options{Stdin: out})
		require.NoError(t, err)
		require.Equal(t, want, nextRows(t, reader)[0])
		cancel()
		in.Close()
	}
}

func TestCutAndBloatedFilesAreRefused(t *testing.T) {
	forms := pumpForms(t, 300)
	half := read(t, forms["arrow"][:len(forms["arrow"])-100], Flags{})
	require.Len(t, half.rows, 150)
	require.ErrorContains(t, half.err, "after row 150: it is cut short")
	require.ErrorContains(t, read(t, forms["parquet"][:1000], Flags{}).err, "cut short")
	require.ErrorContains(t, read(t, gzipped(t, forms["csv"])[:1500], Flags{}).err, "cut short")
	packer, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	spaces := packer.EncodeAll(bytes.Repeat([]byte(" "), 64<<20), nil)
	require.ErrorContains(t, read(t, slices.Concat(packer.EncodeAll([]byte(`{"a":1}`), nil), bytes.Repeat(spaces, 64)), Flags{}).err, "expands by more than")
}

func TestTheChannelsFileStaysInForce(t *testing.T) {
	const head = "FT101,level\n10,0.5\n"
	dir := t.TempDir()
	first := run(t, []string{write(t, dir, "meter.csv", head)}, Options{Flags: Flags{Channels: write(t, dir, "channels.csv", "name,aliases\nflow,FT101\n")}}, 0)
	require.NoError(t, first.err)
	later := run(t, []string{write(t, dir, "meter.csv", head+"15,1.5\n")}, Options{Resume: first.position}, 0)
	require.NoError(t, later.err)
	require.Equal(t, []string{"flow=15 level=1.5"}, later.rows)
}

func TestCountersAndMissingCodesStayInForce(t *testing.T) {
	const head = "energy,level\n10,0.5\n12,-200\n"
	dir := t.TempDir()
	first := run(t, []string{write(t, dir, "meter.csv", head)}, Options{Flags: Flags{Counters: []string{"energy"}, Missing: []string{"-200"}}}, 0)
	require.NoError(t, first.err)
	later := run(t, []string{write(t, dir, "meter.csv", head+"15,-200\n")}, Options{Resume: first.position}, 0)
	require.NoError(t, later.err)
	require.Equal(t, []string{"energy=3 level=_"}, later.rows)
}

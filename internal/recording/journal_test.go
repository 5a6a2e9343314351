package recording_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/recording"
	"github.com/buffet-io/buffet/internal/table"
)

// requireWhole reads a journal by its footer and as a stream. Row r of channel c holds r+c from the channel's first row on.
func requireWhole(t *testing.T, path string, rows int, firstRows []int, notes string) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	check := func(next func() arrow.Record) {
		row := 0
		for record := next(); record != nil; record = next() {
			require.EqualValues(t, 1+len(firstRows), record.NumCols())
			for c, first := range firstRows {
				for i, value := range record.Column(1 + c).(*array.Float64).Float64Values() {
					if row+i < first != math.IsNaN(value) || row+i >= first && value != float64(row+i+c) {
						t.Fatalf("row %d of channel %d is %v", row+i, c, value)
					}
				}
			}
			row += int(record.NumRows())
		}
		require.Equal(t, rows, row)
	}
	file, err := ipc.NewFileReader(bytes.NewReader(data))
	require.NoError(t, err)
	check(func() arrow.Record { record, _ := file.Read(); return record })
	stream, err := ipc.NewReader(bytes.NewReader(data[8:]))
	require.NoError(t, err)
	check(func() arrow.Record { record, _ := stream.Read(); return record })
	stored, err := recording.ReadNotes(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	require.Equal(t, notes, stored)
}

func TestJournalIsWholeAfterEveryCommit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "feed.arrow")
	journal, random := recording.NewJournal(path), rand.New(rand.NewPCG(1, 2))
	rows, firstRows, notes := 0, []int{0}, "first"
	for commit := range 1300 {
		n := 1
		if commit < 60 { // the rest only fill the footer's list
			n = []int{1, 5, 300, 20_000}[random.IntN(4)]
			if commit%20 == 19 {
				firstRows = append(firstRows, rows)
			}
			if random.IntN(3) == 0 {
				notes = strings.Repeat("n", random.IntN(100_000))
			}
		}
		batch := table.Batch{Times: make([]int64, n)}
		for c := range firstRows {
			column := make([]float64, n)
			for i := range column {
				column[i] = float64(rows + i + c)
			}
			batch.Channels, batch.Columns = append(batch.Channels, fmt.Sprint("c", c)), append(batch.Columns, column)
		}
		journal.Add(batch)
		require.NoError(t, journal.Commit(notes))
		if rows += n; commit < 60 || commit%400 == 0 {
			requireWhole(t, path, rows, firstRows, notes)
		}
	}
	require.NoError(t, journal.Close())
	requireWhole(t, path, rows, firstRows, notes)
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, left, 1)
}

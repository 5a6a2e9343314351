package align

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSavingAndBatchingChangeNoRow(t *testing.T) {
	rowsOf := func(every int) (rows []string) {
		random := rand.New(rand.NewPCG(1, 2))
		a := New(Grid{Step: 10, Lead: 5})
		for i := range 2000 {
			c := random.IntN(1 + i/400)
			at := int64(2*i + 100*(i/300) - random.IntN(25))
			a.Add(Reading{at, float64(i) + random.Float64(), a.Channel(Channel{Name: fmt.Sprint(c), Counter: c == 1, Hold: time.Duration(20 * c)})})
			if a.Close(at - 10); (i+1)%every > 0 {
				continue
			}
			saved, err := a.MarshalBinary()
			require.NoError(t, err)
			a = &Aligner{}
			require.NoError(t, a.UnmarshalBinary(saved))
			for batch := a.Rows(every, math.MaxInt64); batch.Rows() > 0; batch = a.Rows(every, math.MaxInt64) {
				for row := range batch.Rows() {
					rows = append(rows, fmt.Sprint(batch.Slice(row, row+1)))
				}
			}
		}
		return rows
	}
	require.Greater(t, len(rowsOf(2000)), 400)
	require.Equal(t, rowsOf(2000), rowsOf(4))
}

func TestSorterIsStableAcrossItsRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sorter := Sorter{RunLength: 64}
	defer sorter.Close()
	var want, got []Reading
	for i := range 1000 {
		want = append(want, Reading{random.Int64N(50) - 25, float64(i), i % 7})
		require.NoError(t, sorter.Add(want[i]))
	}
	slices.SortStableFunc(want, func(a, b Reading) int { return cmp.Compare(a.Time, b.Time) })
	next := sorter.Sorted()
	reading, err := next()
	for ; err == nil; reading, err = next() {
		got = append(got, reading)
	}
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, want, got)
}

func TestJitterDoesNotSplitASweepAtAnyPhase(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for phase := range int64(10) {
		var survey Survey
		var times []int64
		for i := range int64(200) {
			times = append(times, (10*i+phase)*1e9+random.Int64N(1e9))
			survey.Add(Reading{Time: times[i]})
		}
		grid := survey.Grid(0)
		require.Equal(t, 10*time.Second, grid.Step)
		for i := range times[1:] {
			require.Equal(t, int64(grid.Step), grid.RowTime(times[i+1])-grid.RowTime(times[i]))
		}
	}
}

// Package storetest makes up results, and starts databases, for the tests of the store and its readers.
package storetest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Start is the time of row 0. Rows are a second apart.
var Start = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

// Each period has an alarm in these rows, and a posterior at its end.
const (
	Period     = 500
	AlarmStart = 400
	AlarmEnd   = 410
)

// Feed makes up results in which each row depends only on its number, so they can be cut anywhere.
type Feed struct {
	Channels []string
	Sources  int
	// LateRow is the row at which the last channel first appears.
	LateRow int64
	// GapEvery is how many rows apart the missing readings are. Zero leaves none.
	GapEvery int64
}

// Names returns c0, c1, and so on.
func Names(count int) (names []string) {
	for i := range count {
		names = append(names, "c"+strconv.Itoa(i))
	}
	return names
}

// TimeOf returns a row's time.
func TimeOf(row int64) store.Time { return store.Time(Start.UnixNano() + row*1e9) }

// Output returns the rows from from up to to. Its sequence number is to.
func (f Feed) Output(from, to int64) store.Output {
	channels := f.Channels
	if to <= f.LateRow {
		channels = channels[:len(channels)-1]
	}
	out := store.Output{Sequence: uint64(to), Channels: channels, Results: online.Results{FirstRow: from}}
	out.Readings = table.Batch{Channels: channels, Units: slices.Repeat([]string{"bar"}, len(channels)), Columns: make([][]float64, len(channels))}
	for row := from; row < to; row++ {
		f.addRow(&out, row)
		f.addEvents(&out.Results, row)
	}
	if to%Period == 0 {
		summary, draw := f.Posterior(to)
		out.Summary, out.Draw = &summary, &draw
	}
	return out
}

func (f Feed) addRow(out *store.Output, row int64) {
	random, results := rand.New(rand.NewPCG(uint64(row), 1)), &out.Results
	out.Readings.Times = append(out.Readings.Times, int64(TimeOf(row)))
	for i := range out.Readings.Columns {
		reading := math.Round(1000*(10*float64(i)+random.NormFloat64())) / 1000
		if i == len(f.Channels)-1 && row < f.LateRow {
			reading = math.NaN()
		} else if f.GapEvery > 0 && row%f.GapEvery == 0 && int(row/f.GapEvery)%len(f.Channels) == i {
			results.Fills = append(results.Fills, online.Fill{Row: row, Channel: int32(i), Value: reading, Low: reading - 1, High: reading + 1})
			reading = math.NaN()
		}
		out.Readings.Columns[i] = append(out.Readings.Columns[i], reading)
	}
	random = rand.New(rand.NewPCG(uint64(row), 2))
	score, top, alarm := random.Float32(), int32(row%2), row%Period >= AlarmStart && row%Period < AlarmEnd
	if row < online.WarmUpRows {
		score, top = float32(math.NaN()), -1
	} else if alarm {
		score += 10
	}
	results.Score, results.TopChannel, results.Alarm = append(results.Score, score), append(results.TopChannel, top), append(results.Alarm, alarm)
	for id := 1; id <= f.Sources && row >= online.WarmUpRows; id++ {
		if (row/int64(50*id))%4 == 1 {
			results.Activations = append(results.Activations, online.Activation{Row: row, Source: int32(id), Probability: 0.75, Value: random.Float32()})
		}
	}
}

func (f Feed) addEvents(results *online.Results, row int64) {
	blame := []online.Blame{{Channel: f.Channels[0], Observed: 9, Expected: 0.5}, {Channel: f.Channels[1], Observed: math.Inf(1), Expected: 10}}
	switch {
	case row == online.WarmUpRows:
		for id := 1; id <= f.Sources; id++ {
			results.Events = append(results.Events, online.Event{Row: row, Kind: online.SourceBorn, Source: id, Channels: f.Channels[:2]})
		}
	case row%Period == AlarmStart+2: // it is told late, as when alarms have a least length
		results.Events = append(results.Events, online.Event{Row: row - 2, Kind: online.AlarmStarted, Score: 10, Blame: blame})
	case row%Period == AlarmEnd:
		results.Events = append(results.Events, online.Event{Row: row, Kind: online.AlarmEnded, Start: row - AlarmEnd + AlarmStart, Score: 11, Blame: blame})
	}
}

// Posterior returns the posterior after some rows.
func (f Feed) Posterior(rows int64) (online.Summary, online.Draw) {
	n, random := len(f.Channels), rand.New(rand.NewPCG(uint64(rows), 3))
	if rows <= f.LateRow {
		n--
	}
	ones := slices.Repeat([]float64{1}, n)
	summary := online.Summary{Model: online.ISFA, Rows: rows}
	draw := online.Draw{Rows: rows, Channels: f.Channels[:n], Centre: ones, Scale: ones, Mean: ones, Psi: ones, Alpha: 1.5, LogJoint: -random.Float64()}
	for i, name := range draw.Channels {
		summary.Channels = append(summary.Channels, online.Channel{Name: name, Mean: 10 * float64(i), NoiseSD: 1})
	}
	var g []float64
	for id := 1; id <= f.Sources; id++ {
		source := online.Source{ID: id, BornRow: online.WarmUpRows, Activity: 0.25, Explained: 0.2 / float64(id), Strongest: []int{0, 1}}
		for range n {
			source.Loading, source.LoadingSD = append(source.Loading, random.NormFloat64()), append(source.LoadingSD, 0.1)
		}
		summary.Sources, g = append(summary.Sources, source), append(g, source.Loading...)
		draw.IDs, draw.Lambda, draw.Weight = append(draw.IDs, id), append(draw.Lambda, 2), append(draw.Weight, 0.25)
	}
	if f.Sources > 0 {
		draw.G = mat.NewDense(f.Sources, n, g)
	}
	return summary, draw
}

// Write stores a feed's rows up to rows, a period at a time, and puts them all in files.
func (f Feed) Write(t testing.TB, s *store.Store, name string, rows int64) {
	t.Helper()
	w := s.NewWriter()
	cursor, err := w.Claim(t.Context(), name)
	require.NoError(t, err)
	for from := int64(cursor.Rows); from < rows; {
		to := min(rows, (from/Period+1)*Period)
		require.NoError(t, w.Add(t.Context(), name, f.Output(from, to)))
		from = to
	}
	require.NoError(t, w.Flush(t.Context()))
}

// New returns an empty store on SQLite that lives as long as the test.
func New(t testing.TB) *store.Store { return Create(t, store.Options{Dir: t.TempDir()}) }

// Create opens or makes a store, and closes it when the test ends.
func Create(t testing.TB, options store.Options) *store.Store {
	t.Helper()
	s, err := store.Create(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// Shift moves an output's rows later, which is far quicker than making up new ones.
func Shift(output *store.Output, rows int64) {
	results := &output.Results
	results.FirstRow += rows
	for i := range output.Readings.Times {
		output.Readings.Times[i] += rows * 1e9
	}
	for i := range results.Activations {
		results.Activations[i].Row += rows
	}
	for i := range results.Fills {
		results.Fills[i].Row += rows
	}
}

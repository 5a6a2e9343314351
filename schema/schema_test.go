package schema_test

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

var alike = cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), cmp.Comparer(func(a, b *mat.Dense) bool {
	return a == nil && b == nil || a != nil && b != nil && mat.Equal(a, b)
})}

var draw = online.Draw{
	Rows: 9, Channels: []string{"a", "b"}, Centre: []float64{1, 2}, Scale: []float64{3, 4}, IDs: []int{5}, G: mat.NewDense(1, 2, []float64{6, 7}),
	Mean: []float64{8, 9}, Lambda: []float64{10}, Weight: []float64{0.5}, Psi: []float64{11, 12}, Alpha: 13, LogJoint: math.Inf(-1),
}

var entry = schema.Entry{
	EntryHead: schema.EntryHead{
		FirstRow: 7, Serial: 3, Positions: map[string][]byte{"files": {0, 255}}, Label: &online.Label{Source: 2, Name: "<é>"},
		Settings: schema.Settings{Config: online.Config{HalfLife: math.Inf(1), Seed: math.MaxUint64}, NoLearn: []schema.Period{{From: 1, To: math.MaxInt64}}},
	},
	Readings: table.Batch{
		Channels: []string{"time", "flow"}, Units: []string{"", "m³/h"},
		Times: []int64{table.NoTime, 5}, Columns: [][]float64{{1, math.NaN()}, {math.Inf(1), 4}},
	},
	Notices: []online.Event{{Kind: "quiet", Channels: []string{"flow"}}},
	Start:   schema.Start{Draw: &draw, State: []byte{1, 2, 3}},
}

func TestEntriesSurviveTheWire(t *testing.T) {
	for _, want := range []schema.Entry{entry, {}, {Readings: table.Batch{Times: []int64{1}}}, {Readings: table.Batch{Channels: []string{"a"}, Columns: [][]float64{{}}}}} {
		data, err := want.Append(nil)
		require.NoError(t, err)
		got, err := schema.DecodeEntry(data)
		require.NoError(t, err)
		require.Empty(t, cmp.Diff(&want, got, alike))
	}
}

// The values are made by reflection, so a field that the engine gains and the wire lacks fails this test.
func TestOutputsSurviveTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := schema.Output{
			OutputHead: schema.OutputHead{Rows: 12, Digest: rapid.Uint64().Draw(t, "digest")},
			Channels:   rapid.SliceOf(rapid.String()).Draw(t, "channels"),
			Results: online.Results{
				FirstRow: 10, Score: []float32{float32(math.NaN()), 2}, Alarm: []bool{false, true}, TopChannel: []int32{-1, 3},
				Activations: rapid.Make[[]online.Activation]().Draw(t, "activations"),
				Fills:       rapid.Make[[]online.Fill]().Draw(t, "fills"),
				Events:      rapid.Make[[]online.Event]().Draw(t, "events"),
			},
			Posteriors: []schema.Posterior{{Summary: rapid.Make[online.Summary]().Draw(t, "summary")}, {Draw: &draw}, {Draw: &online.Draw{}}},
		}
		data, err := want.Append(nil)
		require.NoError(t, err)
		got, err := schema.DecodeOutput(data)
		require.NoError(t, err)
		require.Empty(t, cmp.Diff(&want, got, alike))
	})
}

func TestAPlainArrowClientReadsEveryTable(t *testing.T) {
	data, err := entry.Append(nil)
	require.NoError(t, err)
	var names []string
	for source := bytes.NewReader(data); source.Len() > 0; {
		reader, err := ipc.NewReader(source)
		require.NoError(t, err)
		for reader.Next() {
			name, _ := reader.Schema().Metadata().GetValue("buffet.table")
			names = append(names, name)
		}
	}
	require.Equal(t, []string{"readings", "times", "events", "draws", "state"}, names)
}

func TestAMessageCutShortIsRefused(t *testing.T) {
	data, err := (&schema.Entry{Readings: table.Batch{Channels: entry.Readings.Channels, Columns: entry.Readings.Columns}}).Append(nil)
	require.NoError(t, err)
	for length := range data {
		_, err := schema.DecodeEntry(data[:length])
		require.Error(t, err, "%d of %d bytes", length, len(data))
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	data, err := (&schema.Entry{}).Append(nil)
	require.NoError(t, err)
	const length = "\x01\x00\x00\x00"
	_, err = schema.DecodeEntry(bytes.ReplaceAll(data, []byte(length+schema.Version+"\x00"), []byte(length+"9\x00")))
	require.ErrorIs(t, err, schema.ErrVersion)
}

func TestDurationsBecomeRowsAtTheUsualStep(t *testing.T) {
	asked := schema.Settings{HalfLife: time.Hour, MinAlarm: 25 * time.Second}
	settings, err := asked.Resolved(0, []int64{0, 10e9, 20e9, 500e9, table.NoTime, 510e9, 520e9})
	require.NoError(t, err)
	require.InDelta(t, 360, settings.Config.HalfLife, 0)
	require.Equal(t, 3, settings.Config.MinAlarmRows)
	_, err = asked.Resolved(0, nil)
	require.ErrorContains(t, err, "--step")
}

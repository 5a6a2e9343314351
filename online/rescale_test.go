package online_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

func TestAChannelThatOutgrowsItsScaleIsStillWatched(t *testing.T) {
	for _, residue := range []float64{1e-12, 1e-6} { // masked, and cut off
		feed := simulate.Planted(simulate.Recipe{Rows: 6000, Channels: 16, Sources: 3})
		column := feed.Columns[7]
		floats.AddConst(70, column)
		floats.Scale(residue, column[:600])
		column[5000] += 30 * feed.NoiseSD[7]
		wanted := column[5500]
		column[5500] = math.NaN()
		s := learn(t, online.Config{}, feed)

		assert.Less(t, s.Summary().Channels[7].Masked, int64(200))
		assert.InDelta(t, 70, s.Summary().Channels[7].Mean, 2)
		assert.True(t, slices.ContainsFunc(s.events(online.LevelShifted, 600), func(e online.Event) bool {
			return e.Row < 800 && e.Blame[0].Channel == "c7" && math.Abs(e.Blame[0].Observed-70) < 2
		}))
		assert.Less(t, len(slices.DeleteFunc(slices.Clone(s.Alarm[2000:]), func(alarm bool) bool { return !alarm })), 40)
		assert.True(t, s.Alarm[5000], "at %g", residue)
		assert.EqualValues(t, 7, s.TopChannel[5000])
		assert.InDelta(t, wanted, s.Fills[len(s.Fills)-1].Value, 10*feed.NoiseSD[7])
	}
}

func TestAnErrorCodeThatLastsStaysMasked(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 2000, Channels: 16, Sources: 3})
	copy(feed.Columns[7][1000:], slices.Repeat([]float64{1e12}, 500))
	s := learn(t, online.Config{}, feed)
	assert.EqualValues(t, 500, s.Summary().Channels[7].Masked)
	assert.Empty(t, s.events(online.LevelShifted, 0))
}

func TestRowsOfErrorCodesTeachNothing(t *testing.T) {
	recipe := simulate.Recipe{Rows: 3000, Channels: 12, Sources: 3}
	clean := learn(t, online.Config{}, simulate.Planted(recipe)).Summary()
	for channels, code := range map[int]float64{12: -9999, 4: 65535} {
		feed := simulate.Planted(recipe)
		for _, column := range feed.Columns[:channels] {
			column[100] = code
			copy(column[1000:], slices.Repeat([]float64{code}, 5))
		}
		summary := learn(t, online.Config{}, feed).Summary()
		require.Len(t, summary.Sources, 3)
		assert.EqualValues(t, 6, summary.Channels[0].Masked)
		assert.InEpsilon(t, floats.Norm(clean.Sources[0].Loading, 2), floats.Norm(summary.Sources[0].Loading, 2), 0.1)
	}
}

func TestAnAlarmQuotesTheReadingAsItWasRead(t *testing.T) {
	for _, reading := range []float64{-9999, 72.8056, 0} {
		feed := simulate.Planted(simulate.Recipe{Rows: 1001, Channels: 16, Sources: 3})
		floats.AddConst(110, feed.Columns[2])
		feed.Columns[2][1000] = reading
		alarms := learn(t, online.Config{}, feed).events(online.AlarmStarted, 1000)
		require.Len(t, alarms, 1)
		assert.Equal(t, math.Float64bits(reading), math.Float64bits(alarms[0].Blame[0].Observed))
	}
}

func TestThePlainModelExplainsAShare(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 2000, Channels: 16, Sources: 3})
	for _, column := range feed.Columns {
		floats.Scale(10, column)
	}
	total := 0.0
	for _, source := range learn(t, online.Config{Plain: true}, feed).Summary().Sources {
		total += source.Explained
	}
	assert.InDelta(t, 0.8, total, 0.2)
}

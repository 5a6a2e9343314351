package chart

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
	"pgregory.net/rapid"

	"github.com/buffet-io/buffet/internal/store"
)

// regular returns rows that are a step apart, in 100 bins of 10.
func regular(start time.Time, step time.Duration) Rows {
	bins := make([]store.Bin, 100)
	for i := range bins {
		first := float64(start.Unix()) + float64(10*i)*step.Seconds()
		bins[i] = store.Bin{Min: first, Max: first + 9*step.Seconds(), Count: 10}
	}
	return Rows{1100, store.Outline{Span: store.Span{To: 1000}, Step: 10, Items: map[int][]store.Bin{0: bins}}}
}

func TestTimeTicksSitOnTheirRows(t *testing.T) {
	start := time.Date(2024, 3, 1, 22, 50, 0, 0, time.UTC)
	ticks, label := regular(start, time.Minute).timeTicks(3)
	require.Equal(t, "time (UTC), from 1 Mar 2024 22:50", label)
	require.Equal(t, []plot.Tick{{Value: 70, Label: "2 Mar 00:00"}, {Value: 430, Label: "2 Mar 06:00"}, {Value: 790, Label: "2 Mar 12:00"}}, ticks)

	for step := time.Millisecond; step < 30*day; step *= 3 {
		ticks, _ := regular(start, step).timeTicks(7)
		require.True(t, len(ticks) >= 2 && len(ticks) <= 9, "%v: %v", step, ticks)
	}
}

func TestAClockThatStartsAgainIsDrawnByRow(t *testing.T) {
	rows := regular(time.Unix(0, 0), time.Second)
	copy(rows.Times.Items[0][50:], rows.Times.Items[0])
	require.Equal(t, "row", rows.plot("").X.Label.Text)
}

func TestTickLabelsDiffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		low := rapid.Float64().Draw(t, "low")
		var axis plot.Axis
		setRange(&axis, low, low+math.Abs(rapid.Float64().Draw(t, "length")))
		ticks := roundTicks{count: 4}.Ticks(axis.Min, axis.Max)
		require.NotEmpty(t, ticks)
		for i := 1; i < len(ticks); i++ {
			require.NotEqual(t, ticks[i-1].Label, ticks[i].Label)
		}
	})
}

func TestOneOddRowInAMillionIsDrawn(t *testing.T) {
	rows, bins := Rows{Times: store.Outline{Span: store.Span{To: 1_000_000}, Step: 2000}}, make([]store.Bin, 500)
	for i := range bins {
		bins[i] = store.Bin{Min: 0, Max: 1, Count: 2000}
	}
	bins[123].Merge(store.Bin{Min: 80, Max: 80, Count: 1})
	var canvas recorder.Canvas
	rows.band(bins, blue, blue)(draw.NewCanvas(&canvas, 500, 100),
		func(row float64) vg.Length { return vg.Length(row / 2000) }, func(value float64) vg.Length { return vg.Length(value) })
	stroke := canvas.Actions[len(canvas.Actions)-1].(*recorder.Stroke)
	require.Equal(t, vg.Point{X: 123.5, Y: 80}, stroke.Path[123].Pos)
}

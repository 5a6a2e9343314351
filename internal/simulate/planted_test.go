package simulate

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

func noiseOf(truth Truth, complete, activations [][]float64, d int) []float64 {
	noise := slices.Clone(complete[d])
	for k, column := range activations {
		floats.AddScaled(noise, -truth.Loadings[k][d], column)
	}
	return noise
}

func share(values []float64, holds func(float64) bool) float64 {
	return float64(floats.Count(holds, values)) / float64(len(values))
}

func isOn(value float64) bool { return value != 0 }

func lagCorrelation(values []float64) float64 {
	return stat.Correlation(values[1:], values[:len(values)-1], nil)
}

func TestPlantedFollowsItsTruth(t *testing.T) {
	recipe := Recipe{Seed: 1, Rows: 20_000, Channels: 8, Sources: 3}
	feed := Planted(recipe)
	for d, sd := range feed.NoiseSD {
		noise := noiseOf(feed.Truth, feed.Columns, feed.Activations, d)
		require.InEpsilon(t, sd, stat.StdDev(noise, nil), 0.03)
		require.InDelta(t, 0, lagCorrelation(noise), 0.03)
	}
	for _, column := range feed.Activations {
		require.InDelta(t, 0.175, share(column, isOn), 0.135)
	}
	require.Equal(t, feed, Planted(recipe))
	require.Equal(t, feed.Columns[7][5:9], feed.Slice(5, 9)[7])
	recipe.Seed++
	require.NotEqual(t, feed.Loadings, Planted(recipe).Loadings)
}

func TestPlantedOptions(t *testing.T) {
	with := func(recipe Recipe) (Feed, []float64) {
		recipe.Rows, recipe.Channels, recipe.Sources = 20_000, 24, 4
		feed := Planted(recipe)
		return feed, noiseOf(feed.Truth, feed.Complete, feed.Activations, 0)
	}
	feed, _ := with(Recipe{Laplace: true, AlwaysOn: true})
	require.Equal(t, 1.0, share(feed.Activations[0], isOn))
	require.InDelta(t, 1, stat.Variance(feed.Activations[0], nil), 0.06)
	require.InDelta(t, 3, stat.ExKurtosis(feed.Activations[0], nil), 1)

	feed, noise := with(Recipe{Slow: true})
	require.InDelta(t, 0.95, lagCorrelation(noise), 0.01)
	require.Greater(t, lagCorrelation(feed.Activations[0]), 0.85)

	_, noise = with(Recipe{Glitches: true})
	require.InDelta(t, 5e-4, share(noise, func(v float64) bool { return math.Abs(v) > 10 }), 4e-4)

	feed, _ = with(Recipe{Late: true})
	require.Zero(t, share(feed.Activations[3][:15_000], isOn))
	require.InDelta(t, 0.2, share(feed.Activations[3][15_000:], isOn), 0.02)

	feed, _ = with(Recipe{Overcomplete: true, Local: true})
	require.Less(t, share(feed.Activations[0], isOn), 0.09)
	require.Equal(t, 4, floats.Count(isOn, feed.Loadings[0]))

	feed, _ = with(Recipe{Together: true, Alike: true})
	both := floats.MulTo(make([]float64, 20_000), feed.Activations[0], feed.Activations[1])
	require.Greater(t, share(both, isOn), 0.55*share(feed.Activations[0], isOn))
	require.Greater(t, floats.Dot(feed.Loadings[0], feed.Loadings[1]), 0.0)

	feed, _ = with(Recipe{Missing: 0.3})
	require.InDelta(t, 0.3, share(feed.Columns[0], math.IsNaN), 0.02)
	require.False(t, floats.HasNaN(feed.Complete[0]))
}

func TestMatchIgnoresOrderSignAndScale(t *testing.T) {
	truth := Truth{NoiseSD: []float64{1, 1, 10}, Loadings: [][]float64{{1, 0, 0}, {0, 1, 10}, {1, 1, 0}}}
	learned := [][]float64{{0, 3, 0}, {-2, 0, 0}}
	cosines, partners := truth.Match(learned)
	require.Equal(t, []int{1, 0, -1}, partners)
	require.InDeltaSlice(t, []float64{1, math.Sqrt(0.5), 0}, cosines, 1e-12)
	require.Zero(t, truth.WorstCosine(learned))
	require.InDelta(t, 1, truth.WorstCosine(truth.Loadings), 1e-12)
}

package online_test

import (
	"context"
	"encoding/json"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

var (
	quickFit = online.FitOptions{Chains: 2, WarmUp: 150, Draws: 150}
	tinyFit  = online.FitOptions{Chains: 2, WarmUp: 20, Draws: 20}
)

func asMatrix(columns [][]float64) mat.Matrix {
	return mat.NewDense(len(columns), len(columns[0]), slices.Concat(columns...)).T()
}

func mustFit(t testing.TB, config online.Config, feed simulate.Feed, options online.FitOptions) *online.FitResult {
	t.Helper()
	result, err := online.Fit(context.Background(), config, feed.Names, asMatrix(feed.Columns), options)
	require.NoError(t, err)
	for _, part := range []any{result.Summary, result.Report} {
		_, err = json.Marshal(part)
		require.NoError(t, err, "every number is finite")
	}
	return result
}

func fitLoadings(summary online.Summary) [][]float64 {
	var loadings [][]float64
	for _, source := range summary.Sources {
		loadings = append(loadings, source.Loading)
	}
	return loadings
}

func TestFitFindsPlantedSources(t *testing.T) {
	for name, c := range map[string]struct {
		config online.Config
		recipe simulate.Recipe
	}{
		"isfa":    {},
		"plain":   {config: online.Config{Plain: true}},
		"missing": {recipe: simulate.Recipe{Missing: 0.3}},
		"alike":   {recipe: simulate.Recipe{Alike: true}},
		"iica":    {online.Config{Model: online.IICA}, simulate.Recipe{Laplace: true}},
		"bpfa":    {config: online.Config{Model: online.BPFA, Sources: 32}},
		"ica":     {online.Config{Model: online.ICA, Sources: 4}, simulate.Recipe{Laplace: true, AlwaysOn: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.recipe.Seed, c.recipe.Rows, c.recipe.Channels, c.recipe.Sources = 3, 600, 20, 4
			feed := simulate.Planted(c.recipe)
			result := mustFit(t, c.config, feed, quickFit)
			require.Len(t, result.Summary.Sources, 4)
			require.Greater(t, feed.WorstCosine(fitLoadings(result.Summary)), 0.98)
			for d, channel := range result.Summary.Channels {
				require.InEpsilon(t, feed.NoiseSD[d], channel.NoiseSD, 0.25)
			}
			for _, d := range result.Report.Diagnostics {
				if strings.HasPrefix(d.Name, "loading") {
					require.Less(t, d.RHat, 1.1, d.Name)
				}
			}
		})
	}
}

// withNoiseTimes multiplies the feed's noise by a factor, in place.
func withNoiseTimes(feed simulate.Feed, factor float64) simulate.Feed {
	var clean mat.Dense
	clean.Mul(asMatrix(feed.Activations), asMatrix(feed.Loadings).T())
	for d, column := range feed.Columns {
		floats.Scale(factor, column)
		floats.AddScaled(column, 1-factor, mat.Col(nil, d, &clean))
	}
	floats.Scale(factor, feed.NoiseSD)
	return feed
}

// At low noise G and X pin each other, and Gibbs steps alone keep the mixture that they start in.
func TestFitMixesAtLowNoise(t *testing.T) {
	feed := withNoiseTimes(simulate.Planted(simulate.Recipe{Seed: 2, Rows: 300, Channels: 24, Sources: 6, Alike: true}), 0.03)
	result := mustFit(t, online.Config{}, feed, online.FitOptions{})
	require.Empty(t, result.Report.Warnings)
	require.Equal(t, []online.CountProbability{{Count: 6, Probability: 1}}, result.Report.Sources)
	require.Greater(t, feed.WorstCosine(fitLoadings(result.Summary)), 0.9999)
}

func TestFitFindsNothingInNoise(t *testing.T) {
	options := quickFit
	options.Activations = true
	result := mustFit(t, online.Config{}, simulate.Planted(simulate.Recipe{Seed: 1, Rows: 500, Channels: 12}), options)
	require.Empty(t, result.Summary.Sources)
	require.Equal(t, []online.CountProbability{{Count: 0, Probability: 1}}, result.Report.Sources)
	require.Empty(t, result.Activations())
}

func TestFitErrorBarsCoverTheTruth(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 5, Rows: 500, Channels: 60, Sources: 6})
	require.InDelta(t, 0.9, coverage(feed, mustFit(t, online.Config{}, feed, quickFit).Summary), 0.05)
}

// coverage is the share of true loadings within their 90% intervals, once each source's scale is fitted.
func coverage(feed simulate.Feed, summary online.Summary) float64 {
	_, partners := feed.Match(fitLoadings(summary))
	var covered float64
	for k, truth := range feed.Loadings {
		source := summary.Sources[partners[k]]
		weights := make([]float64, len(truth))
		for d, sd := range source.LoadingSD {
			weights[d] = 1 / (sd * sd)
		}
		_, scale := stat.LinearRegression(truth, source.Loading, weights, true)
		for d, sd := range source.LoadingSD {
			if math.Abs(source.Loading[d]-scale*truth[d]) < 1.645*sd {
				covered++
			}
		}
	}
	return covered / float64(len(feed.Loadings)*len(feed.Names))
}

// X times the loadings must give back the readings, under both kinds of alignment, in any units.
func TestFitActivationsRebuildTheReadings(t *testing.T) {
	for _, config := range []online.Config{{}, {Model: online.FA, Sources: 3}, {Model: online.PCA, Sources: 3}} {
		feed := simulate.Planted(simulate.Recipe{Seed: 2, Rows: 400, Channels: 16, Sources: 3, AlwaysOn: config.Sources > 0})
		for d, column := range feed.Columns {
			unit := math.Pow(10, float64(d-8))
			floats.AddConst(1e4, column)
			floats.Scale(unit, column)
			feed.NoiseSD[d] *= unit
		}
		options := quickFit
		options.Activations = true
		result := mustFit(t, config, feed, options)
		var effect mat.Dense
		effect.Mul(result.X, asMatrix(fitLoadings(result.Summary)).T())
		for d, channel := range result.Summary.Channels {
			errors := mat.Col(nil, d, &effect)
			floats.AddConst(channel.Mean, errors)
			require.Less(t, floats.Distance(errors, feed.Columns[d], 2)/math.Sqrt(400), 1.5*feed.NoiseSD[d], config.Model)
		}
		for k, source := range result.Summary.Sources {
			require.InDelta(t, source.Activity, stat.Mean(mat.Col(nil, k, result.Z), nil), 0.01)
			var mean float64
			for _, draw := range result.Chains[1] {
				require.Equal(t, source.ID, draw.IDs[k])
				mean += draw.G.At(k, 0) / math.Sqrt(draw.Lambda[k]) * draw.Scale[0] / float64(options.Draws)
			}
			require.InDelta(t, source.Loading[0], mean, 0.2*feed.NoiseSD[0], "the draws are aligned with the summary")
		}
	}
}

func TestFitScoresHeldOutReadings(t *testing.T) {
	feed, options := simulate.Planted(simulate.Recipe{Seed: 4, Rows: 500, Channels: 24, Sources: 4}), quickFit
	options.HoldOut = 0.1
	var ceiling float64 // the density under the true noise alone
	for _, sd := range feed.NoiseSD {
		ceiling -= (math.Log(2*math.Pi*sd*sd) + 1) / 2 / 24
	}
	right := mustFit(t, online.Config{}, feed, options).Report.HeldOut
	require.InEpsilon(t, 1200, right.Readings, 0.1)
	require.InDelta(t, ceiling-0.05, right.LogDensity, 0.08)
	wrong := mustFit(t, online.Config{Model: online.FA, Sources: 1}, feed, options).Report.HeldOut
	require.Equal(t, right.Readings, wrong.Readings, "the seed alone picks the readings")
	require.Less(t, wrong.LogDensity, right.LogDensity-10*right.StandardError)
}

func TestFitSaysWhenNotToTrustIt(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 300, Channels: 30, Sources: 8})
	warnings := mustFit(t, online.Config{}, feed, online.FitOptions{WarmUp: 1, Draws: 10}).Report.Warnings
	require.Contains(t, strings.Join(warnings, " "), "The chains disagree")
	warnings = mustFit(t, online.Config{Sources: 2}, feed, tinyFit).Report.Warnings
	require.Contains(t, strings.Join(warnings, " "), "reached the limit of 2 sources")
	require.NotContains(t, strings.Join(warnings, " "), "not independent")
	slow := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 300, Channels: 12, Sources: 2, Slow: true})
	require.Contains(t, strings.Join(mustFit(t, online.Config{}, slow, tinyFit).Report.Warnings, " "), "not independent")
}

func TestFitRepeatsOnAnyNumberOfThreads(t *testing.T) {
	feed, options := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 200, Channels: 10, Sources: 2, Missing: 0.1}), tinyFit
	options.Activations, options.HoldOut = true, 0.1
	first := mustFit(t, online.Config{Model: online.IICA}, feed, options)
	require.NotEqual(t, first.Chains[0][0].LogJoint, first.Chains[1][0].LogJoint)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	require.Equal(t, first, mustFit(t, online.Config{Model: online.IICA}, feed, options))
	require.NotEqual(t, first.Summary, mustFit(t, online.Config{Model: online.IICA, Seed: 1}, feed, options).Summary)
}

func TestFitTakesAwkwardTables(t *testing.T) {
	for _, rows := range []int{3, 300} {
		feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: rows, Channels: 6, Sources: 1})
		feed.Columns[0] = slices.Repeat([]float64{0.1}, rows)
		feed.Columns[1] = slices.Repeat([]float64{math.NaN()}, rows)
		feed.Columns[3] = slices.Clone(feed.Columns[2])
		for _, column := range feed.Columns {
			column[0] = math.NaN()
		}
		feed.Columns[4][0], feed.Columns[5][0] = math.Inf(1), -1e300
		for _, model := range []online.Model{online.ISFA, online.IICA, online.BPFA, online.FA, online.PCA, online.ICA} {
			for _, noise := range []online.Noise{online.Diagonal, online.Isotropic, online.PerRow} {
				options := tinyFit
				options.Activations = true
				result := mustFit(t, online.Config{Model: model, Noise: noise, Sources: 5, Plain: noise == online.PerRow}, feed, options)
				channels := result.Summary.Channels
				require.Equal(t, online.Channel{Name: "c0", Mean: 0.1, Missing: 1}, channels[0])
				require.Equal(t, online.Channel{Name: "c1", Missing: int64(rows)}, channels[1])
				require.EqualValues(t, 2, channels[4].Masked+channels[5].Masked)
				require.Equal(t, feed.Names[2:], result.Chains[0][0].Channels)
			}
		}
	}
}

// Whatever the scale of readings and priors, a fit gives finite numbers or an error.
func TestFitAtExtremeScales(t *testing.T) {
	for _, size := range []float64{1e-140, 1e-9, 1e9, 1e140} {
		feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 60, Channels: 5, Sources: 2})
		for _, column := range feed.Columns {
			floats.Scale(size, column)
		}
		for _, config := range []online.Config{
			{}, {Plain: true}, {Plain: true, Model: online.FA, Sources: 3}, {Plain: true, Model: online.ICA, Sources: 3},
			{Priors: online.Priors{A: size}}, {Priors: online.Priors{B: size}}, {Priors: online.Priors{C: size}},
			{Priors: online.Priors{D: size}}, {Priors: online.Priors{E: size}, Sources: 8}, {Priors: online.Priors{F: size}},
			{Model: online.BPFA, Sources: 4, Priors: online.Priors{BetaA: size}}, {Model: online.BPFA, Sources: 4, Priors: online.Priors{BetaB: size}},
		} {
			result, err := online.Fit(context.Background(), config, feed.Names, asMatrix(feed.Columns), tinyFit)
			if err != nil {
				require.NotZero(t, config, "the defaults take any scale")
				require.ErrorContains(t, err, "scale of the priors")
				continue
			}
			_, err = json.Marshal([]any{result.Summary, result.Report})
			require.NoError(t, err, "%g under %+v", size, config)
		}
	}
}

func TestFitRefusals(t *testing.T) {
	two, ramp := []string{"a", "b"}, mat.NewDense(3, 2, []float64{1, 2, 3, 4, 5, 7})
	for want, c := range map[string]struct {
		channels []string
		readings mat.Matrix
		options  online.FitOptions
	}{
		"2 channels but 1 names":  {two[:1], ramp, tinyFit},
		"the same name":           {[]string{"a", "a"}, ramp, tinyFit},
		"two different readings":  {two, mat.NewDense(3, 2, nil), tinyFit},
		"limits are 200000 rows":  {two, mat.NewDense(online.MaxFitRows+1, 2, nil), tinyFit},
		"keep fewer draws":        {two, ramp, online.FitOptions{Draws: 1_000_000}},
		"number of chains is -1":  {two, ramp, online.FitOptions{Chains: -1}},
		"number of draws is 3":    {two, ramp, online.FitOptions{Draws: 3}},
		"share to hold out is 10": {two, ramp, online.FitOptions{HoldOut: 10}},
		"too few readings":        {two, ramp, online.FitOptions{HoldOut: 1e-9}},
	} {
		_, err := online.Fit(context.Background(), online.Config{}, c.channels, c.readings, c.options)
		require.ErrorContains(t, err, want)
	}
}

func TestFitReportsProgressAndStops(t *testing.T) {
	feed, options := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 100, Channels: 8, Sources: 2}), tinyFit
	var calls, last, all int
	options.Thin, options.Activations = 2, true
	options.Progress = func(done, total int) { calls, last, all = calls+1, done, total }
	mustFit(t, online.Config{}, feed, options)
	require.Equal(t, []int{200, 200, 200}, []int{calls, last, all})

	ctx, cancel := context.WithCancel(context.Background())
	options.WarmUp, options.Progress = 1e9, func(int, int) { cancel() }
	_, err := online.Fit(ctx, online.Config{}, feed.Names, asMatrix(feed.Columns), options)
	require.ErrorIs(t, err, context.Canceled)
}

func BenchmarkFit(b *testing.B) {
	for name, recipe := range map[string]simulate.Recipe{
		"400x100":         {Rows: 400, Channels: 100, Sources: 16},
		"5000x16":         {Rows: 5000, Channels: 16, Sources: 4},
		"5000x16,missing": {Rows: 5000, Channels: 16, Sources: 4, Missing: 0.3},
	} {
		feed := simulate.Planted(recipe)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustFit(b, online.Config{}, feed, online.FitOptions{})
			}
		})
	}
}

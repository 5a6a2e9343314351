package online_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// The stream sees each row once, and the exact sampler in every sweep. Run with -v for the table in docs/fit.md.
func TestStreamAgreesWithFit(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 5000, Channels: 32, Sources: 6})
	config := online.Config{HalfLife: math.Inf(1)}
	exact := mustFit(t, config, feed, online.FitOptions{Chains: 2, WarmUp: 200, Draws: 300}).Summary
	streamed := learn(t, config, feed).Summary()

	require.Len(t, exact.Sources, 6)
	require.Len(t, streamed.Sources, 6)
	cosines, partners := simulate.Truth{NoiseSD: feed.NoiseSD, Loadings: fitLoadings(exact)}.Match(fitLoadings(streamed))
	t.Log("| Source | Cosine | Activity, fit | stream | Size, stream ÷ fit | Error bars, stream ÷ fit | Gap, in error bars |")
	for k, want := range exact.Sources {
		got := streamed.Sources[partners[k]]
		_, size := stat.LinearRegression(want.Loading, got.Loading, nil, true)
		ratios := slices.Sorted(slices.Values(floats.DivTo(make([]float64, 32), got.LoadingSD, want.LoadingSD)))
		gaps := floats.AddScaledTo(make([]float64, 32), want.Loading, -1/size, got.Loading)
		floats.Div(gaps, want.LoadingSD)
		gap := floats.Norm(gaps, 2) / math.Sqrt(32)
		t.Logf("| %d | %.5f | %.3f | %.3f | %.2f | %.2f (%.2f to %.2f) | %.2f |",
			want.ID, cosines[k], want.Activity, got.Activity, math.Abs(size), stat.Mean(ratios, nil), ratios[0], ratios[31], gap)
		require.Greater(t, cosines[k], 0.999)
		require.InDelta(t, want.Activity, got.Activity, 0.02)
		require.InDelta(t, 1, math.Abs(size), 0.1)
		require.Greater(t, ratios[0], 1/1.5)
		require.Less(t, ratios[31], 1.5)
		require.Less(t, gap, 1.5)
	}
	for d, want := range exact.Channels {
		require.InEpsilon(t, want.NoiseSD, streamed.Channels[d].NoiseSD, 0.1)
		require.InDelta(t, want.Mean, streamed.Channels[d].Mean, 0.1*want.NoiseSD)
	}
}

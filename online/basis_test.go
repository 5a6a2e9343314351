package online_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// Gibbs steps alone keep the basis that the first rows gave, wherever X and G pin each other.
func TestStreamErrorBarsCoverTheBasis(t *testing.T) {
	forever := math.Inf(1)
	dense := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 50_000, Channels: 32, Sources: 6, AlwaysOn: true, Laplace: true})
	require.InDelta(t, 0.88, coverage(dense, learn(t, online.Config{Model: online.ICA, Sources: 6, HalfLife: forever}, dense).Summary()), 0.1)
	for seed := range uint64(3) {
		quiet := withLessNoise(simulate.Planted(simulate.Recipe{Seed: seed + 1, Rows: 5000, Channels: 32, Sources: 6}), 0.06)
		require.InDelta(t, 0.88, coverage(quiet, learn(t, online.Config{HalfLife: forever}, quiet).Summary()), 0.1)
	}
}

func TestStreamedFactorsGiveTheCovariance(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 50_000, Channels: 32, Sources: 6, AlwaysOn: true, Missing: 0.05})
	truth, learned := asMatrix(feed.Loadings), asMatrix(learn(t, online.Config{Model: online.FA, Sources: 6}, feed).loadings())
	var want, gap mat.Dense
	want.Mul(truth, truth.T())
	gap.Mul(learned, learned.T())
	gap.Sub(&gap, &want)
	require.Less(t, gap.Norm(2), 0.03*want.Norm(2))
}

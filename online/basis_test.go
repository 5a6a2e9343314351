package online_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// Run with -v for the table in docs/model.md.
func TestStreamErrorBarsCoverTheTruth(t *testing.T) {
	type recipe = simulate.Recipe
	ica := online.Config{Model: online.ICA, Sources: 6}
	for _, c := range []struct {
		name   string
		recipe recipe
		noise  float64
		config online.Config
	}{
		{"Sparse sources", recipe{Rows: 5000, Channels: 32}, 1, online.Config{}},
		{"Sequential updates", recipe{Rows: 5000, Channels: 32}, 1, online.Config{Update: online.Sequential}},
		{"30% missing", recipe{Rows: 5000, Channels: 32, Missing: 0.3}, 1, online.Config{}},
		{"Very low noise", recipe{Rows: 5000, Channels: 32}, 0.06, online.Config{}},
		{"High noise", recipe{Rows: 5000, Channels: 32}, 4.5, online.Config{}},
		{"Sources on in pairs", recipe{Rows: 5000, Channels: 32, Together: true}, 1, online.Config{}},
		{"Alike loadings", recipe{Rows: 50_000, Channels: 16, Alike: true}, 1, online.Config{}},
		{"`iica`", recipe{Rows: 5000, Channels: 32, Laplace: true}, 1, online.Config{Model: online.IICA}},
		{"`ica`", recipe{Rows: 5000, Channels: 32, Laplace: true, AlwaysOn: true}, 1, ica},
		{"`ica`", recipe{Rows: 50_000, Channels: 32, Laplace: true, AlwaysOn: true}, 1, ica},
	} {
		var covered float64
		for seed := range uint64(3) {
			c.recipe.Seed, c.recipe.Sources, c.config.HalfLife = seed+1, 6, math.Inf(1)
			feed := withNoiseTimes(simulate.Planted(c.recipe), c.noise)
			covered += coverage(feed, learn(t, c.config, feed).Summary()) / 3
		}
		t.Logf("| %s | %d × %d | %.0f%% |", c.name, c.recipe.Rows, c.recipe.Channels, 100*covered)
		assert.InDelta(t, 0.83, covered, 0.14, c.name)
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

// Machines that run at a steady level for much of the time are not sparse about their means.
func TestStreamPartsMachinesThatRunOften(t *testing.T) {
	for seed := range uint64(4) {
		for _, switchRate := range []float64{0.02, 1} {
			feed, rng := simulate.Planted(simulate.Recipe{Seed: seed, Rows: 6000, Channels: 16}), rand.New(rand.NewPCG(seed, 1))
			feed.Loadings = simulate.Planted(simulate.Recipe{Seed: seed, Rows: 1, Channels: 16, Sources: 4}).Loadings
			for _, loading := range feed.Loadings {
				var level float64
				for row := range 6000 {
					if rng.Float64() < switchRate {
						if level = 0; rng.Float64() < 0.4 {
							level = 2 + 0.3*rng.NormFloat64()
						}
					}
					for d, column := range feed.Columns {
						column[row] += level * loading[d]
					}
				}
			}
			loadings := learn(t, online.Config{}, feed).loadings()
			assert.Len(t, loadings, 4)
			assert.Greater(t, feed.WorstCosine(loadings), 0.98, "seed %d, switching at %g", seed, switchRate)
		}
	}
}

func TestStreamCountsFaintActivations(t *testing.T) {
	for seed := range uint64(3) {
		feed := withNoiseTimes(simulate.Planted(simulate.Recipe{Seed: seed + 1, Rows: 5000, Channels: 32, Sources: 6}), 4.5)
		var learned, planted float64
		for _, source := range learn(t, online.Config{}, feed).Summary().Sources {
			learned += source.Activity
		}
		for _, values := range feed.Activations {
			planted += float64(floats.Count(func(x float64) bool { return x != 0 }, values)) / 5000
		}
		require.InEpsilon(t, planted, learned, 0.2)
	}
}

package online_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

func TestScaleAndOffsetDoNotMatter(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 5000, Channels: 18, Sources: 4})
	for d, column := range feed.Columns {
		scale := math.Pow(100, float64(d-9))
		for row := range column {
			column[row] = scale * (column[row] + 1e8)
		}
		feed.NoiseSD[d] *= scale
		for _, loading := range feed.Loadings {
			loading[d] *= scale
		}
	}
	assert.Greater(t, feed.WorstCosine(learn(t, online.Config{}, feed).loadings()), 0.995)
}

func TestWildAndAbsurdReadingsTeachNothing(t *testing.T) {
	recipe := simulate.Recipe{Rows: 6000, Channels: 16, Sources: 3}
	clean, feed := learn(t, online.Config{}, simulate.Planted(recipe)).Summary(), simulate.Planted(recipe)
	feed.Columns[2][100], feed.Columns[2][3000], feed.Columns[2][3500] = -9999, 1e5, 1e8
	feed.Columns[4][50], feed.Columns[4][4000], feed.Columns[4][4100], feed.Columns[4][4200] = 1e300, math.Inf(-1), 3.4e38, math.NaN()
	s := learn(t, online.Config{}, feed)
	summary := s.Summary()
	assert.Len(t, summary.Sources, 3)
	for _, d := range []int{2, 4} {
		assert.InEpsilon(t, clean.Channels[d].NoiseSD, summary.Channels[d].NoiseSD, 0.03)
		assert.InDelta(t, clean.Channels[d].Mean, summary.Channels[d].Mean, 0.02)
	}
	assert.Equal(t, [2]int64{3, 1}, [2]int64{summary.Channels[4].Masked, summary.Channels[4].Missing})
	assert.True(t, s.Alarm[3000])
	assert.EqualValues(t, 2, s.TopChannel[3000])
}

func TestRowsOfNonsenseTeachNothing(t *testing.T) {
	for _, update := range []online.Update{online.Minibatch, online.Sequential} {
		for _, rows := range [][]int{{100}, {700}, {3000}, {5000, 5001, 5002}} {
			feed := simulate.Planted(simulate.Recipe{Rows: 9000, Channels: 12, Sources: 3})
			clean := learn(t, online.Config{Update: update}, feed).Summary()
			for d, column := range feed.Columns {
				for _, row := range rows {
					column[row] = -20 * float64(d+1)
				}
			}
			s := learn(t, online.Config{Update: update}, feed)
			require.Len(t, s.ids(), 3, "%s, rows %v", update, rows)
			assert.Greater(t, feed.WorstCosine(s.loadings()), 0.995, "%s, rows %v", update, rows)
			assert.InEpsilon(t, clean.Sources[0].Explained, s.Summary().Sources[0].Explained, 0.1, "%s, rows %v", update, rows)
			assert.InEpsilon(t, clean.Channels[11].NoiseSD, s.Summary().Channels[11].NoiseSD, 0.05, "%s, rows %v", update, rows)
			assert.True(t, rows[0] < online.WarmUpRows || s.Alarm[rows[0]])
		}
	}
}

func TestChannelsMayAppearVanishAndMove(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 12_000, Channels: 17, Sources: 3})
	s := start(t, online.Config{}).observe(online.Batch{Channels: feed.Names[:16], Columns: feed.Slice(0, 5001)[:16]})
	ids, names, columns := s.ids(), slices.Clone(feed.Names[1:]), feed.Slice(5001, 12_000)[1:]
	slices.Reverse(names)
	slices.Reverse(columns)
	s.observe(online.Batch{Channels: names, Columns: columns})

	assert.ElementsMatch(t, ids, s.ids())
	assert.Greater(t, feed.WorstCosine(s.loadings()), 0.995)
	assert.InEpsilon(t, feed.NoiseSD[16], s.Summary().Channels[16].NoiseSD, 0.1)
	require.Len(t, s.events(online.ChannelAdded, 0), 1)
	assert.Equal(t, []string{"c16"}, s.events(online.ChannelAdded, 0)[0].Channels)
	assert.Less(t, len(s.events(online.AlarmStarted, 5001)), 25)
	require.Len(t, s.Fills, 6999)
	misfit := 0.0
	for _, fill := range s.Fills {
		miss := fill.Value - feed.Columns[0][fill.Row]
		misfit += miss * miss / 6999
	}
	assert.Less(t, math.Sqrt(misfit), 1.5*feed.NoiseSD[0])
}

func TestCopiedAndRoundedChannelsAreNotSources(t *testing.T) {
	changes := map[string]func(columns [][]float64, row int){
		"copied": func(c [][]float64, row int) { c[11][row] = 32 - 1.8*c[1][row] },
		"binary": func(c [][]float64, row int) { c[11][row] = math.Max(0, math.Copysign(1, c[11][row]-1)) },
		"rounded": func(c [][]float64, row int) {
			for _, column := range c[:8] {
				column[row] = math.Round(column[row])
			}
		},
	}
	for name, change := range changes {
		for seed := range 2 * *seeds {
			feed := simulate.Planted(simulate.Recipe{Seed: seed, Rows: 10_000, Channels: 12, Sources: 3})
			for row := range 10_000 {
				change(feed.Columns, row)
			}
			summary := learn(t, online.Config{}, feed).Summary()
			assert.Equal(t, 3, len(summary.Sources), "%s, seed %d", name, seed)
			assert.InEpsilon(t, feed.NoiseSD[9], summary.Channels[9].NoiseSD, 0.1, "%s, seed %d", name, seed)
		}
	}
}

// awkward returns one channel of a kind that the model does not describe.
func awkward(rng *rand.Rand, rows int, earlier [][]float64) []float64 {
	column, kind, level, at := make([]float64, rows), rng.IntN(12), 0.0, rng.IntN(rows)
	for row := range column {
		level += rng.NormFloat64()
		after := float64(min(1, max(0, row-at)))
		column[row] = [...]float64{
			500, math.NaN(), level + 500, math.Round(level / 20), float64(row / 200 % 2), float64(row), after * 1e7 * rng.Float64(),
			rng.NormFloat64() / rng.NormFloat64(), 1e-6*rng.NormFloat64() + after, level / after * after, math.Exp(level / 5), level,
		}[kind]
		if kind == 11 && len(earlier) > 0 {
			column[row] = earlier[at%len(earlier)][row]
		}
	}
	return column
}

func TestAwkwardChannelsGiveFiniteResults(t *testing.T) {
	configs := []online.Config{
		{}, {}, {HalfLife: 100}, {Update: online.Sequential}, {Model: online.IICA}, {Noise: online.PerRow},
		{Model: online.FA, Sources: 3}, {Model: online.ICA, Sources: 2}, {Plain: true},
	}
	for seed := range 45 * *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng, batch := rand.New(rand.NewPCG(seed, 2)), online.Batch{}
			for d := range 1 + rng.IntN(1<<rng.IntN(6)) {
				batch.Channels, batch.Columns = append(batch.Channels, fmt.Sprint(d)), append(batch.Columns, awkward(rng, 2500, batch.Columns))
			}
			s := start(t, configs[int(seed)%len(configs)]).observe(batch)
			draw := s.Draw()
			_, err := json.Marshal([]any{s.Summary(), s.Fills, s.Activations, s.Events, draw.Psi, draw.LogJoint})
			require.NoError(t, err, "JSON holds only finite numbers")
			require.Len(t, s.Score, 2500)
			for row := online.WarmUpRows; row < 2500; row++ {
				require.False(t, s.TopChannel[row] >= 0 && math.IsNaN(float64(s.Score[row])), "row %d", row)
			}
		})
	}
}

package online_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

func (s *session) source(id int) online.Source {
	s.t.Helper()
	sources := s.Summary().Sources
	i := slices.IndexFunc(sources, func(source online.Source) bool { return source.ID == id })
	require.GreaterOrEqual(s.t, i, 0, "source %d is gone", id)
	return sources[i]
}

func steady(rng *rand.Rand) float64 { return 1 + 0.1*rng.NormFloat64() }

func TestSourceReturnsUnderItsIDAfterManyHalfLives(t *testing.T) {
	for _, slow := range []bool{false, true} {
		for _, named := range []bool{false, true} {
			feed := simulate.Planted(simulate.Recipe{Rows: 70_000, Channels: 32, Sources: 3, Slow: slow})
			addSource(feed, 6000, 6500, steady)
			addSource(feed, 68_000, 68_500, steady)
			s := start(t, online.Config{HalfLife: 2000}).rows(feed, 0, 7000)
			births := s.events(online.SourceBorn, 6000)
			require.Len(t, births, 1)
			id, first := births[0].Source, s.source(births[0].Source).Loading
			if named {
				_, err := s.Label(online.Label{Source: id, Name: "leak", Fault: true})
				require.NoError(t, err)
			}
			assert.True(t, s.rows(feed, 7000, 68_000).source(id).Dormant)
			s.rows(feed, 68_000, 69_000)

			assert.Empty(t, s.events(online.SourceBorn, 7000))
			returns := s.events(online.SourceReturned, 7000)
			require.Len(t, returns, 1)
			assert.Equal(t, id, returns[0].Source)
			assert.InDelta(t, 68_064, returns[0].Row, 64)
			last := s.source(id).Loading
			assert.Greater(t, floats.Dot(first, last)/floats.Norm(first, 2)/floats.Norm(last, 2), 0.85)
			if alarms := s.events(online.AlarmStarted, 68_000); named && assert.NotEmpty(t, alarms) {
				assert.Equal(t, "leak", alarms[0].Name)
				assert.Less(t, alarms[0].Row, int64(68_010))
			}
		}
	}
}

func TestOneChannelIsNotASource(t *testing.T) {
	for _, size := range []float64{3, 30} {
		feed := simulate.Planted(simulate.Recipe{Rows: 20_000, Channels: 12, Sources: 3})
		for row := 10_000; row < 20_000; row++ {
			feed.Columns[5][row] += size * feed.NoiseSD[5]
		}
		s := learn(t, online.Config{}, feed)
		assert.Len(t, s.ids(), 3)
		assert.NotEmpty(t, s.events(online.LevelShifted, 10_000))
	}
}

func TestALateSourceIsBornOnceAndRight(t *testing.T) {
	for seed := range 6 * *seeds {
		recipe := simulate.Recipe{Seed: seed, Rows: 12_000, Channels: 24, Sources: 5, Late: true}
		feed := simulate.Planted(recipe)
		s := learn(t, online.Config{}, feed)
		assert.Len(t, s.events(online.SourceBorn, 6000), 1, "seed %d", seed)
		assert.Greater(t, feed.WorstCosine(s.loadings()), 0.99, "seed %d", seed)

		recipe.Late = false
		feed = simulate.Planted(recipe)
		addSource(feed, 6000, 12_000, func(rng *rand.Rand) float64 { return 1.5 + 0.3*rng.NormFloat64() })
		assert.Len(t, learn(t, online.Config{}, feed).events(online.SourceBorn, 6000), 1, "a lasting step, seed %d", seed)
	}
}

func TestSlowNoiseIsNotASource(t *testing.T) {
	s := learn(t, online.Config{}, simulate.Planted(simulate.Recipe{Rows: 50_000, Channels: 32, Slow: true}))
	assert.Empty(t, s.events(online.SourceBorn, 0))
}

func TestDriftingLoadingsAreFollowed(t *testing.T) {
	recipe := simulate.Recipe{Rows: 30_000, Channels: 16, Sources: 2}
	feed := simulate.Planted(recipe)
	recipe.Seed++
	target := simulate.Planted(recipe).Loadings
	for row := range recipe.Rows {
		for k, x := range feed.Activations {
			for d, column := range feed.Columns {
				column[row] += x[row] * min(1, float64(row)/25_000) * target[k][d]
			}
		}
	}
	for k := range target {
		floats.Add(feed.Loadings[k], target[k])
	}
	s := learn(t, online.Config{HalfLife: 1000}, feed)
	assert.Greater(t, feed.WorstCosine(s.loadings()), 0.99)
	assert.ElementsMatch(t, []int{1, 2}, s.ids())
}

func TestLabelErrorsNameTheCause(t *testing.T) {
	s := learn(t, online.Config{}, simulate.Planted(simulate.Recipe{Rows: 1000, Channels: 8, Sources: 1}))
	for cause, label := range map[string]online.Label{
		"no source 9": {Source: 9, Name: "leak"}, "needs a name": {Source: 1, Fault: true}, "row 3": {AlarmRow: 3, Name: "leak"},
	} {
		_, err := s.Label(label)
		assert.ErrorContains(t, err, cause)
	}
}

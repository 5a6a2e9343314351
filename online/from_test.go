package online_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// fitted returns the last draw of a fit to the feed's first 600 rows.
func fitted(t *testing.T, feed simulate.Feed) (*online.FitResult, online.Draw) {
	feed.Columns = feed.Slice(0, 600)
	fit := mustFit(t, online.Config{}, feed, quickFit)
	return fit, fit.Chains[0][quickFit.Draws-1]
}

func startFrom(t *testing.T, config online.Config, draw online.Draw) *session {
	stream, err := online.NewStreamFrom(config, draw)
	require.NoError(t, err)
	return &session{Stream: stream, t: t}
}

func TestAFitStartsAStream(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 2, Rows: 1600, Channels: 20, Sources: 4})
	fit, draw := fitted(t, feed)
	continued := startFrom(t, fit.Config, draw).rows(feed, 600, 1600)

	require.Empty(t, continued.events(online.SourceBorn, 0), "it knows the sources already")
	sources := continued.Summary().Sources
	require.Len(t, sources, 4)
	for _, source := range sources {
		before := fit.Summary.Sources[source.ID-1].Loading
		require.Less(t, floats.Distance(source.Loading, before, 2), 0.15*floats.Norm(before, 2), "ids and signs carry over")
	}
}

func TestAFrozenFitScoresWithoutChanging(t *testing.T) {
	const healthy = 10_000
	feed := simulate.Planted(simulate.Recipe{Seed: 2, Rows: 600 + healthy + 50, Channels: 20, Sources: 4})
	floats.AddConst(8*feed.NoiseSD[3], feed.Columns[3][600+healthy:])
	fit, draw := fitted(t, feed)
	frozen := startFrom(t, fit.Config, draw)
	before := frozen.Summary()
	frozen.observe(online.Batch{Channels: feed.Names, Columns: feed.Slice(600, len(feed.Columns[0])), NoLearn: true})

	after := frozen.Summary()
	require.Equal(t, before.Sources, after.Sources)
	require.Equal(t, before.Channels, after.Channels)
	alarms := func(flags []bool) int {
		return len(slices.DeleteFunc(slices.Clone(flags), func(alarm bool) bool { return !alarm }))
	}
	require.LessOrEqual(t, alarms(frozen.Alarm[:healthy]), 3*healthy/1000)
	require.Greater(t, alarms(frozen.Alarm[healthy:]), 40)
	require.EqualValues(t, 3, frozen.TopChannel[healthy+5])
}

func TestBadDrawsStartNoStream(t *testing.T) {
	_, draw := fitted(t, simulate.Planted(simulate.Recipe{Seed: 2, Rows: 600, Channels: 8, Sources: 2}))
	refusal := func(config online.Config) error {
		_, err := online.NewStreamFrom(config, draw)
		return err
	}
	require.ErrorContains(t, refusal(online.Config{Plain: true}), "the model is plain")
	require.ErrorContains(t, refusal(online.Config{Sources: 1}), "allows 1")
	for _, part := range [][]float64{draw.G.RawRowView(0), draw.Mean, draw.Centre, draw.Scale, draw.Psi, draw.Lambda, draw.Weight} {
		right := part[0]
		part[0] = math.NaN()
		require.ErrorIs(t, refusal(online.Config{}), online.ErrConfig)
		part[0] = right
	}
	require.NoError(t, refusal(online.Config{}))
}

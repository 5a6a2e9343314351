package simulate_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// The demo depends on the default plant telling this story under the default settings.
func TestEngineTellsThePlantsStory(t *testing.T) {
	plant := simulate.NewPlant(simulate.PlantConfig{})
	stream, err := online.NewStream(online.Config{})
	require.NoError(t, err)
	observe := func(rows int64) (results online.Results, found []online.Source, cosines []float64) {
		next := plant.Next(int(rows))
		require.NoError(t, stream.Observe(online.Batch{Channels: next.Channels, Columns: next.Columns}, &results))
		var loadings [][]float64
		sources := stream.Summary().Sources
		for _, source := range sources {
			loadings = append(loadings, source.Loading)
		}
		cosines, partners := plant.Truth().Match(loadings)
		for _, partner := range partners {
			if partner >= 0 {
				found = append(found, sources[partner])
			}
		}
		require.Len(t, found, len(sources), "a source that the plant does not have")
		return results, found, cosines
	}
	config := plant.Config()

	_, found, cosines := observe(config.FaultStart)
	require.Len(t, found, 4)
	require.Greater(t, slices.Min(cosines[:4]), 0.95)

	results, found, cosines := observe(config.FaultEvery)
	require.Contains(t, results.Alarm[:3], true)
	require.Len(t, found, 5)
	require.Greater(t, slices.Min(cosines), 0.95)
	require.Less(t, found[4].BornRow, config.FaultStart+config.FaultRows)

	_, err = stream.Label(online.Label{Source: found[4].ID, Name: simulate.FaultName, Fault: true})
	require.NoError(t, err)
	results, _, _ = observe(config.FaultRows)
	require.True(t, slices.ContainsFunc(results.Events, func(event online.Event) bool {
		return event.Name == simulate.FaultName && event.Row < results.FirstRow+10
	}), "the fault is known by name when it returns")
	require.NotContains(t, results.Alarm[10:], false)
}

package simulate

import (
	"context"
	"io"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
)

func TestPlantFollowsItsTruth(t *testing.T) {
	plant := NewPlant(PlantConfig{})
	rows, truth := plant.Next(40_000), plant.Truth()
	require.Equal(t, truth.Names, rows.Channels)
	require.Equal(t, int64(time.Minute), rows.Times[1]-rows.Times[0])
	for d, name := range truth.Names {
		mean, sd := stat.MeanStdDev(noiseOf(truth.Truth, rows.Complete, rows.Activations, d), nil)
		require.InDelta(t, truth.Levels[d], mean, 0.2*sd, name)
		require.InEpsilon(t, truth.NoiseSD[d], sd, 0.06, name)
		require.InDelta(t, 0.007, share(rows.Columns[d], math.IsNaN), 0.006, name)
		require.Greater(t, lagCorrelation(rows.Complete[d]), 0.75, name)
	}
}

func TestPlantFaultStartsStopsAndReturns(t *testing.T) {
	fault := NewPlant(PlantConfig{}).Next(7000).Activations[faultIndex]
	require.Zero(t, share(fault[:4000], isOn))
	require.Equal(t, 1.0, share(fault[4000:4400], isOn))
	require.Zero(t, share(fault[4405:6500], isOn))
	require.Equal(t, 1.0, share(fault[6500:6900], isOn))
	require.Zero(t, share(NewPlant(PlantConfig{Healthy: true}).Next(7000).Activations[faultIndex], isOn))
}

func TestPlantRowsDoNotDependOnBatching(t *testing.T) {
	whole, plant := NewPlant(PlantConfig{Seed: 3}).Next(500), NewPlant(PlantConfig{Seed: 3})
	plant.Next(123)
	rest := plant.Next(377)
	require.Equal(t, int64(123), rest.First)
	require.Equal(t, whole.Times[123:], rest.Times)
	require.Equal(t, whole.Complete[flow][123:], rest.Complete[flow])
}

func TestPaceKeepsItsRateAndStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plant, start := NewPlant(PlantConfig{}), time.Now()
		plant.Skip(5000)
		next := int64(5000)
		require.NoError(t, plant.Pace(t.Context(), 5301, 30, func(rows PlantRows) error {
			require.Equal(t, next, rows.First)
			next += int64(rows.Rows())
			return nil
		}))
		require.Equal(t, int64(5301), next)
		require.InDelta(t, 10, time.Since(start).Seconds(), 0.1)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, plant.Pace(ctx, 0, 30, func(PlantRows) error { return nil }), context.DeadlineExceeded)
		require.ErrorIs(t, plant.Pace(t.Context(), 0, 0, func(PlantRows) error { return io.ErrClosedPipe }), io.ErrClosedPipe)
	})
}

package online_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// inAlarm returns the share of rows from to to−1 that are in alarm.
func (s *session) inAlarm(from, to int) (share float64) {
	for _, alarm := range s.Alarm[from:to] {
		if alarm {
			share++
		}
	}
	return share / float64(to-from)
}

func TestSpikesAreBlamedAmongManySources(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 1, Rows: 20_000, Channels: 32, Sources: 12})
	for i := range 64 {
		feed.Columns[i%32][6000+200*i] += 12 * feed.NoiseSD[i%32]
	}
	s, right := learn(t, online.Config{}, feed), 0
	for i := range 64 {
		if row := 6000 + 200*i; s.Alarm[row] && int(s.TopChannel[row]) == i%32 {
			right++
		}
	}
	require.GreaterOrEqual(t, right, 61)
}

func TestShiftAndStuckSensorRaiseOneEventEach(t *testing.T) {
	for _, slow := range []bool{false, true} {
		feed := simulate.Planted(simulate.Recipe{Seed: 2, Rows: 20_000, Channels: 32, Sources: 6, Slow: slow})
		for row := 10_000; row < 20_000; row++ {
			feed.Columns[3][row] += 10 * feed.NoiseSD[3]
			if row > 15_000 {
				feed.Columns[8][row] = feed.Columns[8][15_000]
			}
		}
		s := learn(t, online.Config{}, feed)
		shifts, stuck := s.events(online.LevelShifted, 8000), s.events(online.ChannelStuck, 0)
		require.Len(t, shifts, 1)
		blame := shifts[0].Blame[0]
		require.Equal(t, "c3", blame.Channel)
		require.InEpsilon(t, 10*feed.NoiseSD[3], blame.Observed-blame.Expected, 0.25)
		require.Len(t, stuck, 1)
		require.Equal(t, []string{"c8"}, stuck[0].Channels)
		require.Less(t, s.inAlarm(11_000, 20_000), 0.01)
	}
}

func TestFaultSourceAlarmsByNameOnItsChannels(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Seed: 3, Rows: 16_000, Channels: 24, Sources: 3})
	for _, from := range []int{6000, 14_000} {
		addSource(feed, from, from+1000, func(rng *rand.Rand) float64 { return 1.5 + 0.3*rng.NormFloat64() })
	}
	s := start(t, online.Config{}).rows(feed, 0, 10_000)
	born := s.events(online.SourceBorn, 6000)
	require.NotEmpty(t, born)
	for _, birth := range born {
		if slices.Contains(s.ids(), birth.Source) {
			_, err := s.Label(online.Label{Source: birth.Source, Name: "leak", Fault: true})
			require.NoError(t, err)
		}
	}
	s.rows(feed, 10_000, 16_000)

	alarm := s.events(online.AlarmStarted, 14_000)[0]
	require.Equal(t, "leak", alarm.Name)
	require.Greater(t, s.inAlarm(14_000, 15_000), 0.99)
	require.Less(t, s.inAlarm(10_000, 14_000), 0.005)
	require.Len(t, alarm.Blame, 5)
	for _, blame := range alarm.Blame {
		require.Greater(t, math.Abs(blame.Observed-blame.Expected), 1.0, blame.Channel)
	}
}

func TestPlantsFaultIsKnownWhenItReturns(t *testing.T) {
	for seed := range uint64(8) {
		plant, s := simulate.NewPlant(simulate.PlantConfig{Seed: seed}), start(t, online.Config{})
		feed := func(rows int) {
			next := plant.Next(rows)
			s.observe(online.Batch{Channels: plant.Truth().Names, Columns: next.Columns})
		}
		feed(6000)
		first := s.events(online.AlarmStarted, 4000)[0]
		require.Less(t, first.Row, int64(4020))
		_, err := s.Label(online.Label{AlarmRow: first.Row, Name: simulate.FaultName, Fault: true})
		require.NoError(t, err)
		feed(4000)
		for _, from := range []int{6500, 9000} {
			require.Greater(t, s.inAlarm(from, from+400), 0.95, "seed %d", seed)
			require.Equal(t, simulate.FaultName, s.events(online.AlarmEnded, int64(from+200))[0].Name)
			require.Less(t, s.inAlarm(from+450, from+1000), 0.02)
		}
	}
}

package replay_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline/replay"
	"github.com/buffet-io/buffet/schema"
)

func TestAskedSettingsReplaceRecordedOnes(t *testing.T) {
	recorded, err := schema.Settings{
		Config: online.Config{Model: "bpfa", Seed: 7}, SeedGiven: true, HalfLife: time.Hour,
		NoLearn: []schema.Period{{From: 5, To: 9}, {Timed: true, From: 1, To: 2}},
	}.Resolved(time.Second, nil)
	require.NoError(t, err)
	same := replay.Replay{Notes: &replay.Notes{Settings: recorded}}
	require.True(t, same.Exact())

	repeated := same
	repeated.Asked = schema.Settings{Config: online.Config{Model: "bpfa", Seed: 7}, SeedGiven: true}
	require.True(t, repeated.Exact())

	stricter, want := same, recorded
	stricter.Asked = schema.Settings{Config: online.Config{AlarmRate: 1e-4, HalfLife: 500}, SeedGiven: true}
	want.Config.AlarmRate, want.Config.HalfLife, want.HalfLife, want.Config.Seed = 1e-4, 500, 0, 0
	require.Equal(t, want, stricter.Settings())
	require.False(t, stricter.Exact())

	other := same
	other.Asked.Config.Model = "isfa"
	require.Equal(t, other.Asked, other.Settings())

	part := same
	part.Range = &schema.Period{From: 100, To: math.MaxInt64}
	require.Equal(t, recorded.NoLearn[1:], part.Settings().NoLearn, "row numbers mean other rows in a range")
	require.False(t, part.Exact())
}

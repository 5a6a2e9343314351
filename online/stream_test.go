package online_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

// eventful is a feed with gaps, glitches, a late source, a late channel and one that is constant at first.
func eventful(seed uint64) simulate.Feed {
	feed := simulate.Planted(simulate.Recipe{Seed: seed, Rows: 5000, Channels: 20, Sources: 4, Late: true, Glitches: true, Missing: 0.02, Slow: seed%2 == 1})
	for row := range 1500 {
		feed.Columns[3][row], feed.Columns[5][row] = math.NaN(), 7
	}
	return feed
}

func saved(t *testing.T, stream *online.Stream) []byte {
	t.Helper()
	data, err := stream.MarshalBinary()
	require.NoError(t, err)
	return data
}

func TestCutsAndRestoresChangeNothing(t *testing.T) {
	configs := []online.Config{
		{}, {HalfLife: 300}, {Update: online.Sequential}, {Model: online.IICA, Noise: online.PerRow}, {Model: online.BPFA, Sources: 8},
		{Model: online.PCA, Sources: 3}, {Model: online.ICA, Sources: 4, Update: online.Sequential}, {Plain: true}, {LearnRows: 2001},
	}
	for seed, config := range configs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			feed, rng := eventful(uint64(seed)), rand.New(rand.NewPCG(uint64(seed), 1))
			whole, cut := learn(t, config, feed), start(t, config)
			for from := 0; from < 5000; {
				to := min(5000, from+1+rng.IntN(1<<rng.IntN(10)))
				cut.rows(feed, from, to)
				if from = to; rng.IntN(3) == 0 {
					cut.Summary()
					data := saved(t, cut.Stream)
					cut.Stream = &online.Stream{}
					require.NoError(t, cut.UnmarshalBinary(data))
				}
			}
			require.Len(t, whole.Score, 5000)
			assert.True(t, slices.Equal(whole.Score[online.WarmUpRows:], cut.Score[online.WarmUpRows:]), "scores")
			assert.True(t, slices.Equal(whole.TopChannel, cut.TopChannel), "top channels")
			assert.True(t, slices.Equal(whole.Activations, cut.Activations), "activations")
			assert.True(t, slices.Equal(whole.Fills, cut.Fills), "fills")
			assert.Equal(t, whole.Events, cut.Events)
			assert.Equal(t, whole.Summary(), cut.Summary())
			assert.True(t, slices.Equal(saved(t, whole.Stream), saved(t, cut.Stream)), "saved states")
		})
	}
}

func TestCoresChangeNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	feed := simulate.Planted(simulate.Recipe{Rows: 1500, Channels: 700, Sources: 30, Missing: 0.05})
	runtime.GOMAXPROCS(1)
	one := learn(t, online.Config{}, feed)
	runtime.GOMAXPROCS(4)
	four := learn(t, online.Config{}, feed)
	assert.True(t, slices.Equal(one.Activations, four.Activations) && slices.Equal(one.Fills, four.Fills))
	assert.True(t, slices.Equal(saved(t, one.Stream), saved(t, four.Stream)))
}

func TestStateIsBounded(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 20_000, Channels: 32, Sources: 6})
	s := start(t, online.Config{HalfLife: 2000})
	for range 10 {
		s.rows(feed, 0, 20_000)
		assert.Less(t, len(saved(t, s.Stream)), 600<<10)
	}
}

func TestDamagedStateIsRefused(t *testing.T) {
	s := learn(t, online.Config{}, eventful(0))
	data := saved(t, s.Stream)
	flipped, newer := slices.Clone(data), slices.Clone(data)
	flipped[len(data)/2] ^= 1
	newer[4]++
	for cause, bad := range map[string][]byte{"damaged": flipped, "cut short": data[:100], "format 2": newer, "not a saved": []byte("time,flow\n1,2\n")} {
		assert.ErrorContains(t, s.UnmarshalBinary(bad), cause)
	}
	assert.Equal(t, data, saved(t, s.Stream))
}

func TestBadBatchLeavesTheStreamAsItWas(t *testing.T) {
	s := learn(t, online.Config{}, eventful(0))
	before, wide := saved(t, s.Stream), online.Batch{}
	for i := range online.MaxChannels {
		wide.Channels, wide.Columns = append(wide.Channels, fmt.Sprint("new", i)), append(wide.Columns, []float64{1})
	}
	for cause, batch := range map[string]online.Batch{
		"has 1 columns":     {Channels: []string{"a", "b"}, Columns: [][]float64{{1}}},
		"has 2 readings":    {Channels: []string{"a", "b"}, Columns: [][]float64{{1}, {1, 2}}},
		`"a" twice`:         {Channels: []string{"a", "a"}, Columns: [][]float64{{1}, {1}}},
		"the limit is 8192": wide,
	} {
		assert.ErrorContains(t, s.Observe(batch, &online.Results{}), cause)
	}
	assert.Equal(t, before, saved(t, s.Stream))
}

func TestUnlearnedRowsTeachNothing(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 6000, Channels: 16, Sources: 3})
	addSource(feed, 3000, 6000, (*rand.Rand).NormFloat64)
	flagged, limited := start(t, online.Config{}).rows(feed, 0, 3000), start(t, online.Config{LearnRows: 3000}).rows(feed, 0, 3000)
	for _, s := range []*session{flagged, limited} {
		before := s.loadings()
		s.observe(online.Batch{Channels: feed.Names, Columns: feed.Slice(3000, 6000), NoLearn: s == flagged})
		assert.Len(t, before, 3)
		assert.Equal(t, before, s.loadings())
		assert.NotEmpty(t, s.events(online.AlarmStarted, 3000))
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	feed := simulate.Planted(simulate.Recipe{Rows: 40_000, Channels: 32, Sources: 6, Missing: 0.05})
	s := start(t, online.Config{}).rows(feed, 0, 35_000)
	batch, results := online.Batch{Channels: feed.Names, Columns: feed.Slice(35_000, 40_000)}, online.Results{}
	perBatch := testing.AllocsPerRun(4, func() { require.NoError(t, s.Observe(batch, &results)) })
	assert.Less(t, perBatch/5000, 0.1)
}

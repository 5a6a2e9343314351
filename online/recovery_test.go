package online_test

import (
	"flag"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

var seeds = flag.Uint64("seeds", 1, "how many planted feeds each recovery case learns")

func TestStreamFindsPlantedSources(t *testing.T) {
	type recipe = simulate.Recipe
	cases := map[string]struct {
		recipe recipe
		config online.Config
	}{
		"small":        {recipe: recipe{Rows: 20_000, Channels: 16, Sources: 4}},
		"medium":       {recipe: recipe{Rows: 20_000, Channels: 64, Sources: 16}},
		"wide":         {recipe: recipe{Rows: 10_000, Channels: 512, Sources: 48}},
		"short":        {recipe: recipe{Rows: 2000, Channels: 64, Sources: 16}},
		"narrow":       {recipe: recipe{Rows: 20_000, Channels: 6, Sources: 2}},
		"noise":        {recipe: recipe{Rows: 50_000, Channels: 32}},
		"local":        {recipe: recipe{Rows: 20_000, Channels: 64, Sources: 16, Local: true}},
		"alike":        {recipe: recipe{Rows: 20_000, Channels: 64, Sources: 16, Alike: true}},
		"missing":      {recipe: recipe{Rows: 20_000, Channels: 64, Sources: 16, Missing: 0.3}},
		"late":         {recipe: recipe{Rows: 40_000, Channels: 32, Sources: 7, Late: true}},
		"slow":         {recipe: recipe{Rows: 100_000, Channels: 32, Sources: 6, Slow: true}},
		"glitches":     {recipe: recipe{Rows: 20_000, Channels: 32, Sources: 6, Glitches: true}},
		"together":     {recipe: recipe{Rows: 20_000, Channels: 32, Sources: 8, Together: true}},
		"overcomplete": {recipe: recipe{Rows: 100_000, Channels: 16, Sources: 24, Overcomplete: true}},
		"sequential":   {recipe{Rows: 20_000, Channels: 64, Sources: 16, Missing: 0.01}, online.Config{Update: online.Sequential}},
		"iica":         {recipe{Rows: 20_000, Channels: 64, Sources: 16, Laplace: true}, online.Config{Model: online.IICA}},
		"bpfa":         {recipe{Rows: 20_000, Channels: 64, Sources: 16}, online.Config{Model: online.BPFA, Sources: 64}},
		"ica":          {recipe{Rows: 20_000, Channels: 32, Sources: 6, Laplace: true, AlwaysOn: true}, online.Config{Model: online.ICA, Sources: 6}},
		"plain":        {recipe{Rows: 20_000, Channels: 32, Sources: 6}, online.Config{Plain: true}},
	}
	for name, c := range cases {
		for seed := range *seeds {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				c.recipe.Seed = seed
				feed := simulate.Planted(c.recipe)
				s := learn(t, c.config, feed)
				loadings, misfit := s.loadings(), 0.0
				for d, channel := range s.Summary().Channels {
					misfit += math.Abs(channel.NoiseSD/feed.NoiseSD[d]-1) / float64(len(feed.NoiseSD))
				}
				t.Logf("%d sources of %d, %d announced, worst cosine %.4f, noise off by %.1f%%",
					len(loadings), c.recipe.Sources, len(s.events(online.SourceBorn, 0)), feed.WorstCosine(loadings), 100*misfit)
				assert.Equal(t, c.recipe.Sources, len(loadings))
				assert.Greater(t, feed.WorstCosine(loadings), 0.98)
				assert.Less(t, misfit, 0.1)
				if births := s.events(online.SourceBorn, 10_000); c.recipe.Late && assert.Len(t, births, 1) {
					assert.InDelta(t, c.recipe.LateRow()+250, births[0].Row, 250)
				}
			})
		}
	}
}

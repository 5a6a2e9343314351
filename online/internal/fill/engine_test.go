package fill_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/online"
)

func TestFillsBehindTheSampler(t *testing.T) {
	for _, c := range []struct {
		recipe    simulate.Recipe
		mostError float64 // in standard deviations of the noise
	}{
		{simulate.Recipe{Channels: 16, Sources: 4, Missing: 0.1}, 1.15},
		{simulate.Recipe{Channels: 64, Sources: 16, Missing: 0.5}, 1.25},
		{simulate.Recipe{Channels: 32, Sources: 6, Missing: 0.3, AlwaysOn: true}, 1.4},
		{simulate.Recipe{Channels: 1, Missing: 0.2}, 1.05},
		{simulate.Recipe{Channels: 66, Sources: 10, Missing: 0.1, Slow: true}, 0.5},
	} {
		t.Run(fmt.Sprintf("%d channels", c.recipe.Channels), func(t *testing.T) {
			c.recipe.Rows = 8000
			feed := simulate.Planted(c.recipe)
			stream, err := online.NewStream(online.Config{})
			require.NoError(t, err)
			var results online.Results
			require.NoError(t, stream.Observe(online.Batch{Channels: feed.Names, Columns: feed.Columns}, &results))
			var count, covered, norm float64
			for _, fill := range results.Fills {
				if fill.Row >= 3000 {
					d := slices.Index(feed.Names, stream.Channels()[fill.Channel])
					truth := feed.Complete[d][fill.Row]
					count, norm = count+1, math.Hypot(norm, (fill.Value-truth)/feed.NoiseSD[d])
					if fill.Low <= truth && truth <= fill.High {
						covered++
					}
				}
			}
			assert.Less(t, norm/math.Sqrt(count), c.mostError)
			assert.InDelta(t, 0.9, covered/count, 0.03)
		})
	}
}

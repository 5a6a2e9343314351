package watch

import (
	"math"
	"slices"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// longPlant is a slow feed with gaps, whose last channel is first read after thinning has begun.
func longPlant() *feed {
	const rows, channels = 64_000, 8
	f := plant(3, rows, channels, 2, 0.9)
	f.drop(0.05)
	f.set(channels-1, 0, 50_000, nan)
	return f
}

func TestALongFeedLearnsAsWellFromASample(t *testing.T) {
	f := longPlant()
	for row, d := range map[int]int{48_000: 2, 52_000: 7} {
		f.set(d, row-1, row, 0)
		f.set(d, row, row+1, 10)
	}
	w := f.start().until(longFeed - 1)
	g := &w.Memory.Groups[0]
	require.Zero(t, g.Thinning.Every)
	roots := slices.Clone(g.Roots.Row(0)[:7])
	w.until(50_000)
	assert.EqualValues(t, thinnest, g.Thinning.Every)
	assert.InEpsilonSlice(t, roots, g.Roots.Row(0)[:7], 0.05)
	assert.InEpsilon(t, 20_000/math.Ln2*(1-math.Exp2(-2.4)), g.Weight, 0.1)
	w.until(f.values.Rows)
	w.requireQuiet(t, longFeed, f.values.Rows)
	w.requireBlamed(t, 48_000, 2)
	w.requireBlamed(t, 52_000, 7)
}

func TestCutsAndRestartsChangeNothingInALongFeed(t *testing.T) {
	f := longPlant()
	whole, cut := f.watch(), f.start().until(longFeed)
	for int(cut.Rows) < f.values.Rows {
		data := save(t, cut.until(min(f.values.Rows, int(cut.Rows)+1+f.rng.IntN(300))).Monitor)
		cut.Monitor = new(Monitor)
		require.NoError(t, cbor.Unmarshal(data, cut.Monitor))
	}
	assert.True(t, slices.Equal(whole.Score, cut.Score))
	assert.Equal(t, save(t, whole.Monitor), save(t, cut.Monitor))
}

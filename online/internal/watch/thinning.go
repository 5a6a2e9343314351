package watch

import "github.com/buffet-io/buffet/online/internal/block"

const (
	longFeed    = 1 << 15 // the rows that are all learned from
	rowsPerTerm = 32      // the fewest sampled rows remembered for each coefficient
	thinnest    = 16      // at least one row in so many is sampled
)

// thinning lets a long feed learn from a sample of its ordinary rows, each of which
// stands for those passed over. Odd rows are all learned from, so the covariance stays unbiased.
type thinning struct {
	Seasoned block.ChannelSet // the channels that have been read often enough to spare rows
	Every    uint32           // one row in so many is sampled
}

// thin sets the thinning after a fit at some row.
func (g *group) thin(row int64) {
	terms := 2 * max(g.Predicted.Count(), 16)
	every := uint32(min(g.Weight/float64(rowsPerTerm*terms), thinnest))
	if g.Thinning = (thinning{}); row < longFeed || every < 2 {
		return
	}
	g.Thinning.Every = every
	for d := range g.Predicted.All {
		if 4*g.Members[d].Weight >= g.Weight {
			g.Thinning.Seasoned |= 1 << d
		}
	}
}

// standsFor returns how many rows an ordinary row with some readings is learned as; 0 if it is passed over.
func (t thinning) standsFor(row int64, read block.ChannelSet) float32 {
	// Multiples of the golden ratio spread the sample evenly over any cycle in the feed.
	const goldenRatio = 0x9e3779b9
	switch {
	case read&^t.Seasoned != 0:
		return 1
	case uint64(uint32(row)*goldenRatio)*uint64(t.Every)>>32 == 0:
		return float32(t.Every)
	}
	return 0
}

package structure

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// review is a search for a better set of features, on one sample.
type review struct {
	*sample
	chain   *gibbs.Chain
	slow    bool // see [Slow]
	young   bool // the sample is still a good part of what the chain has seen
	changed bool

	scored   *gibbs.Chain // the chain whose score is standing
	standing float64
}

// Review refits a copy of the chain to the rows, and tries every structure move on it.
// The copy's statistics are those of the rows. It also says whether a move was made.
// Held features stay as they are, and so does any that the rows hardly show.
func Review(c *gibbs.Chain, rows kernel.Matrix, slow bool, rng *rand.Rand) (*gibbs.Chain, bool) {
	r := &review{sample: borrow(rows, rng), chain: c.Grown(0), slow: slow, young: c.Rows <= 6*float64(rows.Rows)}
	defer samples.Put(r.sample)
	r.doubting = true
	r.noteQuirks()
	r.holdAbsent()
	if r.refit(r.chain, 1); c.Rows == 0 {
		r.refit(r.chain, 2)
	}
	for round := 0; round < 16 && r.addShared(r.changed || c.Rows == 0); round++ {
		r.refit(r.chain, 2)
	}
	if r.changed {
		r.refit(r.chain, 2)
	}
	r.dropWeak()
	if r.rebase() || r.sparse() && r.shear() {
		r.dropWeak()
	}
	r.temper()
	for round := 0; round < 6 && r.addLone(); round++ {
		r.dropWeak()
	}
	if r.changed || c.Rows <= float64(rows.Rows) { // else the chain's own statistics are kept
		r.fitWeights()
	}
	return r.chain, r.changed
}

// holdAbsent holds each anchored feature that is on in too few of the rows to be
// judged, if it is plainly something that the others are not.
func (r *review) holdAbsent() {
	const plainly = 30
	c, fewRows := r.chain, float32(24)
	if r.slow {
		fewRows = max(fewRows, float32(r.values.Rows)/20)
	}
	rare := func(f gibbs.Feature) bool {
		return f.Anchor > 0 && (f.Resting || f.Weight*float64(r.values.Rows) < 3*float64(fewRows))
	}
	if !slices.ContainsFunc(c.Features, rare) {
		return
	}
	r.pass(c)
	var kept, absent []int
	for k, f := range c.Features {
		if !f.Held && f.Anchor > 0 && c.Batch.On[k] < fewRows {
			absent = append(absent, k)
		} else {
			kept = append(kept, k)
		}
	}
	for _, k := range absent {
		if novelty(c.Whitened(), k, kept) > plainly {
			c.Features[k].Held, kept = true, append(kept, k)
		}
	}
}

// novelty is the energy of loading k that lies outside the span of the others.
func novelty(loadings kernel.Matrix, k int, others []int) float64 {
	basis := pick(loadings, append(slices.Clone(others), k))
	orthonormalise(basis)
	outside := kernel.Dot(basis.Row(len(others)), loadings.Row(k))
	return float64(outside * outside)
}

// free lists the features that moves may change.
func (r *review) free() []int {
	var free []int
	for k, f := range r.chain.Features {
		if !f.Held {
			free = append(free, k)
		}
	}
	return free
}

// leastEffect is the energy, in channel variances, that a source must have while it is on,
// beyond what the others can do. Slow or coarsely rounded noise is never quite independent,
// so that with enough rows every direction would pass a test of significance.
func (r *review) leastEffect() float64 {
	rounded := func(channel gibbs.Channel) bool { return channel.Grain > channel.Psi/4 }
	if !r.slow && !slices.ContainsFunc(r.chain.Channels, rounded) {
		return 0
	}
	return 0.15 + 0.004*float64(r.chain.D())
}

// relative turns whitened loadings into shares of each channel's standard deviation.
func relative(c *gibbs.Chain, whitened kernel.Matrix) kernel.Matrix {
	out, shares := whitened.Clone(), make([]float32, kernel.Pad(c.D()))
	for d, channel := range c.Channels {
		shares[d] = float32(math.Sqrt(channel.Psi / channel.Spread))
	}
	kernel.Multiply(out, out, kernel.Repeat(shares))
	return out
}

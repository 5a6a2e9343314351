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
	changed bool

	scored   *gibbs.Chain // the chain whose score is standing
	standing float64
}

// Review refits a copy of the chain to the rows, and tries every structure move on it.
// The copy's statistics are those of the rows. It also says whether a move was made.
// Held features stay as they are, and so does any that the rows hardly show.
func Review(c *gibbs.Chain, rows kernel.Matrix, rng *rand.Rand) (*gibbs.Chain, bool) {
	r := &review{sample: borrow(rows, rng), chain: c.Grown(0)}
	defer samples.Put(r.sample)
	r.holdAbsent()
	if r.refit(r.chain, 1); c.Rows == 0 {
		r.refit(r.chain, 2)
	}
	for round := 0; round < 16 && r.addShared(); round++ {
		r.refit(r.chain, 2)
	}
	if r.changed {
		r.refit(r.chain, 2)
	}
	r.dropWeak()
	if r.rebase() {
		r.dropWeak()
	}
	r.temper()
	for round := 0; round < 6 && r.addLone(); round++ {
		r.dropWeak()
	}
	return r.chain, r.changed
}

// holdAbsent holds each anchored feature that is on in too few of the rows to be
// judged, if it is plainly something that the others are not.
func (r *review) holdAbsent() {
	const fewRows, plainly = 24, 40
	c := r.chain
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
		if novelty(c, k, kept) > plainly {
			c.Features[k].Held, kept = true, append(kept, k)
		}
	}
}

// novelty is the energy of a feature's typical effect that lies outside the span of others, in units of the noise.
func novelty(c *gibbs.Chain, k int, others []int) float64 {
	loadings := c.Whitened()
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

// redundancy is how many of the sample's rows are worth one independent row, along a whitened loading.
func (r *review) redundancy(direction, persistence []float32) float64 {
	if r.chain.Spec.Plain {
		return 1
	}
	// Drawing x leaves fresh noise in the share of each residual that the features take up.
	rho := math.Min(1, along(direction, persistence)/(1-along(direction, r.chain.Leverage())))
	return redundancy(rho, rho)
}

// Memory returns, for each channel, how many consecutive rows tell as much about its
// loadings as one independent row would.
func Memory(c *gibbs.Chain, consecutive kernel.Matrix, rng *rand.Rand) []float32 {
	s := borrow(consecutive, rng)
	defer samples.Put(s)
	c = c.Grown(0)
	s.pass(c)
	sources := 0.0
	for _, rho := range persistence(s.x)[:c.K()] {
		sources += float64(rho) / float64(c.K())
	}
	memory := persistence(s.whitened(c, c.NoiseSD(), 4))
	for d, rho := range memory {
		memory[d] = float32(redundancy(float64(rho), sources))
	}
	return memory
}

package structure

import (
	"math"
	"math/rand/v2"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/model"
)

// Probe looks in the latest consecutive rows for a source that has just started. It
// returns a copy of the chain with that feature last and an empty batch, or nil. On a slow
// feed, the source must be bar times the least that matters.
func Probe(c *gibbs.Chain, recent kernel.Matrix, slow bool, bar float64, rng *rand.Rand) *gibbs.Chain {
	if c.Spec.Switching == model.AlwaysOn || c.K() >= min(c.Spec.Sources, c.D()-1) {
		return nil
	}
	r := &review{sample: borrow(recent, rng), chain: c.Grown(0), slow: slow}
	defer samples.Put(r.sample)
	r.pass(r.chain)
	direction, redundant := r.novelDirection()
	if direction == nil {
		return nil
	}
	loading, weight := r.novelLoading(direction)
	if loading == nil || r.addedEffect(loading) < 2*bar*r.leastEffect() {
		return nil
	}
	feature := gibbs.Feature{Lambda: 1, Weight: weight}
	var grown *gibbs.Chain
	for range 4 {
		grown = c.Grown(1)
		grown.Place(c.K(), loading)
		grown.Features[c.K()] = gibbs.Feature{Lambda: feature.Lambda, Weight: weight}
		r.pass(grown)
		grown.Redraw(math.Inf(1), rng)
		loading, feature = grown.Mean.Row(c.K()), grown.Features[c.K()]
	}
	if feature.On < fewestActivations || novelty(grown.Whitened(), c.K(), c.Indices()) < math.Min(12+4*redundant, 64) {
		return nil
	}
	return grown
}

const fewestActivations = 8

// Reconsider probes again for the chain's last feature, which was born from its first
// few rows. It returns a copy with a plainly better loading in its place, or nil.
func Reconsider(c *gibbs.Chain, recent kernel.Matrix, slow bool, rng *rand.Rand) *gibbs.Chain {
	last := c.K() - 1
	rival := Probe(without(c, last), recent, slow, 1, rng)
	if rival == nil || math.Abs(Cosine(rival.Whitened().Row(last), c.Whitened().Row(last))) < 0.7 {
		return nil
	}
	s := borrow(recent, rng)
	defer samples.Put(s)
	// Both are judged on the old chain's other parameters.
	hybrid := c.Grown(0)
	hybrid.Place(last, rival.Mean.Row(last))
	hybrid.Features[last].Lambda = rival.Features[last].Lambda
	if (mean(s.costs(c))-mean(s.costs(hybrid)))*float64(recent.Rows) < float64(c.D()) {
		return nil
	}
	return rival
}

// addedEffect is the energy, in channel variances, that a new loading has beyond the present ones.
func (r *review) addedEffect(loading []float32) float64 {
	c := r.chain.Grown(1)
	c.Place(r.chain.K(), loading)
	return novelty(relative(c, c.Whitened()), r.chain.K(), r.chain.Indices())
}

// novelDirection returns a whitened direction, shared by several channels, in which
// the residuals are far larger than noise, or nil; and how slow the noise is there.
func (r *review) novelDirection() ([]float32, float64) {
	const candidates, margin, plainly = 4, 2, 9
	c := r.chain
	rows := r.whitened(c, c.NoiseSD(), 6)
	directions, energies := principal(rows, candidates, r.rng)
	for i, energy := range energies {
		direction, n := directions.Row(i), float64(rows.Rows)
		if energy < 1+margin*(noiseEdge(c.D(), n)-1) {
			break
		}
		deflate(rows, directions.Slice(i, i+1))
		redundant := along(direction, slowness(c, rows))
		// Healthy slow channels wander by a few deviations, beyond what so few rows can show.
		least := math.Max(1+margin*(noiseEdge(c.D(), n/redundant)-1), math.Min(plainly, redundant*redundant))
		if energy > least && !oneChannel(c, direction) {
			return direction, redundant
		}
	}
	return nil, 0
}

// oneChannel says whether the direction is what a single channel's departure would leave.
func oneChannel(c *gibbs.Chain, direction []float32) bool {
	for d, v := range direction {
		if v*v > 0.8*(1-c.Leverage()[d]) {
			return true
		}
	}
	return false
}

// novelLoading fits a loading to the rows that lie along the direction, and returns
// it with their share. It includes what the present features took up.
func (r *review) novelLoading(direction []float32) (loading []float32, weight float64) {
	c, n := r.chain, r.values.Rows
	rows := r.whitened(c, c.NoiseSD(), 6)
	unclipped, activations := make([]float32, c.D()), make([]float32, n)
	for d, v := range direction {
		unclipped[d] = v / c.NoiseSD()[d]
	}
	var on, energy float32
	for row := range n {
		if kernel.Abs(kernel.Dot(rows.Row(row), direction)) > 3.5 {
			activations[row] = kernel.Dot(r.residuals.Row(row), unclipped)
			on, energy = on+1, energy+activations[row]*activations[row]
		}
	}
	if on < fewestActivations {
		return nil, 0
	}
	for row := range activations {
		activations[row] *= kernel.Sqrt(on / energy)
	}
	out := times(kernel.Repeat(activations), r.residuals)
	kernel.Multiply(out, out, uniformRow(c.D(), 1/on))
	taken, x := make([]float32, c.K()), r.coordinates(c.Indices()).Transposed()
	for k := range taken {
		taken[k] = medianSlope(activations, x.Row(k))
	}
	kernel.MulAdd(out, kernel.Repeat(taken), c.G.Slice(0, c.K()))
	return out.Row(0), math.Min(0.9, float64(on)/float64(n))
}

// medianSlope regresses y on x by least absolute deviations, so that rows in which
// y is merely on do not count.
func medianSlope(x, y []float32) float32 {
	var slope, level float32
	blur := kernel.Sqrt(kernel.Dot(y, y)/float32(len(y))) + 1e-12
	for range 16 {
		var w, wx, wy, wxx, wxy float32
		for i, xi := range x {
			weight := 1 / (kernel.Abs(y[i]-slope*xi-level) + blur)
			w, wx, wy, wxx, wxy = w+weight, wx+weight*xi, wy+weight*y[i], wxx+weight*xi*xi, wxy+weight*xi*y[i]
		}
		w *= 1.02 // settles the level when x is the same in every row
		slope = (w*wxy - wx*wy) / (w*wxx - wx*wx)
		level, blur = (wy-slope*wx)/w, blur*0.7
	}
	return slope
}

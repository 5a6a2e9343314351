package structure

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/model"
)

// dropWeak drops features until each adds a direction that noise cannot explain.
// On a sparse feed, where features may rightly span one another, each must fail a trial too.
func (r *review) dropWeak() {
	if r.chain.Spec.Switching == model.AlwaysOn {
		return
	}
	for len(r.free()) > 0 {
		weakest, weak := r.weakest()
		lonely := slices.IndexFunc(r.free(), r.movesOneChannel)
		switch {
		case lonely >= 0:
			r.drop(r.free()[lonely])
		case r.sparse():
			if !weak || !slices.ContainsFunc(r.suspects(weakest), r.dropOnTrial) {
				return
			}
		case weak:
			r.drop(weakest)
		default:
			return
		}
	}
}

func (r *review) drop(k int) {
	r.chain, r.changed = without(r.chain, k), true
	r.refit(r.chain, 2)
}

// movesOneChannel says whether a feature is merely one channel's noise.
func (r *review) movesOneChannel(k int) bool {
	var total, largest float64
	for d, g := range r.chain.Mean.Row(k) {
		share := float64(g*g) / r.chain.Channels[d].Spread
		total, largest = total+share, math.Max(largest, share)
	}
	return largest > 0.95*total
}

func without(c *gibbs.Chain, k int) *gibbs.Chain { return c.Select(slices.Delete(c.Indices(), k, k+1)) }

// weakest returns the free feature that is best spared, and whether noise could do as much
// as it adds, or it adds too little to matter.
func (r *review) weakest() (feature int, weak bool) {
	c, free := r.chain, r.free()
	loadings, moments := pick(c.Whitened(), free), dense(gram(pickColumns(r.x, free)))
	moments.Apply(func(i, j int, m float64) float64 { return m / (c.Typical(free[i]) * c.Typical(free[j])) }, moments)
	i, energy := leastDirection(loadings, moments)
	effective := float64(r.values.Rows) / along(loadings.Row(i), slowness(c, r.whitened(c, c.NoiseSD(), 5)))
	if weak = energy < 1.2*(noiseEdge(c.D(), effective)-1); weak || r.leastEffect() == 0 {
		return free[i], weak
	}
	on := func(i int) float64 { return math.Sqrt(c.Features[free[i]].Weight) }
	moments.Apply(func(i, j int, m float64) float64 { return m / (on(i) * on(j)) }, moments)
	i, energy = leastDirection(relative(c, loadings), moments)
	return free[i], energy < 0.6*r.leastEffect()
}

// leastDirection finds the direction in which features with these loadings and second moments
// move the channels least. It returns the feature with the greatest part in it, and its energy.
func leastDirection(loadings kernel.Matrix, moments *mat.Dense) (feature int, energy float64) {
	values, vectors := eigen(moments)
	vectors.Apply(func(_, j int, v float64) float64 { return v * math.Sqrt(math.Max(values[j], 0)) }, vectors)
	effects := times(gibbs.Narrowed(vectors.T()), loadings) // of uncorrelated causes, each of unit variance
	energies, causes := eigen(dense(times(effects, effects.Transposed())))
	var parts mat.VecDense
	parts.MulVec(vectors, causes.ColView(loadings.Rows-1))
	shares := make([]float64, loadings.Rows)
	for i := range shares {
		// A feature that is all but off has no part in anything, and goes first.
		shares[i] = (math.Abs(parts.AtVec(i)) + 1e-9) / (math.Sqrt(moments.At(i, i)) + 1e-9)
	}
	return floats.MaxIdx(shares), energies[loadings.Rows-1]
}

// suspects lists the features that a sparse feed is likeliest to do without: the one that
// explains least, the lesser of the two most alike, and the weakest.
func (r *review) suspects(weakest int) []int {
	c, free := r.chain, r.free()
	loadings := c.Whitened()
	worth := func(k int) float64 { return c.Features[k].On * float64(kernel.Dot(loadings.Row(k), loadings.Row(k))) }
	least, rarest, twin, likeness := free[0], free[0], weakest, 0.8
	for _, k := range free {
		if worth(k) < worth(least) {
			least = k
		}
		if c.Features[k].On < c.Features[rarest].On {
			rarest = k
		}
		for j := range c.Features {
			if cosine := math.Abs(Cosine(loadings.Row(j), loadings.Row(k))); worth(k) < worth(j) && cosine > likeness {
				twin, likeness = k, cosine
			}
		}
	}
	suspects := []int{twin}
	for _, k := range []int{least, rarest, weakest} {
		if !slices.Contains(suspects, k) {
			suspects = append(suspects, k)
		}
	}
	return suspects
}

func (r *review) dropOnTrial(k int) bool {
	return r.adoptIfBetter(without(r.chain, k), 3, -r.searchError())
}

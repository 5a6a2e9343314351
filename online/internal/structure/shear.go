package structure

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
)

// shear stands in for re-basing where features span one another. A loading that is off by a
// part of others has them come on with it, in proportion: it tries taking those parts in.
func (r *review) shear() bool {
	const leastCorrelation = 0.12
	c := r.chain
	if !c.Pursues() {
		return false
	}
	moments, sheared := gram(r.x), false
	for _, k := range r.free() {
		loading, moved := slices.Clone(c.Mean.Row(k)), false
		for j := range c.Features {
			own, other, shared := moments.Row(k)[k], moments.Row(j)[j], moments.Row(k)[j]
			if j != k && math.Abs(float64(shared)) > leastCorrelation*math.Sqrt(float64(own*other)) {
				blas32.Axpy(shared/own, vector(c.Mean.Row(j)), vector(loading))
				moved = true
			}
		}
		if moved {
			rival := c.Grown(0)
			if rival.Place(k, loading); r.adoptIfBetter(rival, 2, float64(c.D())) {
				c, moments, sheared = r.chain, gram(r.x), true
			}
		}
	}
	return sheared
}

package structure

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// rebase keeps the span of the free features, and picks in it the basis and the
// resting level under which activations are sparsest. At low noise G and X pin each
// other, so Gibbs steps would keep whatever mixtures the features were born as.
func (r *review) rebase() bool {
	c, free := r.chain, r.free()
	k := len(free)
	if k == 0 || c.Spec.Switching == model.AlwaysOn && c.Spec.Slab == model.Gaussian || c.Pursues() {
		return false
	}
	x := r.coordinates(free)
	fit := newUnmixing(x, !c.Spec.Plain)
	gain := fit.optimise()

	var mixing mat.Dense // x̃ = ũ·mixing, where ũ is the new x̃
	if mixing.Inverse(dense(fit.basis)) != nil {
		return false
	}
	terms := append(slices.Clone(free), c.K())
	moved := times(narrow(&mixing), pick(c.Mean, terms))

	rho := 0.0
	for _, value := range persistence(x)[:k] {
		rho += float64(value) / float64(k)
	}
	slowness, switching := redundancy(rho, rho), c.Spec.Switching != model.AlwaysOn
	// Chance alone gains about half a nat for each element of the basis.
	chance := slowness * float64(k*k+8)
	if !r.changed && (switching && !r.turns(free, moved) || !switching && gain*float64(x.Rows) < chance) {
		return false
	}
	c = c.Grown(0)
	for i, term := range terms {
		c.Place(term, moved.Row(i))
	}
	for i, square := range meanSquares(fit.u)[:k] {
		on := 1.0
		for row := range x.Rows {
			if kernel.Abs(fit.u.Row(row)[i]) > 3 {
				on++
			}
		}
		f := &c.Features[free[i]]
		f.Weight = math.Min(0.9, 1.3*on/float64(x.Rows))
		f.Lambda = f.Weight / float64(square)
	}
	if switching && !r.changed {
		// Slow sources need no wider margin: it is the noise that confirms a row to be off.
		return r.adoptIfBetter(c, 3, float64(k+8))
	}
	r.chain, r.changed = c, true
	r.refit(r.chain, 4)
	return true
}

// coordinates returns the free features' part of each row, with a column of ones. It is
// each row's linear estimate, which the sparsity of the present basis has not shaped.
func (r *review) coordinates(free []int) kernel.Matrix {
	c := r.chain
	x := r.x.Clone()
	correction := c.Estimate(r.whitened(c, c.NoiseSD(), 5))
	for row := range x.Rows {
		x.Row(row)[c.K()] = 1
	}
	for from := 0; from < c.K(); from += kernel.Lanes {
		part := x.Columns(from, from+kernel.Lanes)
		kernel.Add(part, part, correction.Columns(from, from+kernel.Lanes))
	}
	return pickColumns(x, append(slices.Clone(free), c.K()))
}

// turns says whether any loading would move further than Gibbs steps soon take it anyway.
func (r *review) turns(free []int, moved kernel.Matrix) bool {
	for i, k := range free {
		if math.Abs(Cosine(r.chain.Mean.Row(k), moved.Row(i))) < 0.993 {
			return true
		}
	}
	return false
}

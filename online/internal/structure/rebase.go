package structure

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/model"
)

const manyFeatures = 24

// rebase keeps the span of the free features, and picks in it the basis and the
// resting level under which activations are sparsest. At low noise G and X pin each
// other, so Gibbs steps would keep whatever mixtures the features were born as.
func (r *review) rebase() bool {
	c, free := r.chain, r.free()
	if len(free) == 0 || c.Spec.Switching == model.AlwaysOn && c.Spec.Slab == model.Gaussian || c.Pursues() {
		return false
	}
	rebased := r.rebaseBySparsity(free)
	if c.Spec.Switching != model.AlwaysOn && !c.Spec.Plain && (r.young || r.changed) && r.mostlyOn(free) {
		rebased = r.rebaseByEntropy(free) || rebased
	}
	return rebased
}

// mostlyOn says whether any of the features is on in most rows.
func (r *review) mostlyOn(features []int) bool {
	return slices.ContainsFunc(features, func(k int) bool { return r.chain.Features[k].Weight > 0.5 })
}

// rebaseBySparsity proposes the basis in which the activations are sparsest.
func (r *review) rebaseBySparsity(free []int) bool {
	x, k := r.coordinates(free), len(free)
	fit := newUnmixing(x, !r.chain.Spec.Plain)
	gain := fit.optimise()
	rival, steps := r.inBasis(free, fit.basis, fit.u), 4
	switch {
	case rival == nil:
		return false
	case r.changed:
	case r.young && r.chain.K() >= manyFeatures && r.leastEffect() == 0 && !r.mostlyOn(free):
		// Early on, with many rare sources and independent rows, a dear trial would only confirm it.
		if !r.turns(free, rival) {
			return false
		}
		steps = 2
	case rival.Spec.Switching != model.AlwaysOn:
		return r.tryBasis(free, rival)
	default:
		rho := 0.0
		for _, value := range persistence(x)[:k] {
			rho += float64(value) / float64(k)
		}
		// Chance alone gains about half a nat for each element of the basis.
		if gain*float64(x.Rows) < redundancy(rho, rho)*float64(k*k+8) {
			return false
		}
	}
	r.chain, r.changed = rival, true
	r.refit(r.chain, steps)
	return true
}

// rebaseByEntropy proposes the basis in which the features that are on most have least entropy.
func (r *review) rebaseByEntropy(free []int) bool {
	columns := make([]int, len(free))
	for i := range columns {
		columns[i] = i
	}
	slices.SortStableFunc(columns, func(a, b int) int {
		return cmp.Compare(r.chain.Features[free[b]].Weight, r.chain.Features[free[a]].Weight)
	})
	x := r.coordinates(free)
	basis, differs := unmixByEntropy(x, columns[:min(len(columns), entropyFeatures)])
	if !differs {
		return false
	}
	rival := r.inBasis(free, basis, times(x, basis))
	return rival != nil && r.tryBasis(free, rival)
}

// tryBasis puts a rival on trial if it differs enough. Slow sources need no
// wider margin than others: it is the noise that confirms a row to be off.
func (r *review) tryBasis(free []int, rival *gibbs.Chain) bool {
	return r.turns(free, rival) && r.adoptIfBetter(rival, 2, float64(len(free)+8))
}

// inBasis returns a copy of the chain whose free features are u = x̃·basis, or nil if those span less.
func (r *review) inBasis(free []int, basis, u kernel.Matrix) *gibbs.Chain {
	var mixing mat.Dense // x̃ = ũ·mixing, where ũ is the new x̃
	if mixing.Inverse(dense(basis)) != nil {
		return nil
	}
	c := r.chain.Grown(0)
	terms := append(slices.Clone(free), c.K())
	moved := times(gibbs.Narrowed(&mixing), pick(c.Mean, terms))
	for i, term := range terms {
		c.Place(term, moved.Row(i))
	}
	for i, square := range meanSquares(u)[:len(free)] {
		on := 1.0
		for row := range u.Rows {
			if kernel.Abs(u.Row(row)[i]) > 3 {
				on++
			}
		}
		f := &c.Features[free[i]]
		f.Weight = math.Min(0.9, 1.3*on/float64(u.Rows))
		f.Lambda = f.Weight / float64(square)
	}
	return c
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
func (r *review) turns(free []int, rival *gibbs.Chain) bool {
	alike := 0.999
	if len(free) >= manyFeatures { // there chance turns each further, and a trial is dear
		alike = 0.993
	}
	for _, k := range free {
		if math.Abs(Cosine(r.chain.Mean.Row(k), rival.Mean.Row(k))) < alike {
			return true
		}
	}
	return false
}

package structure

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// fitWeights sets each faint feature's p and λ to their likeliest, with z integrated out. Where
// noise hides whether a feature is on, Gibbs steps take hundreds of turns to trade one for the other.
func (r *review) fitWeights() {
	const faint = 60 // a loading's squared length, in units of the noise
	c := r.chain
	// Gaps would give each row an error of its own, and a slow feed has too few independent rows.
	if c.Spec.Switching == model.AlwaysOn || c.Spec.Slab == model.Laplace || r.slow || len(r.gaps) > r.values.Rows*c.D()/20 {
		return
	}
	loadings, fitted := c.Whitened(), false
	var pulls kernel.Matrix
	for _, k := range r.free() {
		strength := kernel.Dot(loadings.Row(k), loadings.Row(k))
		if strength > faint || strength < 1 || c.Features[k].Resting {
			continue
		}
		if pulls.Rows == 0 {
			pulls = times(r.whitened(c, c.NoiseSD(), 5), loadings.Transposed())
		}
		// Each row's own estimate of the activation, in units of its error, squared.
		f, squares := &c.Features[k], make([]float32, pulls.Rows)
		for row := range squares {
			t := float32(r.x.Row(row)[k]*kernel.Sqrt(float32(f.Lambda)*strength)) + pulls.Row(row)[k]/kernel.Sqrt(strength)
			squares[row] = t * t
		}
		if weight, variance := likeliestMixture(squares, f.Weight); variance > 1 {
			f.Weight, f.Lambda, fitted = weight, f.Lambda*float64(strength)/variance, true
		}
	}
	if fitted {
		r.refit(c, 1)
	}
}

// likeliestMixture fits (1 − p)·N(0, 1) + p·N(0, 1 + v) to values with these squares, for a p near the given one.
func likeliestMixture(squares []float32, near float64) (weight, variance float64) {
	excess := -1.0 // p·v, which the mean square settles
	for _, square := range squares {
		excess += float64(square) / float64(len(squares))
	}
	best := math.Inf(-1)
	for p := math.Min(0.95, 1.4*near); excess > 0 && p > near/4; p /= 1.15 {
		v := excess / p
		gain, offOdds := float32(v/(1+v)/2), float32((1-p)/p*math.Sqrt(1+v))
		total := float64(len(squares)) * (math.Log(p) - math.Log1p(v)/2)
		for _, square := range squares {
			exponent := float32(gain * square)
			total += float64(exponent + kernel.Log(kernel.FMA(offOdds, kernel.Exp(-exponent), 1)))
		}
		if total > best {
			best, weight, variance = total, p, v
		}
	}
	return weight, variance
}

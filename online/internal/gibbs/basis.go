package gibbs

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// straighten takes a Newton step on the basis of features that are always on. Gibbs steps cannot:
// G is drawn given X, and X given G, so at low noise any mixture that they start as would last.
// The step is x̃ → x̃·(I + E), G → (I + E)⁻¹·G, in the parameters and the statistics alike.
// The batch must have been merged, and not yet emptied.
func (c *Chain) straighten() {
	const longestStep = 0.1
	k := c.K()
	if c.Spec.Switching != model.AlwaysOn || k == 0 || slices.ContainsFunc(c.Features, func(f Feature) bool { return f.Held }) {
		return
	}
	change, undo := mat.NewDense(k+1, k+1, nil), new(mat.Dense)
	change.Apply(func(i, j int, _ float64) float64 {
		switch {
		case i == j:
			return 1
		case j == k:
			return 0
		}
		step := c.basisStep(i, j)
		return min(max(step, -longestStep), longestStep) * c.Typical(j) / c.size(i)
	}, change)
	if undo.Inverse(change) == nil {
		c.mix(Narrowed(change.T()), Narrowed(undo))
	}
}

// size is the typical value of a term of x̃.
func (c *Chain) size(term int) float64 {
	if term == c.K() {
		return 1
	}
	return c.Typical(term)
}

// basisStep is how much of term i should be added to feature j, both in typical values. Gaussian
// features are made uncorrelated. For Laplace ones, each batch adds its share of the score
// √2·u_i·sign(u_j), against an information of [2 1; 1 2] for a pair and 2 for the level.
func (c *Chain) basisStep(i, j int) float64 {
	if c.Spec.Slab == model.Gaussian {
		moment := float64(c.Gram.Row(i)[j]) / (c.Rows * c.size(i) * c.size(j))
		if i == c.K() {
			return -moment
		}
		return -moment / 2
	}
	score := func(i, j int) float64 { return math.Sqrt2 * float64(c.Batch.Signs.Row(i)[j]) / (c.Rows * c.size(i)) }
	if i == c.K() {
		return -score(i, j) / 2
	}
	return (score(j, i) - 2*score(i, j)) / 3
}

// mix makes the change x̃ᵀ → forward·x̃ᵀ, G → back·G.
func (c *Chain) mix(forward, back kernel.Matrix) {
	terms := c.K() + 1
	apply := func(by, m kernel.Matrix) {
		product := kernel.NewMatrix(m.Rows, m.Cols)
		kernel.Mul(product, by, m)
		copy(m.Data, product.Data)
	}
	apply(back, c.G)
	apply(back, c.Mean)
	apply(forward, c.Cross)
	before := c.Gram.Clone()
	apply(forward, c.Gram)
	c.Gram = c.Gram.Transposed()
	apply(forward, c.Gram)
	for _, gram := range c.GappyGram {
		if gram.Rows == 0 {
			continue
		}
		apply(forward, kernel.Matrix{Rows: terms, Cols: terms * kernel.Lanes, Stride: terms * kernel.Lanes, Data: gram.Data})
		for i := range terms {
			apply(forward, gram.Slice(i*terms, (i+1)*terms))
		}
	}
	for k := range c.Features {
		if was := before.Row(k)[k]; was > 0 {
			c.Features[k].Energy *= float64(c.Gram.Row(k)[k] / was)
		}
	}
}

// Narrowed returns m in float32.
func Narrowed(m mat.Matrix) kernel.Matrix {
	out := kernel.NewMatrix(m.Dims())
	for i := range out.Rows {
		for j := range out.Cols {
			out.Row(i)[j] = float32(m.At(i, j))
		}
	}
	return out
}

// addBasisVariances adds what not knowing X does to the variance of G. Any loading may hold a
// little of another, g_j + c·g_k, which x_k then makes up for; only k's own law tells against it.
func (c *Chain) addBasisVariances(variances kernel.Matrix) {
	c.current()
	spread := make([]float64, c.D())
	each := func(k int, do func(d int, variance float64)) {
		slack := c.slack(k) / c.Features[k].Lambda
		for d, g := range c.Mean.Row(k) {
			do(d, slack*float64(g*g))
		}
	}
	for k := range c.Features {
		each(k, func(d int, variance float64) { spread[d] += variance })
	}
	for j, f := range c.Features {
		each(j, func(d int, own float64) {
			variances.Row(j)[d] += float32(max(0, spread[d]-own) * f.Lambda / max(f.On, 1))
		})
	}
}

// slack is the variance with which one row gives the location of feature k's law, in typical
// activations, less what it would be if x_k were known. The first is one over the Fisher
// information of (1 − p)·N(0, s²) + p·N(0, 1 + s²), where s is the error of a row's estimate.
func (c *Chain) slack(k int) float64 {
	const points = 48
	f := c.Features[k]
	if c.Spec.Switching == model.AlwaysOn {
		// A pair shares its two unknowns; Gaussian features have only the one that is not a rotation.
		return [...]float64{model.Gaussian: 1.0 / 4, model.Laplace: 2.0 / 3}[c.Spec.Slab]
	}
	strength := 1/float64(c.Start.Inverse.Row(k)[k]) - float64(c.Start.Ridge[k])
	noise := 1 / max(strength/f.Lambda, 1e-3)
	off, on := distuv.Normal{Sigma: math.Sqrt(noise)}, distuv.Normal{Sigma: math.Sqrt(1 + noise)}
	information, step := 0.0, math.Asinh(6*on.Sigma/off.Sigma)/points
	for i := range points {
		u := (float64(i) + 0.5) * step
		t := off.Sigma * math.Sinh(u)
		quiet, active := (1-f.Weight)*off.Prob(t), f.Weight*on.Prob(t)
		slope := t * (quiet/noise + active/(1+noise))
		information += 2 * slope * slope / (quiet + active) * off.Sigma * math.Cosh(u) * step
	}
	return max(0, 1/information-f.Lambda/float64(c.view.coupling.Row(k)[k]+1e-9))
}

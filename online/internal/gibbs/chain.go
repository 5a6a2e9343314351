// Package gibbs is the streaming Gibbs sampler for a fixed set of features: the local
// step, which draws each row's z and x, and the shared step, which draws the rest.
//
// A row is y = x̃·G + ε, where x̃ = (x ⊙ z, 1): the channel means are G's last row.
package gibbs

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// Chain holds the shared parameters, and the statistics that they are drawn from.
// Its exported fields are its whole state.
type Chain struct {
	Spec     model.Spec
	G        kernel.Matrix // the current draw, (features + 1) × channels
	Mean     kernel.Matrix // the mean of the conditional that G was drawn from
	Features []Feature
	Channels []Channel
	Alpha    float64

	Rows float64 // rows learned from, discounted
	// Gram is Σ x̃ᵀx̃. GappyGram has it for each channel over that channel's readings,
	// in groups of [kernel.Lanes]; a group that never had a gap is empty.
	Gram      kernel.Matrix
	GappyGram []kernel.Matrix
	// Cross is Σ x̃ᵀ(y − x̃·G). Taking it about the draw keeps it small enough for float32.
	Cross kernel.Matrix

	Batch  Batch
	Start  Start
	Follow *Follower // nil unless the parameters follow every row

	view *view
	cold bool
}

// Feature is one column of Z.
type Feature struct {
	Lambda float64 // λ_k
	Weight float64 // p_k
	On     float64 // Σ z
	Energy float64 // Σ x²/v
	// Anchor is the number of activations' worth of evidence that is never forgotten.
	Anchor float64
	// Resting keeps λ_k as it is. Once the rows in which a feature was on are forgotten,
	// those in which noise made it seem so would shrink it to nothing.
	Resting bool
	// Held keeps the feature out of structure moves.
	Held bool
}

// Channel is one channel's noise.
type Channel struct {
	Psi     float64 // ψ_d
	Spread  float64 // the channel's variance, which its priors are stated in
	Floor   float64 // the least ψ_d
	Grain   float64 // the variance of its rounding
	Seen    float64 // readings
	Squares float64 // Σ (y − x̃·G)²
	Ready   bool    // it has had enough readings to say anything about x
	Echo    bool    // it copies another channel, so it says nothing more about x
}

// New returns a chain without features.
func New(spec model.Spec, channels int) *Chain {
	c := &Chain{Spec: spec, Alpha: spec.Priors.E / spec.Priors.F}
	c.G, c.Mean, c.Cross, c.Gram = kernel.NewMatrix(1, 0), kernel.NewMatrix(1, 0), kernel.NewMatrix(1, 0), kernel.NewMatrix(1, 1)
	c.Widen(channels)
	return c
}

// K returns the number of features.
func (c *Chain) K() int { return len(c.Features) }

// D returns the number of channels.
func (c *Chain) D() int { return len(c.Channels) }

// Widen adds channels that have had no reading. The batch must be empty.
func (c *Chain) Widen(channels int) {
	terms := c.K() + 1
	c.G, c.Mean, c.Cross = c.G.Resized(terms, channels), c.Mean.Resized(terms, channels), c.Cross.Resized(terms, channels)
	for d := c.D(); d < channels; d++ {
		c.Channels = append(c.Channels, Channel{Psi: 1, Spread: 1, Ready: c.Rows == 0})
		if d%kernel.Lanes == 0 {
			c.GappyGram = append(c.GappyGram, kernel.Matrix{})
		}
		if c.Rows > 0 {
			gram := c.ownGram(d / kernel.Lanes)
			for i := range gram.Rows {
				gram.Row(i)[d%kernel.Lanes] = 0
			}
		}
	}
	c.Restart()
}

// ownGram gives a group of channels a Gram matrix of its own, if it has none.
func (c *Chain) ownGram(group int) kernel.Matrix {
	if c.GappyGram[group].Rows == 0 {
		kernel.Share(&c.GappyGram[group], c.Gram)
	}
	return c.GappyGram[group]
}

// Select returns a copy with the listed features and an empty batch. An index of
// −1 makes a blank feature, for [Chain.Place] to fill.
func (c *Chain) Select(features []int) *Chain {
	terms, old := append(slices.Clone(features), c.K()), c.K()+1
	rows := func(m kernel.Matrix) kernel.Matrix {
		out := kernel.NewMatrix(len(terms), m.Cols)
		for i, from := range terms {
			if from >= 0 {
				copy(out.Row(i), m.Row(from))
			}
		}
		return out
	}
	out := &Chain{
		Spec: c.Spec, G: rows(c.G), Mean: rows(c.Mean), Cross: rows(c.Cross), Gram: rows(rows(c.Gram).Transposed()),
		Channels: slices.Clone(c.Channels), Alpha: c.Alpha, Rows: c.Rows, GappyGram: make([]kernel.Matrix, len(c.GappyGram)),
	}
	for _, from := range features {
		feature := Feature{Lambda: 1, Weight: 0.5}
		if from >= 0 {
			feature = c.Features[from]
		}
		out.Features = append(out.Features, feature)
	}
	for group, gram := range c.GappyGram {
		if gram.Rows == 0 {
			continue
		}
		out.GappyGram[group] = kernel.NewMatrix(len(terms)*len(terms), kernel.Lanes)
		for i, a := range terms {
			for j, b := range terms {
				if a >= 0 && b >= 0 {
					copy(out.GappyGram[group].Row(i*len(terms)+j), gram.Row(a*old+b))
				}
			}
		}
	}
	out.Restart()
	return out
}

// Grown returns a copy with so many blank features added, and an empty batch.
func (c *Chain) Grown(extra int) *Chain {
	return c.Select(append(c.Indices(), slices.Repeat([]int{-1}, extra)...))
}

// Cold returns a copy at the mean loadings, whose local step takes each row's likeliest
// z and x in place of a draw. Chains compare better so.
func (c *Chain) Cold() *Chain {
	out := c.Grown(0)
	out.G, out.cold = out.Mean, true
	return out
}

// Indices lists the features.
func (c *Chain) Indices() []int {
	indices := make([]int, c.K())
	for k := range indices {
		indices[k] = k
	}
	return indices
}

// Place sets row k of G. The statistics must know nothing of it, or be about to be
// forgotten. [Chain.Restart] must follow.
func (c *Chain) Place(k int, row []float32) {
	copy(c.G.Row(k), row)
	copy(c.Mean.Row(k), row)
}

// Forget drops all statistics but the anchors of held features.
func (c *Chain) Forget() {
	c.Rows = 0
	clear(c.Gram.Data)
	clear(c.Cross.Data)
	clear(c.GappyGram)
	for k := range c.Features {
		c.Features[k].On, c.Features[k].Energy = 0, 0
		if !c.Features[k].Held {
			c.Features[k].Anchor = 0
		}
	}
	for d := range c.Channels {
		c.Channels[d].Seen, c.Channels[d].Squares = 0, 0
	}
	c.Restart()
}

// Restart empties the batch, and takes up parameters that were changed from outside.
func (c *Chain) Restart() {
	c.Batch.reset(c.K()+1, c.D())
	c.Follow, c.Start = nil, Start{}
	if c.view != nil {
		c.view.fresh = false
	}
}

// Rescale makes the change g_k → s_k·g_k, x_k → x_k/s_k, which keeps the fit, and
// multiplies the statistics by keep. The batch must be empty.
func (c *Chain) Rescale(s []float64, keep float64) {
	s = append(slices.Clip(s), 1)
	factors := kernel.NewMatrix(len(s), len(s))
	up, down := make([]float32, len(s)), make([]float32, len(s))
	for i, si := range s {
		for j, sj := range s {
			factors.Row(i)[j] = float32(keep / (si * sj))
		}
		up[i], down[i] = float32(si), float32(keep/si)
	}
	kernel.ScaleRows(c.G, up)
	kernel.ScaleRows(c.Mean, up)
	kernel.ScaleRows(c.Cross, down)
	kernel.Multiply(c.Gram, c.Gram, factors)
	var shared kernel.Matrix
	for _, gram := range c.GappyGram {
		if gram.Rows > 0 {
			if shared.Rows == 0 {
				kernel.Share(&shared, factors)
			}
			kernel.Multiply(gram, gram, shared)
		}
	}
	for k := range c.Features {
		f := &c.Features[k]
		f.Lambda, f.On, f.Energy = f.Lambda*s[k]*s[k], f.On*keep, f.Energy*keep/(s[k]*s[k])
	}
	for d := range c.Channels {
		c.Channels[d].Seen *= keep
		c.Channels[d].Squares *= keep
	}
	c.Rows *= keep
	c.Restart()
}

// Finite says whether the parameters are all numbers. One that is not soon spreads to the noise.
func (c *Chain) Finite() bool {
	sum := c.Alpha
	for _, channel := range c.Channels {
		sum += channel.Psi + channel.Squares
	}
	for _, f := range c.Features {
		sum += f.Lambda + f.Energy
	}
	return sum < math.Inf(1)
}

// Typical returns the size of feature k's typical activation.
func (c *Chain) Typical(k int) float64 { return 1 / math.Sqrt(c.Features[k].Lambda) }

// Whitened returns each feature's mean loading for a typical activation, in units of the noise.
func (c *Chain) Whitened() kernel.Matrix {
	out := kernel.NewMatrix(c.K(), c.D())
	kernel.Multiply(out, c.Mean, kernel.Repeat(c.current().whitener))
	kernel.ScaleRows(out, c.view.slabSD)
	return out
}

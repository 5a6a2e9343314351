package gibbs

import (
	"math/rand/v2"

	"github.com/buffet-io/buffet/internal/kernel"
)

// Follower keeps the shared parameters a draw from their conditionals after every
// row, between the full shared steps that apply forgetting.
type Follower struct {
	G       kernel.Matrix // the draw
	Inverse kernel.Matrix // P⁻¹, one for all channels

	gain, shrink, surprise, residual kernel.Matrix
}

// AddRow takes the one row of a local step into the batch, and has the parameters follow it.
//
// With u = P⁻¹x̃ᵀ/(1 + x̃P⁻¹x̃ᵀ) and fresh noise ε ~ N(0, Ψ), the rank-one change
// G += u(r + ε) turns a draw given the earlier rows into a draw given this one too.
// One ψ_d, one λ_k and p_k, and α are then drawn afresh, each in its turn.
func (c *Chain) AddRow(l *Local, rng *rand.Rand) {
	v, terms := c.current(), c.K()+1
	if c.Follow == nil {
		c.Follow = c.newFollower()
	}
	f := c.Follow
	zeroCells(l.Residuals, l.Wild)
	f.gain.Reshape(1, terms)
	f.shrink.Reshape(1, terms)
	f.surprise.Reshape(1, c.D())
	f.residual.Reshape(1, c.D())

	// The batch is summed about the draw of the last full step.
	kernel.Mul(f.residual, l.X, f.G)
	kernel.Mul(f.surprise, l.X, c.G)
	kernel.Subtract(f.residual, f.residual, f.surprise)
	kernel.Add(f.residual, f.residual, l.Residuals)
	for d, r := range l.Residuals.Row(0) {
		f.surprise.Data[d] = r + v.noiseSD[d]*float32(rng.NormFloat64())/kernel.Sqrt(l.weights[0])
	}
	for _, masked := range [...][]kernel.Cell{l.Gaps, l.Wild} {
		zeroCells(f.residual, masked)
		zeroCells(f.surprise, masked)
	}
	c.add(l, f.residual)

	kernel.Mul(f.gain, l.X, f.Inverse)
	trust := l.trust(0) * l.trust(0)
	damping := 1 / (1/(l.weights[0]*trust*trust) + max(0, kernel.Dot(f.gain.Row(0), l.X.Row(0))))
	for i, x := range f.gain.Data {
		f.gain.Data[i], f.shrink.Data[i] = x*damping, -x
	}
	kernel.TransMulAdd(f.G, f.gain, f.surprise)
	kernel.TransMulAdd(f.Inverse, f.gain, f.shrink)

	if d := c.Batch.Rows % c.D(); d == 0 || c.noisePool() == 1 {
		c.drawNoise(d, d+1, rng)
		for end := d + c.noisePool(); d < end; d++ {
			v.setChannel(c, d)
		}
	}
	if k := c.Batch.Rows % terms; k < c.K() {
		c.drawFeature(k, rng)
		v.setFeature(c, k)
	} else {
		c.drawConcentration(rng)
	}
	v.setLoadings(c)
}

func (c *Chain) newFollower() *Follower {
	var shared kernel.Matrix
	kernel.Share(&shared, c.Gram)
	ridge, ratio := make([]float32, c.K()+1), 0.0
	for _, channel := range c.Channels {
		ratio += channel.Psi / channel.Spread / float64(c.D())
	}
	kernel.Fill(ridge, float32(ratio))
	return &Follower{G: c.G.Clone(), Inverse: invert(shared, ridge)}
}

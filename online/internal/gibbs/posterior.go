package gibbs

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// Variances returns the posterior variance of each element of G.
func (c *Chain) Variances() kernel.Matrix {
	terms := c.K() + 1
	out, column := kernel.NewMatrix(terms, c.D()), kernel.NewMatrix(terms, kernel.Lanes)
	c.eachGroup(func(from, to int, _, _, factor kernel.Matrix) {
		for k := range terms {
			clear(column.Data)
			kernel.Fill(column.Row(k), 1)
			kernel.SolveLower(column, factor)
			kernel.AddProducts(kernel.Repeat(out.Padded(k)[from:from+kernel.Lanes]), column, column)
			for d := from; d < to; d++ {
				out.Row(k)[d] *= float32(c.Channels[d].Psi)
			}
		}
	})
	c.addBasisVariances(out)
	return out
}

// UpToDate returns a copy to summarise: the batch is taken in, and each λ_k is at its conditional's mean.
func (c *Chain) UpToDate() *Chain {
	out, b := c.Grown(0), &c.Batch
	// The shared step empties a batch, so it gets one of its own.
	out.Batch = Batch{
		Rows: b.Rows, Gram: b.Gram.Clone(), Cross: b.Cross.Clone(), Signs: b.Signs.Clone(), Unseen: b.Unseen.Clone(),
		Squares: slices.Clone(b.Squares), Gaps: slices.Clone(b.Gaps), Wild: slices.Clone(b.Wild), On: slices.Clone(b.On), Energy: slices.Clone(b.Energy),
	}
	out.Redraw(math.Inf(1), rand.New(rand.NewPCG(0, 0)))
	for k, f := range out.Features {
		if f.On >= 1 && !f.Resting {
			out.Features[k].Lambda = c.Spec.Priors.SourcePrecision(f.On, f.Energy, nil).Mean()
		}
	}
	return out
}

// TypicalNoise returns each channel's ψ at the mean of its precision's conditional.
func (c *Chain) TypicalNoise() []float64 {
	psi := make([]float64, c.D())
	for d := range psi {
		known := true
		if psi[d] = psi[max(d-1, 0)]; d%c.noisePool() == 0 {
			psi[d], known = c.noise(d, nil, distuv.Gamma.Mean)
		}
		if !known {
			psi[d] = c.Channels[d].Psi
		}
	}
	return psi
}

// LogJoint returns the log density of the draw and of the rows, each row counted by its
// discount, with p integrated out. Under [model.PerRow] noise it takes the typical ψ for every row.
func (c *Chain) LogJoint() float64 {
	p, total := c.Spec.Priors, 0.0
	drawn := c.K() + 1
	if c.Spec.Plain {
		drawn-- // it has no means
	}
	for d, channel := range c.Channels {
		total += model.LogGaussians(channel.Seen, channel.Squares, channel.Psi)
		if d%c.noisePool() == 0 {
			total += distuv.InverseGamma{Alpha: p.A, Beta: p.B * channel.Spread}.LogProb(channel.Psi)
		}
		for k := range drawn {
			g := float64(c.G.Row(k)[d])
			total += model.LogGaussians(1, g*g, channel.Spread)
		}
	}
	counts := make([]float64, c.K())
	for k, f := range c.Features {
		// Energy is Σ x² for a Gaussian source, and Σ |x|·√(2/λ) for a Laplace one.
		total += c.Spec.LogActivations(f.On, f.Energy, f.Energy*math.Sqrt(f.Lambda/2), f.Lambda)
		counts[k] = min(max(f.On, 1), c.Rows)
	}
	return total + c.Spec.LogSwitching(counts, c.Rows, c.Alpha)
}

// Assume sets the statistics to those of so many rows that agree with the parameters.
func (c *Chain) Assume(rows float64) {
	c.Forget()
	c.Rows = rows
	if !c.Spec.Plain {
		c.Gram.Row(c.K())[c.K()] = float32(rows)
	}
	for k := range c.Features {
		f := &c.Features[k]
		f.On, f.Energy = rows*f.Weight, rows*f.Weight/f.Lambda
		c.Gram.Row(k)[k] = float32(f.Energy)
	}
	for d := range c.Channels {
		c.Channels[d].Seen, c.Channels[d].Squares = rows, rows*c.Channels[d].Psi
	}
}

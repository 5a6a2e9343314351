package gibbs

import (
	"math"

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

// LogJoint returns the log density of the draw and of the rows, each row counted by
// its discount. Laplace sources are taken as Gaussian given their mixing variances.
func (c *Chain) LogJoint() float64 {
	p, total := c.Spec.Priors, 0.0
	gaussians := func(n, squares, variance float64) float64 {
		return -(n*math.Log(2*math.Pi*variance) + squares/variance) / 2
	}
	for d, channel := range c.Channels {
		total += gaussians(channel.Seen, channel.Squares, channel.Psi)
		if d%c.noisePool() == 0 {
			total += distuv.InverseGamma{Alpha: p.A, Beta: p.B * channel.Spread}.LogProb(channel.Psi)
		}
		for k := range c.Features {
			g := float64(c.G.Row(k)[d])
			total += gaussians(1, g*g, channel.Spread)
		}
	}
	for _, f := range c.Features {
		total += gaussians(f.On, f.Energy, 1/f.Lambda) + distuv.Gamma{Alpha: p.C, Beta: p.D}.LogProb(f.Lambda)
		if f.Weight < 1 {
			total += f.On*math.Log(f.Weight) + (c.Rows-f.On)*math.Log1p(-f.Weight)
		}
	}
	if c.Spec.Switching == model.IBP {
		total += distuv.Gamma{Alpha: p.E, Beta: p.F}.LogProb(c.Alpha) + float64(c.K())*math.Log(c.Alpha) - c.Alpha*model.Harmonic(c.Rows)
	}
	return total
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

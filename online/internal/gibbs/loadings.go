package gibbs

import (
	"math"
	"math/rand/v2"
	"sync"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

var systems = sync.Pool{New: func() any { return new([3]kernel.Matrix) }}

// borrowSystems returns room for three size×size systems in each lane, to be put back in systems.
func borrowSystems(size int) *[3]kernel.Matrix {
	room := systems.Get().(*[3]kernel.Matrix)
	for i := range room {
		room[i].Reshape(size*size, kernel.Lanes)
	}
	return room
}

// eachGroup factors P_d = S_d + (ψ_d/spread_d)·I for each group of channels, where
// S_d is the Gram matrix over channel d's readings.
func (c *Chain) eachGroup(do func(from, to int, gram, ridge, factor kernel.Matrix)) {
	terms := c.K() + 1
	room := borrowSystems(terms)
	defer systems.Put(room)
	kernel.Share(&room[0], c.Gram)
	shared, common, factor, ridge := room[0], room[1], room[2], kernel.NewMatrix(terms, kernel.Lanes)
	// Where the rows outweigh every channel's prior 25 times, one factor serves them all.
	largest := 0.0
	for _, channel := range c.Channels {
		largest = math.Max(largest, channel.Psi/channel.Spread)
	}
	kernel.Fill(ridge.Data, float32(largest))
	kernel.Factor(common, shared, ridge)
	outweighed := true
	for k := range terms {
		inverse := float64(common.Row(k * (terms + 1))[0])
		outweighed = outweighed && largest*inverse*inverse < 1.0/25
	}
	for group, gram := range c.GappyGram {
		from, to := c.group(group)
		kernel.Fill(ridge.Row(0), 1)
		for lane, channel := range c.Channels[from:to] {
			ridge.Data[lane] = float32(channel.Psi / channel.Spread)
		}
		kernel.Subtract(ridge, kernel.Repeat(ridge.Row(0)), kernel.Repeat(zeros))
		switch {
		case gram.Rows > 0:
		case outweighed:
			do(from, to, shared, ridge, common)
			continue
		default:
			gram = shared
		}
		kernel.Factor(factor, gram, ridge)
		do(from, to, gram, ridge, factor)
	}
}

// drawLoadings draws each channel's column of G, and moves the statistics to the new draw:
//
//	g_d | · ~ N(P_d⁻¹ Σ x̃ᵀy_d, ψ_d P_d⁻¹)
func (c *Chain) drawLoadings(rng *rand.Rand) {
	terms := c.K() + 1
	step, noise, pull := kernel.NewMatrix(terms, kernel.Lanes), kernel.NewMatrix(terms, kernel.Lanes), kernel.NewMatrix(terms, kernel.Lanes)
	c.eachGroup(func(from, to int, gram, ridge, factor kernel.Matrix) {
		g, cross := c.G.Columns(from, to), c.Cross.Columns(from, to)
		kernel.Multiply(step, ridge, g)
		kernel.Subtract(step, cross, step)
		kernel.SolveLower(step, factor)
		kernel.SolveUpper(step, factor)
		kernel.Add(c.Mean.Columns(from, to), g, step)

		clear(noise.Data)
		drawn := terms
		if c.Spec.Plain {
			drawn-- // it has no means
		}
		for lane, channel := range c.Channels[from:to] {
			if sd := math.Sqrt(channel.Psi); channel.Ready {
				for i := range drawn {
					noise.Data[i*kernel.Lanes+lane] = float32(sd * rng.NormFloat64())
				}
			}
		}
		kernel.SolveUpper(noise, factor)
		kernel.Add(step, step, noise)
		kernel.Add(g, g, step)

		// With Δ the step: Cross −= SΔ, and Σ r² falls by Δ·(Cross before + Cross after).
		clear(pull.Data)
		for j := range terms {
			kernel.AddProducts(pull, gram.Slice(j*terms, (j+1)*terms), kernel.Repeat(step.Row(j)))
		}
		var fall [kernel.Lanes]float32
		kernel.AddProducts(kernel.Repeat(fall[:]), step, cross)
		kernel.Subtract(cross, cross, pull)
		kernel.AddProducts(kernel.Repeat(fall[:]), step, cross)
		if c.Spec.Noise != model.PerRow { // there Cross is weighted, and Σ r² is not
			for d := from; d < to; d++ {
				channel := &c.Channels[d]
				channel.Squares = math.Max(channel.Squares-float64(fall[d-from]), 1e-6*channel.Squares)
			}
		}
	})
}

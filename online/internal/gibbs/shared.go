package gibbs

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

const (
	// noiseFloor is the least share of a channel's variance that counts as noise.
	noiseFloor = 1e-4
	// resolution takes its place in the plain model: float32 can tell no less.
	resolution = 1e-7
	// leastSpread keeps the priors of a constant channel proper.
	leastSpread = 1e-2
	// leastWeight lets a feature that has long been off come on again.
	leastWeight = 1e-4
)

// Redraw is the shared step. It takes in the batch, draws G, Ψ, λ, p and α from
// their conditionals, and then discounts the statistics by halfLife, in rows.
func (c *Chain) Redraw(halfLife float64, rng *rand.Rand) {
	if c.Batch.Rows == 0 {
		return
	}
	keep := math.Exp2(-float64(c.Batch.Rows) / halfLife)
	c.merge()
	c.straighten()
	c.Batch.reset(c.K()+1, c.D())
	c.anchor()
	c.drawLoadings(rng)
	c.measureChannels()
	c.drawNoise(0, c.D(), rng)
	scales := make([]float64, c.K())
	for k := range c.Features {
		c.drawFeature(k, rng)
		scales[k] = c.drawScale(k, rng)
	}
	c.drawConcentration(rng)
	c.Rescale(scales, keep)
}

// anchor tops up the evidence on a feature that has been off for long, with
// made-up rows that agree with its mean loading.
func (c *Chain) anchor() {
	for k, f := range c.Features {
		lack := float32(f.Anchor/f.Lambda) - c.Gram.Row(k)[k]
		if lack <= 0 {
			continue
		}
		c.Gram.Row(k)[k] += lack
		for _, gram := range c.GappyGram {
			for lane := range gram.Cols {
				gram.Row(k * (c.K() + 2))[lane] += lack
			}
		}
		for d, mean := range c.Mean.Row(k) {
			c.Cross.Row(k)[d] += lack * (mean - c.G.Row(k)[d])
		}
	}
}

// eachGroup factors P_d = S_d + (ψ_d/spread_d)·I for each group of channels, where
// S_d is the Gram matrix over channel d's readings.
func (c *Chain) eachGroup(do func(from, to int, gram, ridge, factor kernel.Matrix)) {
	terms := c.K() + 1
	var shared kernel.Matrix
	kernel.Share(&shared, c.Gram)
	ridge, factor := kernel.NewMatrix(terms, kernel.Lanes), kernel.NewMatrix(terms*terms, kernel.Lanes)
	// Where the rows outweigh every channel's prior a hundredfold, one factor serves them all.
	common, largest := kernel.NewMatrix(terms*terms, kernel.Lanes), 0.0
	for _, channel := range c.Channels {
		largest = math.Max(largest, channel.Psi/channel.Spread)
	}
	kernel.Fill(ridge.Data, float32(largest))
	kernel.Factor(common, shared, ridge)
	outweighed := true
	for k := range terms {
		inverse := float64(common.Row(k * (terms + 1))[0])
		outweighed = outweighed && largest*inverse*inverse < 1e-2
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

// measureChannels notes which channels are ready, and how widely each varies.
func (c *Chain) measureChannels() {
	variances := make([]float32, c.K())
	for k, f := range c.Features {
		variances[k] = float32(f.Energy / c.Rows)
	}
	for d := range c.Channels {
		channel := &c.Channels[d]
		channel.Ready = channel.Ready && channel.Seen > 0 || channel.Seen >= math.Min(2*float64(c.K()+2), c.Rows/2)
		if !channel.Ready {
			continue
		}
		spread := channel.Squares / channel.Seen
		for k, variance := range variances {
			g := c.Mean.Data[k*c.Mean.Stride+d]
			spread += float64(g * g * variance)
		}
		if channel.Floor = resolution * spread; !c.Spec.Plain {
			channel.Spread = math.Max(spread, leastSpread)
			channel.Floor = noiseFloor * channel.Spread
		}
	}
}

// drawNoise draws ψ for channels from to to−1, or the one that all share. Under
// [model.PerRow] that one is the typical ψ_n, which a row's own is stated against.
func (c *Chain) drawNoise(from, to int, rng *rand.Rand) {
	for pool := c.noisePool(); from < to; from += pool {
		// A channel that has long been silent keeps its noise.
		if psi, known := c.noise(from, rng, distuv.Gamma.Rand); known {
			for d := from; d < from+pool; d++ {
				c.Channels[d].Psi = psi
			}
		}
	}
}

// noise returns the ψ of the pool that starts at a channel, for the precision that pick takes from its law.
func (c *Chain) noise(from int, src rand.Source, pick func(distuv.Gamma) float64) (psi float64, known bool) {
	var seen, squares, spread, floor float64
	for d, pool := from, c.noisePool(); d < from+pool; d++ {
		n, ss := c.channelSums(d)
		seen, squares = seen+n, squares+ss
		spread, floor = spread+c.Channels[d].Spread/float64(pool), floor+c.Channels[d].Floor/float64(pool)
	}
	return math.Max(floor, spread/pick(c.Spec.Priors.NoisePrecision(seen, squares/spread, src))), seen >= 1
}

// noisePool is the number of channels that share one ψ.
func (c *Chain) noisePool() int {
	if c.Spec.Noise == model.Diagonal {
		return 1
	}
	return c.D()
}

func (c *Chain) drawFeature(k int, rng *rand.Rand) {
	f, rows := &c.Features[k], c.Rows+float64(c.Batch.Rows)
	on, energy := c.featureSums(k)
	if on >= 1 && !f.Resting {
		lambda := c.Spec.Priors.SourcePrecision(on, energy, rng).Rand()
		if c.Spec.Slab == model.Laplace { // Energy is Σ |x|·√(2/λ), so it follows λ
			f.Energy *= math.Sqrt(f.Lambda / lambda)
		}
		f.Lambda = lambda
	}
	f.Weight = 1
	if c.Spec.Switching != model.AlwaysOn {
		f.Weight = min(max(c.Spec.Weight(min(max(on, 0.5), rows), rows, rng).Rand(), leastWeight), 1-leastWeight)
	}
}

// drawScale draws how feature k's size is split between g_k and x_k, which the rows leave open.
func (c *Chain) drawScale(k int, rng *rand.Rand) float64 {
	norm := 0.0
	for d, g := range c.G.Row(k) {
		norm += float64(g*g) / c.Channels[d].Spread
	}
	return math.Sqrt(c.Spec.Priors.SquaredScale(c.D(), norm, c.Features[k].Lambda, rng).Rand())
}

func (c *Chain) drawConcentration(rng *rand.Rand) {
	if c.Spec.Switching == model.IBP {
		c.Alpha = c.Spec.Priors.Concentration(c.K(), c.Rows+float64(c.Batch.Rows), rng).Rand()
	}
}

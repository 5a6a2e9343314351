package gibbs

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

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
			channel.Floor = math.Max(noiseFloor*channel.Spread, channel.Grain)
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

package gibbs

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// wildDeviations is how many noise deviations away a reading must be to be called wild.
const wildDeviations = 5

// view holds the current draw in the forms that the local step needs.
type view struct {
	fresh bool

	noiseSD, whitener, wildLimit []float32 // by channel; whitener is 0 until a channel is ready
	slabSD, rootLambda, offOdds  []float32 // by feature

	negated  kernel.Matrix // −G
	level    []float32     // μ
	whitened kernel.Matrix // Ψ^−½Gᵀ, channels × features
	weights  kernel.Matrix // Ψ⁻¹Gᵀ
	coupling kernel.Matrix // A = GΨ⁻¹Gᵀ
	shared   kernel.Matrix // A for all lanes
	flat     []float32     // A without padding
	loadings kernel.Matrix // G/√λ
	scratch  kernel.Matrix
}

// Start says where each row's sweeps begin, which does not change what they converge to.
type Start struct {
	Sweeps int
	Sparse bool // products with X go faster by skipping its zeros
	// Pursuit starts from nothing and lets the strongest features in first. It suits
	// rare features that span one another. Otherwise a row starts from its best
	// linear estimate b·Inverse, less the parts that are within Gate.
	Pursuit     bool
	Inverse     kernel.Matrix // (A + diag(Ridge))⁻¹
	Ridge, Gate []float32
	Leverage    []float32 // the share of each channel's own departure that the features take up
}

func sized(s []float32, n int) []float32 { return slices.Grow(s[:0], n)[:n] }

func (c *Chain) current() *view {
	if c.view == nil {
		c.view = &view{}
	}
	if v := c.view; !v.fresh {
		v.noiseSD, v.whitener, v.wildLimit = sized(v.noiseSD, c.G.Stride), sized(v.whitener, c.G.Stride), sized(v.wildLimit, c.G.Stride)
		v.slabSD, v.rootLambda, v.offOdds = sized(v.slabSD, c.K()), sized(v.rootLambda, kernel.Pad(c.K())), sized(v.offOdds, c.K())
		clear(v.rootLambda)
		for d := range v.noiseSD {
			v.setChannel(c, d)
		}
		for k := range c.Features {
			v.setFeature(c, k)
		}
		v.setLoadings(c)
		v.fresh = true
		if c.Start.Sweeps == 0 {
			c.Start = v.start(c)
		}
	}
	return c.view
}

func (v *view) setChannel(c *Chain, d int) {
	v.noiseSD[d], v.whitener[d], v.wildLimit[d] = 1, 0, math.MaxFloat32
	if d < c.D() && c.Channels[d].Ready {
		sd := float32(math.Sqrt(c.Channels[d].Psi))
		v.noiseSD[d], v.whitener[d], v.wildLimit[d] = sd, 1/sd, wildDeviations*sd
		if c.Channels[d].Echo {
			v.whitener[d] = 0
		}
	}
}

func (v *view) setFeature(c *Chain, k int) {
	f := c.Features[k]
	v.slabSD[k], v.rootLambda[k], v.offOdds[k] = float32(c.Typical(k)), float32(math.Sqrt(f.Lambda)), float32((1-f.Weight)/f.Weight)
	if c.Spec.Switching == model.AlwaysOn {
		v.offOdds[k] = 0
	}
	v.loadings.Rows = 0
}

func (v *view) setLoadings(c *Chain) {
	k, d, g := c.K(), c.D(), c.Draw()
	v.level = g.Padded(k)
	v.scratch.Reshape(k, d)
	v.negated.Reshape(k, d)
	v.whitened.Reshape(d, k)
	v.weights.Reshape(d, k)
	v.coupling.Reshape(k, k)
	kernel.Subtract(v.negated, kernel.Repeat(zeros), g)
	kernel.Multiply(v.scratch, g, kernel.Repeat(v.whitener))
	kernel.Transpose(v.whitened, v.scratch)
	kernel.Mul(v.coupling, v.scratch, v.whitened)
	kernel.Multiply(v.scratch, v.scratch, kernel.Repeat(v.whitener))
	kernel.Transpose(v.weights, v.scratch)
	v.flat = sized(v.flat, k*k+kernel.Lanes)
	for i := range k {
		copy(v.flat[i*k:], v.coupling.Row(i))
	}
	v.shared.Reshape(k*k, kernel.Lanes)
	kernel.Broadcast(v.shared, v.flat)
	v.loadings.Rows = 0
}

// zeros is as wide as the widest feed.
var zeros = make([]float32, model.MaxChannels)

func (v *view) start(c *Chain) Start {
	k := c.K()
	s := Start{Sweeps: 2, Ridge: make([]float32, k), Gate: make([]float32, k), Leverage: make([]float32, c.D())}
	if k == 0 {
		return s
	}
	active := 0.0
	for i, f := range c.Features {
		s.Ridge[i] = float32(f.Lambda / math.Max(f.Weight, 0.01))
		active += f.Weight
	}
	s.Inverse = invert(v.shared, s.Ridge)
	// Inflation is how much worse a feature is known for not knowing the others.
	inflation, switching := float32(1), float32(1)
	for i, f := range c.Features {
		variance := s.Inverse.Row(i)[i]
		s.Gate[i] = kernel.Sqrt(2 * variance * kernel.Log(1+v.offOdds[i]))
		if inflation = max(inflation, variance*v.coupling.Row(i)[i]); f.Weight > 0.01 && f.Weight < 0.5 {
			switching = max(switching, variance*v.coupling.Row(i)[i])
		}
	}
	s.Sparse = c.D() >= 192 && active < float64(k)/3
	mostlyOn := slices.ContainsFunc(c.Features, func(f Feature) bool { return f.Weight > 0.7 })
	s.Pursuit = inflation > 8 && !mostlyOn && active < float64(min(k, c.D()))/3
	// The linear estimate is nearly right but for features that overlap and are often off.
	if inflation > 2 || c.Spec.Slab == model.Laplace {
		s.Sweeps = 3
	}
	if !s.Pursuit {
		s.Sweeps = max(s.Sweeps, int(min(4*switching-5, 10)))
	}

	projected := kernel.NewMatrix(c.D(), k)
	kernel.Mul(projected, v.whitened, s.Inverse)
	for d := range s.Leverage {
		s.Leverage[d] = min(0.95, kernel.Dot(projected.Row(d), v.whitened.Row(d)))
	}
	return s
}

// invert returns (a + diag(ridge))⁻¹ for a shared a, by solving for one column in each lane.
func invert(a kernel.Matrix, ridge []float32) kernel.Matrix {
	size := len(ridge)
	room := borrowSystems(size)
	defer systems.Put(room)
	inverse, ridges, l := kernel.NewMatrix(size, size), kernel.NewMatrix(size, kernel.Lanes), room[0]
	kernel.Broadcast(ridges, ridge)
	kernel.Factor(l, a, ridges)
	for i := range size {
		inverse.Row(i)[i] = 1
	}
	for from := 0; from < size; from += kernel.Lanes {
		columns := inverse.Columns(from, from+kernel.Lanes)
		kernel.SolveLower(columns, l)
		kernel.SolveUpper(columns, l)
	}
	return inverse
}

// Draw returns the current draw of G, with the channel means as its last row.
func (c *Chain) Draw() kernel.Matrix {
	if c.Follow != nil {
		return c.Follow.G
	}
	return c.G
}

// NoiseSD returns each channel's √ψ, padded with ones. It is 1 until a channel is ready.
func (c *Chain) NoiseSD() []float32 { return c.current().noiseSD }

// Leverage returns the share of each channel's own departure that the features take up.
func (c *Chain) Leverage() []float32 {
	c.current()
	return c.Start.Leverage
}

// Loadings returns the current draw of each feature's effect, for a typical activation.
func (c *Chain) Loadings() kernel.Matrix {
	v := c.current()
	if v.loadings.Rows == 0 {
		v.loadings.Reshape(c.K(), c.D())
		kernel.Broadcast(v.loadings, v.slabSD)
		kernel.Multiply(v.loadings, v.loadings, c.Draw())
	}
	return v.loadings
}

// Pursues says whether the features span one another, so that rows are solved by pursuit.
func (c *Chain) Pursues() bool {
	c.current()
	return c.Start.Pursuit
}

// Estimate returns the best linear estimate of x for each whitened row.
func (c *Chain) Estimate(whitened kernel.Matrix) kernel.Matrix {
	v := c.current()
	projector, x := kernel.NewMatrix(c.D(), c.K()), kernel.NewMatrix(whitened.Rows, c.K())
	kernel.Mul(projector, v.whitened, c.Start.Inverse)
	kernel.Mul(x, whitened, projector)
	return x
}

// Absorbed returns the share of a whitened unit direction that the features can take up.
func (c *Chain) Absorbed(direction []float32) float32 {
	field, x := kernel.NewMatrix(1, c.K()), kernel.NewMatrix(1, c.K())
	kernel.Mul(field, kernel.Repeat(direction), c.current().whitened)
	kernel.Mul(x, field, c.Start.Inverse)
	return kernel.Dot(x.Row(0), field.Row(0))
}

// Settle works out what is otherwise left until it is needed, so that equal chains have equal fields.
func (c *Chain) Settle() { c.current() }

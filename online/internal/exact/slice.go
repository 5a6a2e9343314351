package exact

import "math"

// slice makes one step of Neal's slice sampler from 0, shrinking a window of the given
// width. The step is reversible if the width is the same from every point of the line.
func (s *Sampler) slice(logDensity func(float64) float64, width float64) float64 {
	level := logDensity(0) - s.rng.ExpFloat64()
	low := -width * s.rng.Float64()
	high := low + width
	// After this many cuts the window is lost in rounding, and the step stays where it is.
	for range 100 {
		point := low + (high-low)*s.rng.Float64()
		switch {
		case logDensity(point) > level:
			return point
		case point < 0:
			low = point
		default:
			high = point
		}
	}
	return 0
}

// logProduct accumulates the log of a product of factors in [1e-100, 1e100],
// taking one logarithm for many factors.
type logProduct struct{ log, product float64 }

func newLogProduct() logProduct { return logProduct{product: 1} }

func (p *logProduct) times(factor float64) {
	if p.product *= factor; p.product > 1e200 || p.product < 1e-200 {
		p.log, p.product = p.value(), 1
	}
}

func (p *logProduct) value() float64 { return p.log + math.Log(p.product) }

// negligible is the difference of logs past which the smaller term of a sum is lost in rounding.
const negligible = 37

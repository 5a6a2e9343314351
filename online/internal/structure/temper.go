package structure

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// temper refits a rival under added noise that fades away. Where the noise is very low, a loading
// that holds a trace of another keeps that one on to cancel it, and Gibbs steps never let go.
// Under more noise the trace is too small to switch anything on, and drops out of the loading.
func (r *review) temper() {
	// A strength is a loading's squared length in units of the noise; quiet is one for each channel.
	const quiet, hottest, cooling, steps = 60, 60, 4, 2
	c, strength := r.chain, 0.0
	loadings := c.Whitened()
	for _, k := range r.free() {
		strength = max(strength, float64(kernel.Dot(loadings.Row(k), loadings.Row(k))))
	}
	if strength < quiet*float64(max(c.D(), 16)) || c.Pursues() || !r.sparse() {
		return
	}
	rival, channels := c.Grown(0), slices.Clone(c.Channels)
	for heat := strength / hottest; heat > 1; heat /= cooling {
		for range steps {
			for d, channel := range channels {
				rival.Channels[d].Psi = heat * channel.Psi
			}
			r.refit(rival, 1)
		}
	}
	copy(rival.Channels, channels)
	// Chance alone moves a score by about the root of the number of activations drawn.
	r.adoptIfBetter(rival, 2, 3*math.Sqrt(float64(r.values.Rows*c.K())))
}

package structure

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// identifiable is the most factors that so many channels' covariance can settle
// (Ledermann's bound), though two channels may have one.
func identifiable(channels int) int {
	d := float64(channels)
	return min(channels-1, max(1, int((2*d+1-math.Sqrt(8*d+1))/2)))
}

// addShared adds a feature for each direction in which the residuals are more
// correlated than noise would be. At a Gibbs draw of a right model they are white.
func (r *review) addShared(growing bool) bool {
	c := r.chain
	fixed := c.Spec.Switching == model.AlwaysOn
	room := min(c.Spec.Sources-c.K(), identifiable(c.D())-len(r.free()), c.D()-1-c.K())
	if fixed {
		room = c.Spec.Sources - c.K()
	}
	if room <= 0 {
		return false
	}
	rows, sd := r.correlated()
	candidates := kernel.Lanes
	if growing && c.D() > 128 {
		candidates *= 2
	}
	directions, energies := principal(rows, candidates, r.rng)
	count, scores := min(room, len(energies)), times(rows, directions.Transposed())
	if !fixed {
		count = min(count, r.significant(rows, directions, scores, energies))
	}
	var loadings [][]float32
	peaks := peakedness(scores)
	for i := range count {
		loading := directions.Row(i)
		// Noise levels that have not yet settled raise the energy among the present loadings.
		if !fixed && c.Absorbed(loading) > 0.7 {
			continue
		}
		effect := 0.0
		for d := range loading {
			loading[d] *= sd[d] * float32(math.Sqrt(math.Max(energies[i]-1, 0.1)))
			effect += float64(loading[d]*loading[d]) / c.Channels[d].Spread
		}
		if fixed || effect*peaks[i] >= r.leastEffect() {
			loadings = append(loadings, loading)
		}
	}
	if len(loadings) == 0 {
		return false
	}
	grown := c.Grown(len(loadings))
	for i, loading := range loadings {
		grown.Place(c.K()+i, loading)
		grown.Features[c.K()+i].Weight = 0.95
		for d, g := range loading {
			if channel := &grown.Channels[d]; c.Spec.Noise == model.Diagonal {
				channel.Psi = math.Max(channel.Psi-float64(g*g), 0.1*c.Channels[d].Psi)
			}
		}
	}
	r.chain, r.changed = grown, true
	return true
}

// correlated returns the residuals clipped and scaled to a mean square of one, and each channel's scale.
func (r *review) correlated() (rows kernel.Matrix, sd []float32) {
	c := r.chain
	rows, sd = r.whitened(c, c.NoiseSD(), 5), make([]float32, kernel.Pad(c.D()))
	gains := meanSquares(rows)
	for d, square := range gains[:c.D()] {
		// Where the floor holds the noise up, there is nothing to magnify.
		root := kernel.Sqrt(max(square, 0.1))
		gains[d], sd[d] = 1/root, root*c.NoiseSD()[d]
	}
	kernel.Multiply(rows, rows, kernel.Repeat(gains))
	return rows, sd
}

// significant counts the leading directions whose energy noise cannot explain. The
// slowness of the noise is measured on what they leave, so it overwrites rows.
func (r *review) significant(rows, directions, scores kernel.Matrix, energies []float64) int {
	const margin = 1.6
	n, count, slow := float64(rows.Rows), 0, slowness(r.chain, rows)
	// What slow noise throws up by chance is slow itself.
	own := correlationTimes(scores, make([]float32, scores.Cols))
	for i, energy := range energies {
		if energy < 1+margin*(noiseEdge(rows.Cols, n)-1) {
			break
		}
		if along(directions.Row(i), slow) > 1.2 {
			deflate(rows, directions.Slice(i, i+1))
			slow = slowness(r.chain, rows)
		}
		if energy > 1+margin*(noiseEdge(rows.Cols, n/math.Min(along(directions.Row(i), slow), 1.5*float64(own[i])))-1) {
			count = i + 1
		}
	}
	return count
}

// peakedness estimates, up to 3, how much more energy each column has while it is on than
// overall. A Gaussian that is on in a share p of the rows has a kurtosis of 3/p.
func peakedness(m kernel.Matrix) []float64 {
	squares := m.Clone()
	kernel.Multiply(squares, m, m)
	second, peaks := meanSquares(m), make([]float64, m.Cols)
	for j, fourth := range meanSquares(squares)[:m.Cols] {
		peaks[j] = min(max(float64(fourth/(3*second[j]*second[j]+1e-20)), 1), 3)
	}
	return peaks
}

// deflate takes a unit direction out of the rows.
func deflate(rows, direction kernel.Matrix) {
	negated := kernel.NewMatrix(1, direction.Cols)
	kernel.Subtract(negated, negated, direction)
	kernel.MulAdd(rows, times(rows, direction.Transposed()), negated)
}

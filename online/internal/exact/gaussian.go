package exact

import (
	"math"
	"math/rand/v2"
)

// gaussian is the law N(P⁻¹b, P⁻¹), given by its precision P and its shift b.
// The sampler draws from one for every row, and they are mostly too small for
// LAPACK's set-up to pay.
type gaussian struct {
	precision []float64 // row-major; only the lower triangle is read
	shift     []float64
}

func newGaussian(capacity int) gaussian {
	return gaussian{make([]float64, capacity*capacity), make([]float64, capacity)}
}

func (g *gaussian) resize(size int) { g.precision, g.shift = g.precision[:size*size], g.shift[:size] }

// draw returns L⁻ᵀ(L⁻¹b + e) with P = LLᵀ and e standard normal, in size³/6
// multiplications. It overwrites g, and the result is valid until g is next used.
func (g gaussian) draw(rng *rand.Rand) []float64 {
	x, size := g.shift, len(g.shift)
	for i := range size {
		row := g.precision[i*size:][:i+1]
		for j := range row {
			above, sum := g.precision[j*size:][:j+1], row[j]
			for k, value := range above[:j] {
				sum -= row[k] * value
			}
			if j < i {
				row[j] = sum / above[j]
				x[i] -= row[j] * x[j]
			} else {
				row[i] = math.Sqrt(sum)
			}
		}
		x[i] /= row[i]
	}
	for i := range x {
		x[i] += rng.NormFloat64()
	}
	for i := size - 1; i >= 0; i-- {
		row := g.precision[i*size:][:i+1]
		x[i] /= row[i]
		for j, value := range row[:i] {
			x[j] -= value * x[i]
		}
	}
	return x
}

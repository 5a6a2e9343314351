package structure

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// correlation returns each column's correlation with itself so many rows earlier, or 0 if that is negative.
func correlation(m kernel.Matrix, squares []float32, lag int) []float32 {
	lagged := make([]float32, kernel.Pad(m.Cols))
	kernel.AddProducts(kernel.Repeat(lagged), m.Slice(lag, m.Rows), m.Slice(0, m.Rows-lag))
	for j, square := range squares {
		lagged[j] = max(0, lagged[j]/(square*float32(m.Rows)+1e-20))
	}
	return lagged[:m.Cols]
}

// persistence returns each column's correlation with its previous row, or 0 if that is negative.
func persistence(m kernel.Matrix) []float32 { return correlation(m, meanSquares(m), 1) }

// redundancy is how many rows are worth one independent row, for the covariance of two
// series with these correlations from row to row.
func redundancy(a, b float64) float64 { return (1 + a*b) / (1 - math.Min(a*b, 0.995)) }

// slowness returns, for each channel of whitened residuals, how many rows are worth one
// independent row in its covariance with a like channel: 1 + 2Σρ². It looks at several
// lags, since a slow drift can hide under quick noise.
func slowness(c *gibbs.Chain, residuals kernel.Matrix) []float32 {
	if c.Spec.Plain {
		return slices.Repeat([]float32{1}, residuals.Cols)
	}
	return correlationTimes(residuals, c.Leverage())
}

func correlationTimes(residuals kernel.Matrix, leverage []float32) []float32 {
	out, squares := slices.Repeat([]float32{1}, residuals.Cols), meanSquares(residuals)
	chance := 1 / float32(residuals.Rows)
	for lag := 1; lag <= 16; lag *= 2 {
		var total float32
		for d, rho := range correlation(residuals, squares, lag) {
			total += rho
			// Drawing x leaves fresh noise in the share of each residual that the features take up.
			rho = min(1, kernel.Sqrt(max(0, rho*rho-2*chance))/(1-leverage[d]))
			out[d] += 2 * float32(lag) * rho * rho
		}
		if total < 1.5*kernel.Sqrt(chance)*float32(residuals.Cols) {
			break
		}
	}
	return out
}

// along averages the channels' values, weighted by a direction's squares.
func along(direction, values []float32) float64 {
	var sum, total float32
	for d, v := range direction {
		sum, total = sum+v*v*values[d], total+v*v
	}
	return float64((sum + 1e-20) / (total + 1e-20))
}

func mean(values []float32) float64 { return along(slices.Repeat([]float32{1}, len(values)), values) }

// Slow says whether consecutive rows resemble one another, as those of most real sensors do.
func Slow(consecutive kernel.Matrix) bool {
	var steps, spread float64
	for d := range consecutive.Cols {
		var n, sum, squares, moves float64
		for row := 1; row < consecutive.Rows; row++ {
			y, before := float64(consecutive.Data[row*consecutive.Stride+d]), float64(consecutive.Data[(row-1)*consecutive.Stride+d])
			if move := y - before; !math.IsNaN(move) {
				n, sum, squares, moves = n+1, sum+y, squares+y*y, moves+move*move
			}
		}
		if variance := squares - sum*sum/n; variance > 1e-9*squares {
			steps, spread = steps+moves/variance, spread+2
		}
	}
	return steps < 0.7*spread
}

// Memory returns, for each channel, how many consecutive rows tell as much about its
// loadings as one independent row would.
func Memory(c *gibbs.Chain, consecutive kernel.Matrix, rng *rand.Rand) []float32 {
	s := borrow(consecutive, rng)
	defer samples.Put(s)
	c = c.Grown(0)
	s.pass(c)
	sources := 0.0
	for _, rho := range persistence(s.x)[:c.K()] {
		sources += float64(rho) / float64(c.K())
	}
	memory := persistence(s.whitened(c, c.NoiseSD(), 4))
	for d, rho := range memory {
		memory[d] = float32(redundancy(float64(rho), sources))
	}
	return memory
}

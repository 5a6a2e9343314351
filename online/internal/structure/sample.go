// Package structure adds, drops and re-bases features, which Gibbs steps alone cannot do.
//
// Its moves are adaptation, not Markov moves: each is proposed from a bounded sample of
// past rows, and kept if it passes a test that weighs those rows by their effective number.
package structure

import (
	"math"
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// sample is a table of rows, and what the latest pass of the local step made of them.
type sample struct {
	values   kernel.Matrix // NaN is a gap
	doubting bool          // rows far beyond anything known are scaled back in x and the residuals
	rng      *rand.Rand

	x         kernel.Matrix // the draw of x̃
	residuals kernel.Matrix // 0 at gaps, and as read at wild readings

	gaps, chunkGaps []kernel.Cell
	finder          kernel.Finder
	local           gibbs.Local
	work            kernel.Matrix
}

var samples = sync.Pool{New: func() any { return new(sample) }}

// borrow returns a sample of the rows, to be put back in samples.
func borrow(values kernel.Matrix, rng *rand.Rand) *sample {
	s := samples.Get().(*sample)
	s.values, s.rng, s.doubting = values, rng, false
	s.gaps = s.finder.Beyond(values, uniformRow(values.Cols, math.MaxFloat32))
	return s
}

func uniformRow(cols int, value float32) kernel.Matrix {
	row := make([]float32, kernel.Pad(cols))
	kernel.Fill(row, value)
	return kernel.Repeat(row)
}

// pass runs the local step on every row, and adds the rows to the chain's batch.
func (s *sample) pass(c *gibbs.Chain) {
	n, key := s.values.Rows, s.rng.Uint64()
	s.x.Reshape(n, c.K()+1)
	s.residuals.Reshape(n, c.D())
	chunk := gibbs.ChunkRows(c.D())
	for from := 0; from < n; from += chunk {
		to := min(n, from+chunk)
		s.chunkGaps = gibbs.AppendShifted(s.chunkGaps[:0], gibbs.CellsOf(s.gaps, from, to), -from)
		s.local.Sample(c, s.values.Slice(from, to), s.chunkGaps, key+uint64(from))
		c.Add(&s.local)
		s.local.Unmask(c, s.values.Slice(from, to))
		if s.doubting && len(s.local.Trust) > 0 {
			kernel.ScaleRows(s.local.X, s.local.Trust)
			kernel.ScaleRows(s.local.Residuals, s.local.Trust)
		}
		copy(s.x.Slice(from, to).Data, s.local.X.Data)
		copy(s.residuals.Slice(from, to).Data, s.local.Residuals.Data)
	}
}

// refit runs Gibbs steps on the sample alone.
func (s *sample) refit(c *gibbs.Chain, steps int) {
	for range steps {
		c.Forget()
		s.pass(c)
		c.Redraw(math.Inf(1), s.rng)
	}
}

// whitened returns the residuals in units of sd, kept within ±limit. Channels that say nothing about x are zero.
func (s *sample) whitened(c *gibbs.Chain, sd []float32, limit float32) kernel.Matrix {
	gains := make([]float32, kernel.Pad(c.D()))
	for d, channel := range c.Channels {
		if channel.Ready && !channel.Echo && sd[d] > 0 {
			gains[d] = 1 / sd[d]
		}
	}
	s.work.Reshape(s.residuals.Rows, c.D())
	kernel.Multiply(s.work, s.residuals, kernel.Repeat(gains))
	kernel.Clip(s.work, uniformRow(c.D(), limit))
	return s.work
}

// meanSquares returns each column's mean square, padded.
func meanSquares(m kernel.Matrix) []float32 {
	sums := make([]float32, kernel.Pad(m.Cols))
	kernel.AddProducts(kernel.Repeat(sums), m, m)
	for j := range sums {
		sums[j] /= float32(m.Rows)
	}
	return sums
}

// rowEnergies returns each row's sum of squares.
func rowEnergies(m kernel.Matrix) []float32 {
	energies := make([]float32, m.Rows)
	for row := range energies {
		energies[row] = blas32.Dot(vector(m.Row(row)), vector(m.Row(row)))
	}
	return energies
}

func dot(a, b []float32) float64 { return float64(blas32.Dot(vector(a), vector(b))) }

// Cosine returns the cosine between two loadings, or 0 if one is zero.
func Cosine(a, b []float32) float64 {
	return dot(a, b) / (math.Sqrt(dot(a, a)*dot(b, b)) + 1e-30)
}

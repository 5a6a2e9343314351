package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// minSourceRows is the fewest rows that show a pattern to recur.
const minSourceRows = 3

// IsSource reports whether a feature is more than the prior and the noise supply by chance.
// It must be on in three rows, and its squared effect, in units of the noise and without the
// channel that it moves most, must exceed (D + √(m·D))·log N. That is log N times what a
// direction fitted to noise alone would gain. It describes draws, and no step depends on it.
func (s *Sampler) IsSource(f *Feature) bool {
	if !s.switches() {
		return true
	}
	var squares float64
	for n, x := range f.X {
		squares += x * x / s.RowNoise[n]
	}
	effects := s.weighted(f.G)
	floats.Mul(effects, f.G)
	for d, missing := range s.table.missingRows {
		effects[d] *= 1 - float64(len(missing))/float64(s.table.Rows)
	}
	channels := float64(s.table.Channels)
	chance := (channels + math.Sqrt(float64(f.On)*channels)) * math.Log(float64(s.table.Rows))
	return f.On >= minSourceRows && squares*(floats.Sum(effects)-floats.Max(effects)) > chance
}

// MeanNoise returns each channel's noise variance, averaged over the rows that have a reading.
func (s *Sampler) MeanNoise() []float64 {
	var sum, rows float64
	for n, missing := range s.table.missingInRow {
		if len(missing) < s.table.Channels {
			sum, rows = sum+s.RowNoise[n], rows+1
		}
	}
	return floats.ScaleTo(make([]float64, s.table.Channels), sum/rows, s.ChannelNoise)
}

// ResidualCorrelation is the correlation between the residuals of neighbouring
// rows, in units of the noise. The model takes it to be 0.
func (s *Sampler) ResidualCorrelation() float64 {
	var products, squares float64
	for n := 1; n < s.table.Rows; n++ {
		weighted := s.weighted(s.residual(n))
		s.table.clearMissing(n-1, weighted)
		products += floats.Dot(weighted, s.residual(n-1)) / math.Sqrt(s.RowNoise[n]*s.RowNoise[n-1])
		squares += floats.Dot(weighted, s.residual(n)) / s.RowNoise[n]
	}
	if squares == 0 {
		return 0
	}
	return products / squares
}

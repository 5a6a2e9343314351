package exact

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/online/internal/model"
)

// maxBirthTrials is enough for the few features that are on in one row to turn over in every sweep.
const maxBirthTrials = 32

// birthsAndDeaths adds and removes features that are on in one row, by Metropolis–Hastings.
// A birth picks a row, takes λ and x from their priors and g from its conditional. With S such
// features before it, it is accepted with probability
//
//	min(1, rate/(S + 1) · Π_d N(r_d; 0, ψ_d + x²)/N(r_d; 0, ψ_d))
//
// and a death, which picks one of them, with the inverse ratio.
func (s *Sampler) birthsAndDeaths() {
	if !s.switches() {
		return
	}
	for range min(maxBirthTrials, s.table.Rows) {
		var lone []int
		for k, f := range s.Features {
			if f.On == 1 {
				lone = append(lone, k)
			}
		}
		if s.rng.IntN(2) == 0 {
			s.tryBirth(len(lone))
		} else if len(lone) > 0 {
			s.tryDeath(lone[s.rng.IntN(len(lone))], len(lone))
		}
	}
	// Steps that visit the features in turn are exact only if the order says nothing of their age.
	s.shuffle(s.Features)
}

func (s *Sampler) tryBirth(lone int) {
	if len(s.Features) >= s.spec.Sources {
		return
	}
	n, lambda := s.rng.IntN(s.table.Rows), positive(s.spec.Priors.SourcePrecision(0, 0, s.rng))
	x := s.rng.NormFloat64() / math.Sqrt(lambda)
	if s.spec.Slab == model.Laplace {
		x *= math.Sqrt(s.rng.ExpFloat64())
	}
	if !s.accept(s.logBirthRatio(len(s.Features), lone, n, x, s.residual(n))) {
		return
	}
	f := &Feature{G: make([]float64, s.table.Channels), X: make([]float64, s.table.Rows), Lambda: lambda}
	f.set(n, x)
	for d, precision := range s.noisePrecisions(n) {
		posterior := 1 + x*x*precision
		f.G[d] = x*s.residual(n)[d]*precision/posterior + s.rng.NormFloat64()/math.Sqrt(posterior)
	}
	s.explain(n, x, f.G)
	s.Features = append(s.Features, f)
}

func (s *Sampler) tryDeath(k, lone int) {
	f := s.Features[k]
	n := slices.IndexFunc(f.X, func(x float64) bool { return x != 0 })
	without := floats.AddScaledTo(make([]float64, len(f.G)), s.residual(n), f.X[n], f.G)
	if s.accept(-s.logBirthRatio(len(s.Features)-1, lone-1, n, f.X[n], without)) {
		s.explain(n, -f.X[n], f.G)
		s.Features = slices.Delete(s.Features, k, k+1)
	}
}

// logBirthRatio is the log acceptance ratio of a birth, with value x in row n, into a
// state with the given numbers of features and of lone features.
func (s *Sampler) logBirthRatio(features, lone, n int, x float64, residual []float64) float64 {
	ratio := math.Log(s.loneRate(features) / float64(lone+1))
	for d, precision := range s.noisePrecisions(n) {
		gain := x * x * precision
		ratio += (residual[d]*residual[d]*precision*gain/(1+gain) - math.Log1p(gain)) / 2
	}
	return ratio
}

// loneRate is the prior's rate for one more feature that is on in exactly one row:
// α for the IBP, and (K − features)·N·a′/(N − 1 + b′) for the beta process.
func (s *Sampler) loneRate(features int) float64 {
	if s.spec.Switching == model.IBP {
		return s.Alpha
	}
	rows := float64(s.table.Rows)
	weight := s.spec.Weight(0, rows-1, nil)
	return float64(s.spec.Sources-features) * rows * weight.Alpha / weight.Beta
}

// noisePrecisions returns 1/ψ_nd for each channel, and 0 where the reading is missing.
func (s *Sampler) noisePrecisions(n int) []float64 {
	precisions := make([]float64, s.table.Channels)
	for d, variance := range s.ChannelNoise {
		precisions[d] = 1 / (variance * s.RowNoise[n])
	}
	s.table.clearMissing(n, precisions)
	return precisions
}

func (s *Sampler) accept(logRatio float64) bool { return -s.rng.ExpFloat64() < logRatio }

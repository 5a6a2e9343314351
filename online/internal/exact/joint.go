package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/model"
)

// LogJoint is the log density of the readings and the state, with p and v
// integrated out and the features taken as an unordered set.
func (s *Sampler) LogJoint() float64 {
	priors, sum := s.spec.Priors, s.LogLikelihood()
	for _, f := range s.regressors() {
		sum += model.LogGaussians(float64(len(f.G)), floats.Dot(f.G, f.G), 1)
	}
	counts := make([]float64, len(s.Features))
	for k, f := range s.Features {
		counts[k] = float64(f.On)
		sum += s.spec.LogActivations(counts[k], floats.Dot(f.X, f.X), floats.Norm(f.X, 1), f.Lambda)
	}
	sum += s.spec.LogSwitching(counts, float64(s.table.Rows), s.Alpha)
	for _, group := range s.noiseGroups() {
		sum += distuv.InverseGamma{Alpha: priors.A, Beta: priors.B}.LogProb(group.variances[0])
	}
	return sum
}

// LogLikelihood is the log density of the readings given the state.
func (s *Sampler) LogLikelihood() float64 {
	var sum float64
	for n, missing := range s.table.missingInRow {
		var squares float64
		for d, r := range s.residual(n) {
			squares += r * r / s.ChannelNoise[d]
		}
		sum += squares/s.RowNoise[n] + float64(s.table.Channels-len(missing))*math.Log(2*math.Pi*s.RowNoise[n])
	}
	for d, missing := range s.table.missingRows {
		sum += float64(s.table.Rows-len(missing)) * math.Log(s.ChannelNoise[d])
	}
	return -sum / 2
}

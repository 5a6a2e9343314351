package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/model"
)

// LogJoint is the log density of the readings and the state, with p and v
// integrated out and the features taken as an unordered set.
func (s *Sampler) LogJoint() float64 {
	priors := s.spec.Priors
	sum := s.LogLikelihood() + s.logSwitching()
	for _, f := range s.regressors() {
		sum -= (floats.Dot(f.G, f.G) + float64(len(f.G))*math.Log(2*math.Pi)) / 2
	}
	for _, f := range s.Features {
		sum += priors.SourcePrecision(0, 0, nil).LogProb(f.Lambda)
		if on := float64(f.On); s.spec.Slab == model.Laplace {
			sum += on*math.Log(f.Lambda/2)/2 - math.Sqrt(2*f.Lambda)*floats.Norm(f.X, 1)
		} else {
			sum += (on*math.Log(f.Lambda/(2*math.Pi)) - f.Lambda*floats.Dot(f.X, f.X)) / 2
		}
	}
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

// logSwitching is the log prior of Z, and of α if there is one:
//
//	IBP:          α^K₊ · exp(−α·H_N) · Π B(m_k, N − m_k + 1)
//	beta process: K!/(K − K₊)! · Π B(m_k + a′, N − m_k + b′)/B(a′, b′), over all K features
func (s *Sampler) logSwitching() float64 {
	if !s.switches() {
		return 0
	}
	logBeta := func(on, rows int) float64 {
		law := s.spec.Weight(float64(on), float64(rows), nil)
		return mathext.Lbeta(law.Alpha, law.Beta)
	}
	rows, sum := s.table.Rows, 0.0
	for _, f := range s.Features {
		sum += logBeta(f.On, rows)
	}
	if s.spec.Switching == model.IBP {
		sum += s.spec.Priors.Concentration(0, 0, nil).LogProb(s.Alpha)
		return sum + float64(len(s.Features))*math.Log(s.Alpha) - s.Alpha*model.Harmonic(float64(rows))
	}
	for k := range s.Features {
		sum += math.Log(float64(s.spec.Sources - k))
	}
	return sum + float64(s.spec.Sources-len(s.Features))*logBeta(0, rows) - float64(s.spec.Sources)*logBeta(0, 0)
}

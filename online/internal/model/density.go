package model

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// LogGaussians is the log density of n values of N(0, variance) whose squares have the given sum.
func LogGaussians(n, squares, variance float64) float64 {
	return -(n*math.Log(2*math.Pi*variance) + squares/variance) / 2
}

// LogActivations is the log density of λ_k and of a source's m values, given Σ x² and Σ |x|.
// A Gaussian source needs only the first, and a Laplace one the second.
func (s Spec) LogActivations(m, squares, sizes, lambda float64) float64 {
	prior := s.Priors.SourcePrecision(0, 0, nil).LogProb(lambda)
	if s.Slab == Laplace {
		return prior + m*math.Log(lambda/2)/2 - math.Sqrt(2*lambda)*sizes
	}
	return prior + LogGaussians(m, squares, 1/lambda)
}

// LogSwitching is the log prior of Z, and of α if there is one, for an unordered set of K₊
// features that are on in counts m_k of N rows. The p_k are integrated out:
//
//	IBP:          α^K₊ · exp(−α·H_N) · Π B(m_k, N − m_k + 1)
//	beta process: K!/(K − K₊)! · Π B(m_k + a′, N − m_k + b′)/B(a′, b′), over all K features
func (s Spec) LogSwitching(counts []float64, rows, alpha float64) float64 {
	if s.Switching == AlwaysOn {
		return 0
	}
	logBeta := func(m, n float64) float64 {
		law := s.Weight(m, n, nil)
		return mathext.Lbeta(law.Alpha, law.Beta)
	}
	var sum float64
	for _, m := range counts {
		sum += logBeta(m, rows)
	}
	if s.Switching == IBP {
		return sum + s.Priors.Concentration(0, 0, nil).LogProb(alpha) + float64(len(counts))*math.Log(alpha) - alpha*Harmonic(rows)
	}
	for k := range counts {
		sum += math.Log(float64(s.Sources - k))
	}
	return sum + float64(s.Sources-len(counts))*logBeta(0, rows) - float64(s.Sources)*logBeta(0, 0)
}

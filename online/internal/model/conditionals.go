package model

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"
)

// NoisePrecision is the law of 1/ψ given n residuals whose squares sum to ss:
//
//	1/ψ | · ~ Gamma(a + n/2, b + ss/2)
func (p Priors) NoisePrecision(n, ss float64, src rand.Source) distuv.Gamma {
	return distuv.Gamma{Alpha: p.A + n/2, Beta: p.B + ss/2, Src: src}
}

// SourcePrecision is the law of λ_k given m activations with ss = Σ x²/v:
//
//	λ_k | · ~ Gamma(c + m/2, d + ss/2)
func (p Priors) SourcePrecision(m, ss float64, src rand.Source) distuv.Gamma {
	return distuv.Gamma{Alpha: p.C + m/2, Beta: p.D + ss/2, Src: src}
}

// Concentration is the law of α given k features in n rows:
//
//	α | · ~ Gamma(e + k, f + H_n)
func (p Priors) Concentration(k int, n float64, src rand.Source) distuv.Gamma {
	return distuv.Gamma{Alpha: p.E + float64(k), Beta: p.F + Harmonic(n), Src: src}
}

// SquaredScale is the law of s² in the move g_k → s·g_k, x_k → x_k/s, λ_k → s²λ_k,
// which leaves the likelihood as it is:
//
//	s² | · ~ Gamma(c + D/2, d·λ_k + |g_k|²/2)
func (p Priors) SquaredScale(channels int, squaredNorm, lambda float64, src rand.Source) distuv.Gamma {
	return distuv.Gamma{Alpha: p.C + float64(channels)/2, Beta: p.D*lambda + squaredNorm/2, Src: src}
}

// Weight is the law of a source's probability of being on, given that it was on in m of n rows:
//
//	IBP:          p_k | · ~ Beta(m, 1 + n − m)
//	beta process: p_k | · ~ Beta(a/K + m, b(K−1)/K + n − m)
func (s Spec) Weight(m, n float64, src rand.Source) distuv.Beta {
	if s.Switching == BetaProcess {
		k := float64(s.Sources)
		return distuv.Beta{Alpha: s.Priors.BetaA/k + m, Beta: s.Priors.BetaB*(k-1)/k + n - m, Src: src}
	}
	return distuv.Beta{Alpha: m, Beta: 1 + n - m, Src: src}
}

// Harmonic is H_n = 1 + 1/2 + … + 1/n, continued to the fractional n that forgetting gives.
func Harmonic(n float64) float64 {
	const eulerGamma = 0.5772156649015329
	return math.Max(0, mathext.Digamma(n+1)+eulerGamma)
}

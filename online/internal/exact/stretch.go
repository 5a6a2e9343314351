package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/online/internal/model"
)

// stretchNoise moves a channel's noise variance together with X. Sources that are always on can
// follow a quiet channel almost exactly, and then ψ_d and its residuals r_nd pin each other. So
//
//	ψ_d → s²ψ_d,  x_n → x_n + (1 − s)·r_nd·u
//
// with u·g_d = 1, which stretches the residuals by s too. The Jacobian cancels the
// change in the channel's own likelihood.
func (s *Sampler) stretchNoise() {
	if s.switches() || s.spec.Noise != model.Diagonal {
		return
	}
	covariance := s.rowCovariance()
	for d := range s.table.Channels {
		if covariance == nil {
			return
		}
		// A channel's turn comes with its leverage, and those sum to less than K. The leverage
		// depends on ψ_d, so it is a factor of the density below.
		line := s.newStretchLine(d, covariance)
		if s.rng.Float64() >= line.leverage {
			continue
		}
		logDensity := line.logDensity()
		line.apply(s.slice(func(logStretch float64) float64 {
			return logDensity(logStretch) - math.Log(line.leverage+(1-line.leverage)*math.Exp(2*logStretch))
		}, 3))
		covariance = s.rowCovariance()
	}
}

// rowCovariance returns (GΨ⁻¹Gᵀ + diag(λ))⁻¹, or nil if that is beyond the arithmetic.
func (s *Sampler) rowCovariance() *mat.SymDense {
	precision := mat.NewSymDense(len(s.Features), nil)
	for k, f := range s.Features {
		weighted := s.weighted(f.G)
		for j, other := range s.Features[:k] {
			precision.SetSym(j, k, floats.Dot(weighted, other.G))
		}
		precision.SetSym(k, k, floats.Dot(weighted, f.G)+f.Lambda)
	}
	var factor mat.Cholesky
	if !factor.Factorize(precision) || factor.InverseTo(precision) != nil {
		return nil
	}
	return precision
}

// stretchLine is the curve along which one channel's noise is stretched.
type stretchLine struct {
	*Sampler
	channel int
	// direction is u: the change in x that moves this channel by 1 at the least
	// cost in the other channels and the prior. It does not depend on ψ_d.
	direction []float64
	leverage  float64 // the share of a reading that its own fitted value takes up
}

func (s *Sampler) newStretchLine(d int, covariance *mat.SymDense) stretchLine {
	column := mat.NewVecDense(len(s.Features), nil)
	for k, f := range s.Features {
		column.SetVec(k, f.G[d])
	}
	var direction mat.VecDense
	direction.MulVec(covariance, column)
	variance := mat.Dot(&direction, column)
	direction.ScaleVec(1/variance, &direction)
	return stretchLine{s, d, direction.RawVector().Data, min(1, variance/s.ChannelNoise[d])}
}

// effect returns uG.
func (l stretchLine) effect() []float64 {
	effect := make([]float64, l.table.Channels)
	for k, f := range l.Features {
		floats.AddScaled(effect, l.direction[k], f.G)
	}
	return effect
}

// logDensity returns the log density of log s, up to a constant.
func (l stretchLine) logDensity() func(logStretch float64) float64 {
	elsewhere := l.effect()
	elsewhere[l.channel] = 0
	shifts, precisions := l.projections(elsewhere), l.overlaps(elsewhere, elsewhere)
	var shift, precision float64
	for n := range l.table.Rows {
		for k, f := range l.Features {
			pull := l.direction[k] * f.precision(n)
			shifts[n] -= pull * f.X[n]
			precisions[n] += pull * l.direction[k]
		}
		r := l.residual(n)[l.channel]
		shift, precision = shift+r*shifts[n], precision+r*r*precisions[n]
	}
	priors, psi := l.spec.Priors, l.ChannelNoise[l.channel]
	return func(logStretch float64) float64 {
		step := -math.Expm1(logStretch)
		return step*shift - step*step*precision/2 - 2*priors.A*logStretch - priors.B/psi*math.Expm1(-2*logStretch)
	}
}

func (l stretchLine) apply(logStretch float64) {
	effect := l.effect()
	for n := range l.table.Rows {
		step := -math.Expm1(logStretch) * l.residual(n)[l.channel]
		for k, f := range l.Features {
			f.X[n] += step * l.direction[k]
		}
		l.explain(n, step, effect)
	}
	l.ChannelNoise[l.channel] *= math.Exp(2 * logStretch)
}

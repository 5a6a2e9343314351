package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/model"
)

// drawSpreads draws the v_nk that make a Laplace source Gaussian.
func (s *Sampler) drawSpreads() {
	if s.spec.Slab != model.Laplace {
		return
	}
	for _, f := range s.Features {
		if f.spread == nil {
			f.spread = make([]float64, s.table.Rows)
		}
		for n, x := range f.X {
			if x == 0 {
				f.spread[n] = s.rng.ExpFloat64()
			} else {
				f.spread[n] = s.drawSpread(math.Abs(x) * math.Sqrt(f.Lambda/2))
			}
		}
	}
}

// drawSpread draws v given a = |x|·√(λ/2), by the method of Michael, Schucany and Haas:
//
//	1/v | x ~ InverseGaussian(mean 1/a, shape 2)
func (s *Sampler) drawSpread(a float64) float64 {
	normal := s.rng.NormFloat64()
	quarter := normal * normal / 4
	root := a + quarter + math.Sqrt(quarter*(2*a+quarter))
	if s.withOdds(root / a) {
		return root
	}
	return a * a / root
}

func (s *Sampler) drawWeights() {
	for _, f := range s.Features {
		f.Weight = 1
		if s.switches() {
			f.Weight = s.weightLaw(f).Rand()
		}
	}
}

func (s *Sampler) weightLaw(f *Feature) distuv.Beta {
	return s.spec.Weight(float64(f.On), float64(s.table.Rows), s.rng)
}

func (s *Sampler) drawConcentration() {
	if s.spec.Switching == model.IBP {
		s.Alpha = positive(s.concentrationLaw())
	}
}

func (s *Sampler) concentrationLaw() distuv.Gamma {
	return s.spec.Priors.Concentration(len(s.Features), float64(s.table.Rows), s.rng)
}

func (s *Sampler) drawSourcePrecisions() {
	for _, f := range s.Features {
		f.Lambda = s.sourcePrecisionLaw(f).Rand()
	}
}

func (s *Sampler) sourcePrecisionLaw(f *Feature) distuv.Gamma {
	var squares float64
	for n, x := range f.X {
		squares += x * x * f.precision(n)
	}
	return s.spec.Priors.SourcePrecision(float64(f.On), squares/f.Lambda, s.rng)
}

func (s *Sampler) drawNoise() {
	for _, group := range s.noiseGroups() {
		variance := 1 / positive(group.precision)
		for i := range group.variances {
			group.variances[i] = variance
		}
	}
}

// noiseGroup is the entries of the state that share one ψ, with the conditional of 1/ψ.
type noiseGroup struct {
	variances []float64
	precision distuv.Gamma
}

func (s *Sampler) noiseGroups() []noiseGroup {
	var groups []noiseGroup
	add := func(variances []float64, readings int, squares float64) {
		groups = append(groups, noiseGroup{variances, s.spec.Priors.NoisePrecision(float64(readings), squares, s.rng)})
	}
	if s.spec.Noise == model.PerRow {
		for n, missing := range s.table.missingInRow {
			add(s.RowNoise[n:n+1], s.table.Channels-len(missing), floats.Dot(s.residual(n), s.residual(n)))
		}
		return groups
	}
	squares, readings := make([]float64, s.table.Channels), 0
	for n := range s.table.Rows {
		for d, r := range s.residual(n) {
			squares[d] += r * r
		}
	}
	for d, missing := range s.table.missingRows {
		readings += s.table.Rows - len(missing)
		if s.spec.Noise == model.Diagonal {
			add(s.ChannelNoise[d:d+1], s.table.Rows-len(missing), squares[d])
		}
	}
	if s.spec.Noise == model.Isotropic {
		add(s.ChannelNoise, readings, floats.Sum(squares))
	}
	return groups
}

// rescale moves each feature along g → s·g, x → x/s, λ → s²λ, which the likelihood cannot see.
func (s *Sampler) rescale() {
	for _, f := range s.Features {
		f.scale(math.Sqrt(s.squaredScaleLaw(f).Rand()))
	}
}

func (s *Sampler) squaredScaleLaw(f *Feature) distuv.Gamma {
	return s.spec.Priors.SquaredScale(s.table.Channels, floats.Dot(f.G, f.G), f.Lambda, s.rng)
}

func (f *Feature) scale(by float64) {
	floats.Scale(by, f.G)
	floats.Scale(1/by, f.X)
	f.Lambda *= by * by
}

// positive draws from a law whose shape may be so small that a draw underflows to zero.
func positive(law distuv.Gamma) float64 { return math.Max(law.Rand(), 1e-100) }

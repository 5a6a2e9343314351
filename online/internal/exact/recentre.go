package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/online/internal/model"
)

// recentre moves μ → μ + c·g_k, x_k → x_k − c, which keeps the fit, for Laplace sources that are
// always on. The shear does so too, but given v, and the smallest v_nk hold it to short steps.
func (s *Sampler) recentre() {
	if s.switches() || s.spec.Slab != model.Laplace || s.spec.Plain {
		return
	}
	for _, f := range s.Features {
		s.shiftLevel(f, s.slice(s.logDensityOfShift(f), 6/math.Sqrt(f.Lambda*float64(f.On))))
	}
}

// logDensityOfShift is −|μ + c·g_k|²/2 − √(2λ)·Σ|x_nk − c|, up to a constant.
func (s *Sampler) logDensityOfShift(f *Feature) func(c float64) float64 {
	along, squared := floats.Dot(s.Mean, f.G), floats.Dot(f.G, f.G)
	return func(c float64) float64 {
		var size float64
		for _, x := range f.X {
			size += math.Abs(x - c)
		}
		return -c*along - c*c*squared/2 - math.Sqrt(2*f.Lambda)*size
	}
}

func (s *Sampler) shiftLevel(f *Feature, c float64) {
	floats.AddScaled(s.Mean, c, f.G)
	floats.AddConst(-c, f.X)
}

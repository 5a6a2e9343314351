package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// shear adds multiples of one feature's loading to the others', g_j → g_j + c_j·g_k, and to the
// mean, with x_k and z_k integrated out and then redrawn. So x_k takes up what the others
// gain, and a source that was born as a mixture can come apart. The rows in which k is off
// already let Gibbs steps move g_j, so k's turn comes more often the more it is on.
func (s *Sampler) shear() {
	for _, f := range s.Features {
		if s.rng.Float64() < f.Weight+0.05 {
			s.shearAlong(f)
		}
	}
}

func (s *Sampler) shearAlong(f *Feature) {
	line, others := s.newShearLine(f), s.regressors()
	// In a random order the steps are reversible as a whole, so the whole can be refused below.
	s.shuffle(others)
	amounts, shifts := make([]float64, len(others)), make([]float64, s.table.Rows)
	for j, other := range others {
		if other == f {
			continue
		}
		amounts[j] = s.slice(line.logDensity(other))
		for n, x := range other.X {
			shifts[n] += amounts[j] * x
			line.rows[n].projection -= amounts[j] * x * line.rows[n].overlap
		}
	}
	values, on := make([]float64, s.table.Rows), false
	for n, row := range line.rows {
		mean := row.projection * row.variance
		if !s.switches() || s.withOdds(math.Exp(row.logOdds+mean*row.projection/2)) {
			values[n], on = mean+s.rng.NormFloat64()*math.Sqrt(row.variance), true
		}
	}
	if !on {
		return // only a death removes a feature
	}
	for j, other := range others {
		floats.AddScaled(other.G, amounts[j], f.G)
	}
	for n, x := range values {
		s.explain(n, shifts[n]+x-f.X[n], f.G)
		f.set(n, x)
	}
}

// shearLine is the posterior along g_k, with x_k and z_k integrated out.
type shearLine struct {
	along *Feature
	rows  []shearRow

	touched []shearRow // the rows in which the feature that is being sheared is on
	values  []float64  // its values there
}

// shearRow is what one row says about x_nk, with r its residual without feature k.
type shearRow struct {
	overlap    float64 // a = g_kΨ⁻¹g_kᵀ
	projection float64 // t = g_kΨ⁻¹rᵀ
	variance   float64 // 1/(a + λ/v)
	logOdds    float64 // of z_nk = 1, if t were 0
}

func (s *Sampler) newShearLine(f *Feature) *shearLine {
	line := &shearLine{along: f, rows: make([]shearRow, s.table.Rows)}
	projections, priorOdds := s.projections(f.G), f.Weight/(1-f.Weight)
	var shrinkage, logOdds float64 // most rows share these, which saves a logarithm
	for n, overlap := range s.overlaps(f.G, f.G) {
		variance := 1 / (overlap + f.precision(n))
		if next := f.precision(n) * variance; next != shrinkage {
			shrinkage, logOdds = next, math.Log(priorOdds*math.Sqrt(next))
		}
		line.rows[n] = shearRow{overlap, projections[n] + overlap*f.X[n], variance, logOdds}
	}
	return line
}

// logDensity returns the log density of c in g_j → g_j + c·g_k, up to a constant, and a width
// that covers it. With δ = c·x_nj, a row adds
//
//	δt − δ²a/2 + log(1 + odds · exp((t − δa)² · variance/2))
func (l *shearLine) logDensity(other *Feature) (logDensity func(c float64) float64, width float64) {
	// First the Gaussian that it would be if k were on in every row.
	shift, precision := -floats.Dot(other.G, l.along.G), floats.Dot(l.along.G, l.along.G)
	l.touched, l.values = l.touched[:0], l.values[:0]
	for n, x := range other.X {
		if x == 0 {
			continue
		}
		row := l.rows[n]
		shrinkage := l.along.precision(n) * row.variance
		shift += x * row.projection * shrinkage
		precision += x * x * row.overlap * shrinkage
		if l.along.Weight < 1 {
			l.touched, l.values = append(l.touched, row), append(l.values, x)
		}
	}
	return func(c float64) float64 {
		sum := newLogProduct()
		for i, row := range l.touched {
			t := row.projection - c*l.values[i]*row.overlap
			switch logOdds := row.logOdds + t*t*row.variance/2; {
			case logOdds < -negligible:
				sum.log -= logOdds
			case logOdds < negligible:
				sum.times(1 + math.Exp(-logOdds))
			}
		}
		return c*shift - c*c*precision/2 + sum.value()
	}, 6 / math.Sqrt(precision)
}

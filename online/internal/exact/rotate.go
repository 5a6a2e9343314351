package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/online/internal/model"
)

// rotate turns pairs of loadings w = g/√λ in their plane. Two sources that are mostly on
// are known only loosely along that circle, which shears could follow only in small steps.
func (s *Sampler) rotate() {
	if !s.switches() {
		for k, first := range s.Features {
			for _, second := range s.Features[:k] {
				s.rotateWithValues(pair{first, second})
			}
		}
		return
	}
	// The features were shuffled in this sweep, so neighbours make random pairs.
	for k := 1; k < len(s.Features); k += 2 {
		if p := (pair{s.Features[k-1], s.Features[k]}); s.rng.Float64() < p[0].Weight*p[1].Weight {
			s.rotateAndRedraw(p)
		}
	}
}

type pair [2]*Feature

// turn is a rotation of the plane.
type turn struct{ sin, cos float64 }

func turnBy(angle float64) turn {
	sin, cos := math.Sincos(angle)
	return turn{sin, cos}
}

func (t turn) vector(a, b float64) (float64, float64) { return t.cos*a + t.sin*b, t.cos*b - t.sin*a }

// symmetric returns the entries of R·[aa ab; ab bb]·Rᵀ.
func (t turn) symmetric(aa, ab, bb float64) (float64, float64, float64) {
	first := t.cos*t.cos*aa + 2*t.sin*t.cos*ab + t.sin*t.sin*bb
	return first, t.sin*t.cos*(bb-aa) + (t.cos*t.cos-t.sin*t.sin)*ab, aa + bb - first
}

// roots returns √λ for both features.
func (p pair) roots() (float64, float64) { return math.Sqrt(p[0].Lambda), math.Sqrt(p[1].Lambda) }

// logPrior returns the log prior of the two rows of G after a turn, up to a constant.
func (p pair) logPrior() func(turn) float64 {
	a, b := p.roots()
	aa, ab, bb := floats.Dot(p[0].G, p[0].G)/(a*a), floats.Dot(p[0].G, p[1].G)/(a*b), floats.Dot(p[1].G, p[1].G)/(b*b)
	return func(t turn) float64 {
		first, _, second := t.symmetric(aa, ab, bb)
		return -(a*a*first + b*b*second) / 2
	}
}

// apply turns the vectors (first[i]/a, second[i]/b) and scales them back.
func (t turn) apply(first, second []float64, a, b float64) {
	for i := range first {
		x, y := t.vector(first[i]/a, second[i]/b)
		first[i], second[i] = x*a, y*b
	}
}

// rotateWithValues turns the values x√λ along with the loadings, which keeps the fit.
func (s *Sampler) rotateWithValues(p pair) {
	p.turnWithValues(turnBy(s.slice(s.logDensityWithValues(p), 2*math.Pi)))
}

func (p pair) turnWithValues(t turn) {
	a, b := p.roots()
	t.apply(p[0].G, p[1].G, a, b)
	t.apply(p[0].X, p[1].X, 1/a, 1/b)
}

// logDensityWithValues is the log density of the angle. Only the priors
// depend on it, and that of Gaussian values does not.
func (s *Sampler) logDensityWithValues(p pair) func(angle float64) float64 {
	a, b := p.roots()
	logPrior := p.logPrior()
	return func(angle float64) float64 {
		t, size := turnBy(angle), 0.0
		if s.spec.Slab == model.Laplace {
			for n, x := range p[0].X {
				first, second := t.vector(x*a, p[1].X[n]*b)
				size += math.Abs(first) + math.Abs(second)
			}
		}
		return logPrior(t) - math.Sqrt2*size
	}
}

// rotateAndRedraw turns the loadings with both features' x and z integrated out, and then redraws those.
func (s *Sampler) rotateAndRedraw(p pair) {
	plane := s.newPlane(p)
	t := turnBy(s.slice(plane.logDensity, math.Pi/2))
	first, second := make([]float64, s.table.Rows), make([]float64, s.table.Rows)
	for n := range plane.rows {
		first[n], second[n] = s.drawPair(plane, plane.rows[n].turned(t))
	}
	if floats.Norm(first, 1) == 0 || floats.Norm(second, 1) == 0 {
		return // only a death removes a feature
	}
	a, b := p.roots()
	t.apply(p[0].G, p[1].G, a, b)
	for n := range plane.rows {
		p[0].set(n, first[n]/a)
		p[1].set(n, second[n]/b)
	}
	s.refreshResiduals()
}

// plane is the posterior of a pair's angle, with their x and z integrated out.
type plane struct {
	rows     []planeRow
	logPrior func(turn) float64
	// priors holds the probabilities that neither, the first, the second and both are on.
	priors [4]float64
}

// planeRow is what one row says about the pair's values x√λ, with r its residual without them.
type planeRow struct {
	aa, ab, bb             float64 // WΨ⁻¹Wᵀ
	a, b                   float64 // WΨ⁻¹rᵀ
	precisionA, precisionB float64 // 1/v
}

func (r planeRow) turned(t turn) planeRow {
	r.aa, r.ab, r.bb = t.symmetric(r.aa, r.ab, r.bb)
	r.a, r.b = t.vector(r.a, r.b)
	return r
}

func (s *Sampler) newPlane(p pair) *plane {
	f, g := p[0], p[1]
	a, b := p.roots()
	aa, ab, bb := s.overlaps(f.G, f.G), s.overlaps(f.G, g.G), s.overlaps(g.G, g.G)
	alongA, alongB := s.projections(f.G), s.projections(g.G)
	rows := make([]planeRow, s.table.Rows)
	for n := range rows {
		rows[n] = planeRow{
			aa: aa[n] / (a * a), ab: ab[n] / (a * b), bb: bb[n] / (b * b),
			a: (alongA[n] + aa[n]*f.X[n] + ab[n]*g.X[n]) / a, b: (alongB[n] + ab[n]*f.X[n] + bb[n]*g.X[n]) / b,
			precisionA: f.precision(n) / f.Lambda, precisionB: g.precision(n) / g.Lambda,
		}
	}
	return &plane{rows, p.logPrior(), [4]float64{
		(1 - f.Weight) * (1 - g.Weight), f.Weight * (1 - g.Weight), (1 - f.Weight) * g.Weight, f.Weight * g.Weight,
	}}
}

// cases returns the posterior weights of a row's four cases, each divided by exp(scale).
// Both being on always has the largest exponent, so that is the scale.
func (p *plane) cases(r planeRow) (weights [4]float64, scale float64) {
	aa, bb := r.aa+r.precisionA, r.bb+r.precisionB
	determinant := aa*bb - r.ab*r.ab
	scale = (bb*r.a*r.a - 2*r.ab*r.a*r.b + aa*r.b*r.b) / (2 * determinant)
	exponents := [3]float64{0, r.a * r.a / (2 * aa), r.b * r.b / (2 * bb)}
	shrinkages := [3]float64{1, r.precisionA / aa, r.precisionB / bb}
	for i, exponent := range exponents {
		if exponent-scale > -2*negligible {
			weights[i] = p.priors[i] * math.Sqrt(shrinkages[i]) * math.Exp(exponent-scale)
		}
	}
	weights[3] = p.priors[3] * math.Sqrt(r.precisionA*r.precisionB/determinant)
	return weights, scale
}

func (p *plane) logDensity(angle float64) float64 {
	t, sum := turnBy(angle), newLogProduct()
	for _, row := range p.rows {
		weights, scale := p.cases(row.turned(t))
		sum.times(weights[0] + weights[1] + weights[2] + weights[3])
		sum.log += scale
	}
	return p.logPrior(t) + sum.value()
}

// drawPair draws one row's values x√λ: the second with the first integrated out, then the first.
func (s *Sampler) drawPair(p *plane, r planeRow) (first, second float64) {
	weights, _ := p.cases(r)
	secondOn := s.withOdds((weights[2] + weights[3]) / (weights[0] + weights[1]))
	odds := weights[1] / weights[0]
	if secondOn {
		odds = weights[3] / weights[2]
	}
	firstOn, aa := s.withOdds(odds), r.aa+r.precisionA
	if secondOn {
		precision, shift := r.bb+r.precisionB, r.b
		if firstOn {
			precision, shift = precision-r.ab*r.ab/aa, shift-r.ab*r.a/aa
		}
		second = shift/precision + s.rng.NormFloat64()/math.Sqrt(precision)
	}
	if firstOn {
		first = (r.a-r.ab*second)/aa + s.rng.NormFloat64()/math.Sqrt(aa)
	}
	return first, second
}

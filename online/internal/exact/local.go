package exact

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// drawRows draws each z_nk with the whole of x_n integrated out, and then x_n at once,
// so that correlated loadings do not slow it. A row costs K·D + m·K² for m sources on.
func (s *Sampler) drawRows() {
	system := s.newRowSystem()
	for n := range s.table.Rows {
		system.load(n)
		if s.switches() {
			system.pivotActive()
			for k, f := range s.Features {
				if on := s.withOdds(system.odds(k)); on != system.on[k] {
					system.pivot(k)
				}
				if !system.on[k] {
					f.set(n, 0)
				}
			}
		}
		active, law := system.activationLaw()
		for i, x := range law.draw(s.rng) {
			s.Features[active[i]].set(n, x)
		}
	}
}

// rowSystem holds what one row says about its activations:
//
//	A = GΨ⁻¹Gᵀ + diag(λ/v),  b = GΨ⁻¹(y − μ)ᵀ
type rowSystem struct {
	*Sampler
	row      int
	weighted [][]float64 // GΨ⁻¹
	gram     []float64   // GΨ⁻¹Gᵀ for a complete row, laid out like system
	system   []float64   // [A b], K × (K+1)
	// pivoted is the system after Goodnight's sweep operator has been applied to the
	// features that are on. It holds each one's conditional, given the others.
	pivoted []float64
	on      []bool

	centred, column []float64
	active          []int
	law             gaussian
}

func (s *Sampler) newRowSystem() *rowSystem {
	size := len(s.Features)
	r := &rowSystem{
		Sampler: s, on: make([]bool, size), law: newGaussian(size),
		gram: make([]float64, size*(size+1)), system: make([]float64, size*(size+1)), pivoted: make([]float64, size*(size+1)),
		centred: make([]float64, s.table.Channels), column: make([]float64, size+1),
	}
	for k, f := range s.Features {
		r.weighted = append(r.weighted, s.weighted(f.G))
		for j, other := range s.Features {
			r.line(r.gram, k)[j] = floats.Dot(r.weighted[k], other.G)
		}
	}
	return r
}

func (r *rowSystem) line(matrix []float64, k int) []float64 {
	return matrix[k*len(r.column):][:len(r.column)]
}

func (r *rowSystem) load(n int) {
	r.row = n
	copy(r.system, r.gram)
	for _, d := range r.table.missingInRow[n] {
		for k, f := range r.Features {
			r.column[k] = f.G[d]
		}
		for k := range r.Features {
			floats.AddScaled(r.line(r.system, k), -r.weighted[k][d], r.column)
		}
	}
	r.table.clearMissing(n, floats.SubTo(r.centred, r.table.row(n), r.Mean))
	for k, f := range r.Features {
		line := r.line(r.system, k)
		line[len(r.Features)] = floats.Dot(r.weighted[k], r.centred)
		if r.RowNoise[n] != 1 {
			floats.Scale(1/r.RowNoise[n], line)
		}
		line[k] += f.precision(n)
		r.on[k] = f.X[n] != 0 || !r.switches()
	}
}

func (r *rowSystem) pivotActive() {
	copy(r.pivoted, r.system)
	for k, on := range r.on {
		if on {
			r.on[k] = false
			r.pivot(k)
		}
	}
}

// pivot switches feature k on or off, in K² multiplications.
func (r *rowSystem) pivot(k int) {
	line := r.line(r.pivoted, k)
	inverse := 1 / line[k]
	signed := math.Abs(inverse) // the pivot is negative exactly when k is on
	for j := range r.on {
		if other := r.line(r.pivoted, j); j != k {
			entry := other[k]
			floats.AddScaled(other, -entry*inverse, line)
			other[k] = entry * signed
		}
	}
	floats.Scale(signed, line)
	line[k] = -inverse
	r.on[k] = !r.on[k]
}

// odds is P(z_nk = 1 | ·)/P(z_nk = 0 | ·), with x_n and p_k integrated out. With s and q
// the Schur complements of A_kk and b_k given the other features that are on, it is
//
//	(m + a′)/(N − 1 − m + b′) · √(λ/(v·s)) · exp(q²/2s)
//
// where m counts the other rows that have k on. A feature that no other row has
// stays on: only a death removes it.
func (r *rowSystem) odds(k int) float64 {
	f, line := r.Features[k], r.line(r.pivoted, k)
	others, s, q := f.On, line[k], line[len(r.on)]
	if r.on[k] {
		others, s, q = others-1, -1/s, -q/s
	}
	if others == 0 {
		return math.Inf(1)
	}
	weight := r.spec.Weight(float64(others), float64(r.table.Rows-1), nil)
	return weight.Alpha / weight.Beta * math.Sqrt(f.precision(r.row)/s) * math.Exp(q*q/(2*s))
}

// activationLaw returns the features that are on, and the law N(A⁻¹b, A⁻¹) of their values.
func (r *rowSystem) activationLaw() ([]int, gaussian) {
	r.active = r.active[:0]
	for k, on := range r.on {
		if on {
			r.active = append(r.active, k)
		}
	}
	r.law.resize(len(r.active))
	for i, k := range r.active {
		line := r.line(r.system, k)
		r.law.shift[i] = line[len(r.on)]
		for j, other := range r.active[:i+1] {
			r.law.precision[i*len(r.active)+j] = line[other]
		}
	}
	return r.active, r.law
}

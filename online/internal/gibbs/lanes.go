package gibbs

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// lanes runs the sweeps with one row in each vector lane.
type lanes struct {
	kernel.Sites
	terms          kernel.Matrix // X, with the means' row of ones below it
	limits, factor kernel.Matrix

	// Rows with masked cells are gathered here, since each has a coupling of its own.
	rows                     []int32
	channels                 []int32
	keys                     []uint32
	weights                  []float32
	gathered, flat, coupling kernel.Matrix
}

// sample fills l's X, Shown and Odds from its field.
func (s *lanes) sample(c *Chain, l *Local, masked []kernel.Cell) {
	v, k := c.current(), c.K()
	if k == 0 {
		masked = nil
	}
	maskedRows := 0
	for rest := masked; len(rest) > 0; maskedRows++ {
		rest = nextRows(rest)
	}
	if maskedRows < l.field.Rows {
		s.load(c, l.field, l.keys, l.weights)
		s.Coupling = v.shared
		if k > 0 && !c.Start.Pursuit {
			kernel.Mul(s.X, c.Start.Inverse, s.Field)
		}
		s.sweep(c)
		kernel.Transpose(l.X, s.terms)
		kernel.Transpose(l.Shown, s.Shown)
		kernel.Transpose(l.Odds, s.Odds)
	}
	for len(masked) > 0 {
		masked = s.sampleMasked(c, l, masked)
	}
}

// sampleMasked solves the first few rows that have masked cells, each of which
// takes a rank-one term out of A. It returns the cells of the other rows.
func (s *lanes) sampleMasked(c *Chain, l *Local, masked []kernel.Cell) []kernel.Cell {
	v, k := c.current(), c.K()
	most := min(128, max(kernel.Lanes, 8192/(k*k)&^15))
	s.flat.Reshape(most, k*k+kernel.Lanes)
	s.gathered.Reshape(most, k)
	s.rows, s.keys, s.weights = s.rows[:0], slices.Grow(s.keys[:0], most)[:most], sized(s.weights, most)
	kernel.Fill(s.weights, 1)
	for len(masked) > 0 && len(s.rows) < most {
		row, lane := masked[0].Row, len(s.rows)
		s.channels = s.channels[:0]
		for ; len(masked) > 0 && masked[0].Row == row; masked = masked[1:] {
			s.channels = append(s.channels, masked[0].Col)
		}
		kernel.Downdate(s.flat.Row(lane), v.flat, v.whitened, s.channels)
		copy(s.gathered.Padded(lane), l.field.Padded(int(row)))
		s.rows, s.keys[lane], s.weights[lane] = append(s.rows, row), l.keys[row], l.weights[row]
	}
	n := len(s.rows)
	s.load(c, s.gathered.Slice(0, n), s.keys, s.weights)
	s.coupling.Reshape(k*k, n)
	kernel.Transpose(s.coupling, s.flat.Slice(0, n).Columns(0, k*k))
	s.Coupling = s.coupling
	if !c.Start.Pursuit {
		s.factor.Reshape(k*k, n)
		kernel.Broadcast(s.limits, c.Start.Ridge)
		kernel.Factor(s.factor, s.coupling, s.limits)
		copy(s.X.Data, s.Field.Data)
		kernel.SolveLower(s.X, s.factor)
		kernel.SolveUpper(s.X, s.factor)
	}
	s.sweep(c)
	s.scatter(l.X, s.terms)
	s.scatter(l.Shown, s.Shown)
	s.scatter(l.Odds, s.Odds)
	return masked
}

func (s *lanes) scatter(dst, src kernel.Matrix) {
	s.gathered.Reshape(src.Cols, src.Rows)
	kernel.Transpose(s.gathered, src)
	for lane, row := range s.rows {
		copy(dst.Padded(int(row)), s.gathered.Padded(lane))
	}
}

func (s *lanes) load(c *Chain, field kernel.Matrix, keys []uint32, weights []float32) {
	k, n := field.Cols, field.Rows
	for _, m := range [...]*kernel.Matrix{&s.Shown, &s.Odds, &s.Field, &s.Slab, &s.limits} {
		m.Reshape(k, n)
	}
	s.terms.Reshape(k+1, n)
	s.X = s.terms.Slice(0, k)
	if kernel.Fill(s.terms.Padded(k), 1); c.Spec.Plain {
		clear(s.terms.Padded(k))
	}
	kernel.Transpose(s.Field, field)
	s.Keys, s.Weight, s.OffOdds, s.Barrier = keys, weights, c.view.offOdds, sized(s.Barrier, kernel.Pad(n))
}

func (s *lanes) sweep(c *Chain) {
	if c.K() == 0 {
		return
	}
	if s.Heat = 1; c.cold {
		s.Heat = 0
	}
	kernel.Broadcast(s.Slab, c.view.slabSD)
	if c.Start.Pursuit {
		s.pursue(c.view)
	} else {
		kernel.Broadcast(s.limits, c.Start.Gate)
		kernel.Gate(s.X, s.limits)
	}
	clear(s.Barrier)
	for i := range uint32(c.Start.Sweeps) {
		if c.Spec.Slab == model.Laplace && !c.cold {
			s.MixLaplace(c.view.slabSD, kernel.Hash(2*i+1))
		}
		s.Sweep(kernel.Hash(2 * i))
	}
}

// pursue starts with a barrier that only a row's strongest feature can pass, and lowers it.
func (s *lanes) pursue(v *view) {
	const sweeps, fall = 10, 0.6
	clear(s.X.Data)
	clear(s.Barrier)
	for k := range s.X.Rows {
		half := 0.5 / (v.coupling.Row(k)[k] + v.rootLambda[k]*v.rootLambda[k])
		for lane, b := range s.Field.Row(k) {
			s.Barrier[lane] = max(s.Barrier[lane], b*b*half)
		}
	}
	factor := float32(0.85)
	for i := range uint32(sweeps) {
		for lane := range s.Barrier {
			s.Barrier[lane] *= factor
		}
		s.Sweep(kernel.Hash(^i))
		factor = fall
	}
}

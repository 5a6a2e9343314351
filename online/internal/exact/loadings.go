package exact

import "gonum.org/v1/gonum/floats"

// drawLoadings draws each channel's column of G together with its mean.
func (s *Sampler) drawLoadings() {
	regression := s.newRegression()
	for d := range s.table.Channels {
		for k, g := range regression.loadingLaw(d).draw(s.rng) {
			regression.features[k].G[d] = g
		}
	}
}

// regression holds the sums over rows that G's conditional needs.
type regression struct {
	*Sampler
	features []*Feature
	active   []int32   // the features that are on, row after row
	starts   []int     // where each row begins in active
	squares  []float64 // Σ x_nᵀx_n/ψ_n, lower triangle
	products []float64 // Σ x_nᵀy_n/ψ_n, features × channels
	law      gaussian
}

func (s *Sampler) newRegression() *regression {
	features, channels := s.regressors(), s.table.Channels
	r := &regression{
		Sampler: s, features: features, starts: make([]int, s.table.Rows+1), law: newGaussian(len(features)),
		squares: make([]float64, len(features)*len(features)), products: make([]float64, len(features)*channels),
	}
	total := 0
	for _, f := range features {
		total += f.On
	}
	r.active = make([]int32, 0, total)
	for n := range s.table.Rows {
		for k, f := range features {
			if f.X[n] != 0 {
				r.active = append(r.active, int32(k))
				floats.AddScaled(r.products[k*channels:][:channels], f.X[n]/s.RowNoise[n], s.table.row(n))
			}
		}
		r.starts[n+1] = len(r.active)
		r.addSquare(r.squares, n, 1)
	}
	return r
}

func (r *regression) addSquare(squares []float64, n int, sign float64) {
	active := r.active[r.starts[n]:r.starts[n+1]]
	for i, k := range active {
		line, x := squares[int(k)*len(r.features):], sign*r.features[k].X[n]/r.RowNoise[n]
		for _, j := range active[:i+1] {
			line[j] += x * r.features[j].X[n]
		}
	}
}

// loadingLaw is the conditional of column d of G, with sums over the rows that have channel d:
//
//	g_d | · ~ N(P⁻¹ Σ x_nᵀy_nd/ψ_nd, P⁻¹),  P = I + Σ x_nᵀx_n/ψ_nd
func (r *regression) loadingLaw(d int) gaussian {
	copy(r.law.precision, r.squares)
	for _, n := range r.table.missingRows[d] {
		r.addSquare(r.law.precision, int(n), -1)
	}
	floats.Scale(1/r.ChannelNoise[d], r.law.precision)
	for k := range r.features {
		r.law.precision[k*len(r.features)+k]++
		r.law.shift[k] = r.products[k*r.table.Channels+d] / r.ChannelNoise[d]
	}
	return r.law
}

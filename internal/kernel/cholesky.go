package kernel

// The routines of this file solve many small systems at once, one in each column
// or "lane". A K×K matrix takes K·K rows. One that is shared by all the lanes is
// only [Lanes] wide, and holds each of its values that many times.

// Share sets dst to the shared form of the square matrix m.
func Share(dst *Matrix, m Matrix) {
	dst.Reshape(m.Rows*m.Rows, Lanes)
	for i := range m.Rows {
		Broadcast(dst.Slice(i*m.Rows, (i+1)*m.Rows), m.Row(i))
	}
}

// holds says whether m has, or shares, a size×size matrix for so many lanes.
func (m *Matrix) holds(size, lanes int) bool {
	return m.Rows == size*size && (m.Cols <= Lanes || m.Cols >= lanes) && m.Cols > 0 && m.covers(m.Rows, m.Cols)
}

func (m *Matrix) inLane(row, lane int) float32 {
	if m.Cols <= Lanes {
		lane %= Lanes
	}
	return m.Data[row*m.Stride+lane]
}

// Factor sets l to the lower Cholesky factor of a + diag(ridge), with its diagonal
// inverted, at a cost of K³/6. a is symmetric and may be shared. Its diagonal is raised
// by a part in 10,000, which outweighs float32's rounding: with a positive ridge it cannot fail.
func Factor(l, a, ridge Matrix) {
	size := ridge.Rows
	must(l.holds(size, l.Cols) && a.holds(size, l.Cols) && ridge.covers(size, l.Cols))
	factor(l, a, ridge)
}

func factorPlain(l, a, ridge Matrix) {
	size := ridge.Rows
	for lane := range Pad(l.Cols) {
		at := func(i, j int) *float32 { return &l.Data[(i*size+j)*l.Stride+lane] }
		reduce := func(sum float32, i, j int) float32 {
			for p := range j {
				sum = FMA(-*at(i, p), *at(j, p), sum)
			}
			return sum
		}
		for j := range size {
			added := ridge.Data[j*ridge.Stride+lane]
			diagonal := FMA(a.inLane(j*size+j, lane), 1+1e-4, added)
			*at(j, j) = 1 / Sqrt(Max(reduce(diagonal, j, j), Max(diagonal*1e-4, added)))
			for i := j + 1; i < size; i++ {
				*at(i, j) = reduce(a.inLane(j*size+i, lane), i, j) * *at(j, j)
			}
		}
	}
}

// SolveLower sets x = L⁻¹x, for l from [Factor].
func SolveLower(x, l Matrix) {
	must(l.Rows == x.Rows*x.Rows && l.covers(l.Rows, x.Cols) && x.covers(x.Rows, x.Cols))
	substitute(x, l, 0, 1, 1)
}

// SolveUpper sets x = L⁻ᵀx, for l from [Factor].
func SolveUpper(x, l Matrix) {
	must(l.Rows == x.Rows*x.Rows && l.covers(l.Rows, x.Cols) && x.covers(x.Rows, x.Cols))
	substitute(x, l, x.Rows-1, -1, -x.Rows)
}

// substitute goes through x from start by step. across is the distance in l between
// the coefficients of one equation.
func substitutePlain(x, l Matrix, start, step, across int) {
	diagonal := x.Rows + 1
	for lane := range Pad(x.Cols) {
		for i := range x.Rows {
			first := start*diagonal + i*(step*diagonal-across)
			unknown := &x.Data[(start+i*step)*x.Stride+lane]
			for p := range i {
				*unknown = FMA(-l.Data[(first+p*across)*l.Stride+lane], x.Data[(start+p*step)*x.Stride+lane], *unknown)
			}
			*unknown *= l.Data[(first+i*across)*l.Stride+lane]
		}
	}
}

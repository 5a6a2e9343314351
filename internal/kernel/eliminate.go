package kernel

// The routines of this file integrate some variables u out of a Gaussian with precision P.
// With P_uu = LLᵀ, they work with the factor W = L⁻¹P_u·, whose row k depends on the
// first k+1 variables alone. So a factor can be cut short and extended by other variables.

// Pivot is a variable that is integrated out.
type Pivot = struct {
	Col  int32
	Root float32 // 1/L_kk, set by [Eliminate]
	Pull float32 // (L⁻¹(Px)_u)_k, set by [Condition]
}

// leastPivot is the least share of its diagonal that rounding may leave to a pivot.
const leastPivot = 1e-6

// Eliminate works out the rows of the factor for pivots[from:]. precision is square, a
// multiple of two vectors wide, and has the factor's stride.
func Eliminate(factor, precision *Matrix, pivots []Pivot, from int) {
	width := precision.Stride
	must(width%(2*Lanes) == 0 && len(precision.Data) >= width*width && factor.Stride == width && from >= 0)
	factor.requirePivots(pivots)
	eliminate(factor.Data, precision.Data, width, pivots, from)
}

func (m *Matrix) requirePivots(pivots []Pivot) {
	must(m.Stride%Lanes == 0 && len(m.Data) >= len(pivots)*m.Stride)
	for i := range pivots {
		must(uint(pivots[i].Col) < uint(m.Stride))
	}
}

func eliminatePlain(factor, precision []float32, width int, pivots []Pivot, from int) {
	for k := from; k < len(pivots); k++ {
		row, col := factor[k*width:][:width], int(pivots[k].Col)
		copy(row, precision[col*width:])
		least := row[col] * leastPivot
		for j := range k {
			subtractScaled(row, factor[j*width:], factor[j*width+col])
		}
		pivots[k].Root = 1 / Sqrt(Max(row[col], least))
		for i := range row {
			row[i] *= pivots[k].Root
		}
	}
}

func subtractScaled(y, x []float32, scale float32) {
	for i := range y {
		y[i] = FMA(-scale, x[i], y[i])
	}
}

// Condition turns pull from Px into Px′, where x′ has the pivots at their conditional
// mean. Those before from are there already. It then sets errors = pull ⊙ roots, in whole
// vectors, and reports whether any of errors ⊙ gains is larger in size than limit.
func Condition(pull []float32, factor *Matrix, pivots []Pivot, from int, errors, roots, gains []float32, limit float32) bool {
	must(len(pull) == factor.Stride && from >= 0 && len(errors)%Lanes == 0 && len(errors) <= min(len(pull), len(roots), len(gains)))
	factor.requirePivots(pivots)
	var beyond [1]uint16
	condition(pull, factor.Data[from*len(pull):], pivots[from:], errors, roots, gains, limit, beyond[:])
	return beyond[0] != 0
}

func conditionPlain(pull, factor []float32, pivots []Pivot, errors, roots, gains []float32, limit float32, beyond []uint16) {
	for k := range pivots {
		p := &pivots[k]
		p.Pull = pull[p.Col] * p.Root
		subtractScaled(pull, factor[k*len(pull):], p.Pull)
	}
	for i := range errors {
		if errors[i] = pull[i] * roots[i]; Abs(errors[i]*gains[i]) > limit {
			beyond[0] = 1
		}
	}
}

// SubtractOuter sets m_ij −= a_i·b_j on and below the diagonal, and spoils what is above it.
// The rows of m are as long as b, which is a multiple of eight.
func SubtractOuter(m, a, b []float64) {
	must(len(b)%8 == 0 && len(a) <= len(b) && len(m) >= len(a)*len(b))
	subtractOuter(m, a, b)
}

func subtractOuterPlain(m, a, b []float64) {
	for i, x := range a {
		row := m[i*len(b):]
		for j, y := range b[:i|7+1] {
			row[j] -= float64(x * y)
		}
	}
}

// Scale sets dst = by·x. Both are whole vectors.
func Scale(dst, x []float32, by float32) {
	must(len(dst)%Lanes == 0 && len(x) >= len(dst))
	scale(dst, x, by)
}

func scalePlain(dst, x []float32, by float32) {
	for i := range dst {
		dst[i] = by * x[i]
	}
}

// Unwind sets x = L⁻¹x. x has a row for each pivot.
func Unwind(x, factor *Matrix, pivots []Pivot) {
	must(x.Rows == len(pivots) && x.covers(x.Rows, x.Cols))
	factor.requirePivots(pivots)
	unwind(*x, factor.Data, factor.Stride, pivots)
}

func unwindPlain(x Matrix, factor []float32, width int, pivots []Pivot) {
	for k, p := range pivots {
		row := x.Padded(k)
		for j := range k {
			subtractScaled(row, x.Padded(j), factor[j*width+int(p.Col)])
		}
		for i := range row {
			row[i] *= p.Root
		}
	}
}

package watch

import "math"

// triangle is a symmetric or lower triangular matrix, packed by rows.
type triangle []float64

func triangleSize(n int) int { return n * (n + 1) / 2 }

// row returns row i up to the diagonal.
func (t triangle) row(i int) []float64 { return t[triangleSize(i):][:i+1] }

// at returns an element of a symmetric matrix.
func (t triangle) at(i, j int) float64 { return t[triangleSize(max(i, j))+min(i, j)] }

// invert replaces a positive definite n×n matrix by its inverse, in n³/2 steps, with
// work as scratch of length n. Unlike a library's, its rounding is the same on every
// processor. It fails, leaving rubbish, if some variable is all but fixed by the others.
func (t triangle) invert(n int, work []float64) (ok bool) {
	// Cholesky's L, with the diagonal inverted.
	for i := range n {
		row := t.row(i)
		for j := range i {
			above := t.row(j)
			row[j] = (row[j] - dot(row[:j], above)) * above[j]
		}
		pivot := row[i] - dot(row[:i], row)
		if pivot < 1e-4*row[i] {
			return false
		}
		row[i] = 1 / math.Sqrt(pivot)
	}
	// L⁻¹.
	for i := range n {
		row := t.row(i)
		copy(work, row[:i])
		clear(row[:i])
		for k := range i {
			addScaled(row, t.row(k), -work[k]*row[i])
		}
	}
	// L⁻ᵀL⁻¹.
	for i := range n {
		row := t.row(i)
		diagonal := row[i]
		for j := range row {
			row[j] *= diagonal
		}
		for k := i + 1; k < n; k++ {
			below := t.row(k)
			addScaled(row, below[:i+1], below[i])
		}
	}
	return true
}

// dot multiplies a by the start of b.
//
//nolint:unconvert // the conversions forbid fusing
func dot[T float32 | float64](a, b []T) T {
	b = b[:len(a)]
	var even, odd T
	i := 1
	for ; i < len(a); i += 2 {
		even += T(a[i-1] * b[i-1])
		odd += T(a[i] * b[i])
	}
	if i == len(a) {
		even += T(a[i-1] * b[i-1])
	}
	return even + odd
}

// addScaled adds a multiple of x to the start of y.
//
//nolint:unconvert // the conversion forbids fusing
func addScaled[T float32 | float64](y, x []T, scale T) {
	y = y[:len(x)]
	for i, value := range x {
		y[i] += T(scale * value)
	}
}

// resize returns a slice of length n with undefined contents, reusing s if it can.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, 2*n)
	}
	return s[:n]
}

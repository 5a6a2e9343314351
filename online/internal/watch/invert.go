package watch

import "github.com/buffet-io/buffet/internal/kernel"

// triangle is a symmetric or lower triangular matrix, packed by rows.
type triangle []float64

func triangleSize(n int) int { return n * (n + 1) / 2 }

// row returns row i up to the diagonal.
func (t triangle) row(i int) []float64 { return t[triangleSize(i):][:i+1] }

// at returns an element of a symmetric matrix.
func (t triangle) at(i, j int) float64 { return t[triangleSize(max(i, j))+min(i, j)] }

// invert replaces a positive definite n×n matrix by its inverse, by sweeping each variable
// in turn. Unlike a library's, its rounding is the same on every processor. It fails
// if some variable is all but fixed by the others.
func (t triangle) invert(n int, work *[]float64) (ok bool) {
	stride := (n + 7) &^ 7
	*work = resize(*work, (n+2)*stride)
	clear(*work)
	column, scaled, square := (*work)[:stride], (*work)[stride:2*stride], (*work)[2*stride:]
	for i := range n {
		copy(square[i*stride:], t.row(i))
	}
	for k := range n {
		row := square[k*stride:][:k+1]
		if row[k] < 1e-4*t.at(k, k) {
			return false
		}
		copy(column, row)
		for i := k + 1; i < n; i++ {
			column[i] = square[i*stride+k]
		}
		inverse := 1 / row[k]
		for i, value := range column[:n] {
			scaled[i] = value * inverse
		}
		kernel.SubtractOuter(square, column[:n], scaled)
		copy(row, scaled)
		for i := k + 1; i < n; i++ {
			square[i*stride+k] = scaled[i]
		}
		row[k] = -inverse
	}
	for i := range n {
		row := t.row(i)
		for j := range row {
			row[j] = -square[i*stride+j]
		}
	}
	return true
}

// dot multiplies a by the start of b.
func dot(a, b []float32) float32 {
	b = b[:len(a)]
	var even, odd float32
	i := 1
	for ; i < len(a); i += 2 {
		even += float32(a[i-1] * b[i-1])
		odd += float32(a[i] * b[i])
	}
	if i == len(a) {
		even += float32(a[i-1] * b[i-1])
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

package fill

import "github.com/buffet-io/buffet/internal/kernel"

// desk lends scratch space. It holds nothing from one row or lesson to the next.
type desk struct {
	cols, used int
	space      []float32

	finder            kernel.Finder
	fills             kernel.Matrix
	row               partRow
	dots              [groupWidth]float32
	channels, coupled [groupWidth]uint8
	unknowns          [groupWidth]unknown
}

// reset takes back every matrix, and sets the width of the next ones.
func (d *desk) reset(cols int) { d.cols, d.used = cols, 0 }

// matrix lends a matrix with undefined contents.
func (d *desk) matrix(rows int) kernel.Matrix { return d.sized(rows, d.cols) }

func (d *desk) sized(rows, cols int) kernel.Matrix {
	return kernel.Matrix{Rows: rows, Cols: cols, Stride: kernel.Pad(cols), Data: d.borrow(rows * kernel.Pad(cols))}
}

func (d *desk) borrow(size int) []float32 {
	if d.used += size; d.used > len(d.space) {
		d.space = make([]float32, 2*d.used) // earlier loans keep the old space
	}
	return d.space[d.used-size : d.used]
}

// vector lends a padded row of zeros.
func (d *desk) vector() []float32 { return d.filled(0) }

// filled lends a padded row with the same value everywhere.
func (d *desk) filled(value float32) []float32 {
	row := d.matrix(1).Data
	kernel.Fill(row, value)
	return row
}

// rowsOf returns a view that, unlike [kernel.Matrix.Slice], still reaches the rows after its own.
func rowsOf(m kernel.Matrix, first, count int) kernel.Matrix {
	return kernel.Matrix{Rows: count, Cols: m.Cols, Stride: m.Stride, Data: m.Data[first*m.Stride:]}
}

// columnDots returns the column sums of a ⊙ b.
func (d *desk) columnDots(a, b kernel.Matrix) []float32 {
	sums := d.vector()
	kernel.AddColumnDots(kernel.Repeat(sums), a, b, 0)
	return sums
}

// tiny keeps denominators above zero. It is far below any standardised reading's rounding error.
const tiny = 1e-12

// between goes a share of the way from a to b.
func between(a, b, share float32) float32 { return a + float32(share*(b-a)) }

package kernel

import (
	"math/bits"
	"slices"
)

// The routines of this file work cell by cell, padding included. Any operand but the
// one that sets the size may be a [Repeat].

func (m *Matrix) requireCovered(a, b *Matrix) {
	must(m.covers(m.Rows, m.Cols) && a.covers(m.Rows, m.Cols) && b.covers(m.Rows, m.Cols))
}

// Add sets dst = a + b. dst sets the size.
func Add(dst, a, b Matrix) {
	dst.requireCovered(&a, &b)
	add(dst, a, b)
}

func addPlain(dst, a, b Matrix) {
	for i := range dst.Rows {
		for j := range Pad(dst.Cols) {
			dst.Data[i*dst.Stride+j] = a.Data[i*a.Stride+j] + b.Data[i*b.Stride+j]
		}
	}
}

// Subtract sets dst = a − b. dst sets the size.
func Subtract(dst, a, b Matrix) {
	dst.requireCovered(&a, &b)
	subtract(dst, a, b)
}

func subtractPlain(dst, a, b Matrix) {
	for i := range dst.Rows {
		for j := range Pad(dst.Cols) {
			dst.Data[i*dst.Stride+j] = a.Data[i*a.Stride+j] - b.Data[i*b.Stride+j]
		}
	}
}

// Multiply sets dst = a ⊙ b. dst sets the size.
func Multiply(dst, a, b Matrix) {
	dst.requireCovered(&a, &b)
	multiply(dst, a, b)
}

func multiplyPlain(dst, a, b Matrix) {
	for i := range dst.Rows {
		for j := range Pad(dst.Cols) {
			dst.Data[i*dst.Stride+j] = a.Data[i*a.Stride+j] * b.Data[i*b.Stride+j]
		}
	}
}

// AddProducts sets dst += a ⊙ b. a sets the size.
func AddProducts(dst, a, b Matrix) {
	a.requireCovered(&b, &dst)
	if dst.Stride == 0 && a.Cols <= 4*Lanes { // so narrow a sum would wait on its own stores
		sumProducts(a, b, dst)
	} else {
		addProducts(a, b, dst)
	}
}

func sumProductsPlain(a, b, dst Matrix) { addProductsPlain(a, b, dst) }

func addProductsPlain(a, b, dst Matrix) {
	for i := range a.Rows {
		for j, x := range a.Padded(i) {
			sum := &dst.Data[i*dst.Stride+j]
			*sum = FMA(x, b.Data[i*b.Stride+j], *sum)
		}
	}
}

// CountNonzero adds to the padded counts the number of each column's cells that are not zero.
func CountNonzero(counts []float32, m Matrix) {
	dst := Repeat(counts)
	m.requireCovered(&dst, &dst)
	countNonzero(m, dst)
}

func countNonzeroPlain(m, dst Matrix) {
	for i := range m.Rows {
		for j, x := range m.Padded(i) {
			if x != 0 {
				dst.Data[j]++
			}
		}
	}
}

// Clip keeps m within ±limit. m sets the size.
func Clip(m, limit Matrix) {
	m.requireCovered(&limit, &limit)
	clip(m, limit)
}

func clipPlain(m, limit Matrix) {
	for i := range m.Rows {
		for j, x := range m.Padded(i) {
			most := limit.Data[i*limit.Stride+j]
			m.Data[i*m.Stride+j] = Max(Min(x, most), 0-most)
		}
	}
}

// Gate sets m to zero wherever it is within ±limit. m sets the size.
func Gate(m, limit Matrix) {
	m.requireCovered(&limit, &limit)
	gate(m, limit)
}

func gatePlain(m, limit Matrix) {
	for i := range m.Rows {
		for j, x := range m.Padded(i) {
			if !(limit.Data[i*limit.Stride+j] < Abs(x)) {
				m.Data[i*m.Stride+j] = 0
			}
		}
	}
}

// SoftAbs adds √(1 + m²) to sum, and sets slope and bend to its first and second
// derivatives. m sets the size.
func SoftAbs(m, sum, slope, bend Matrix) {
	m.requireCovered(&sum, &sum)
	m.requireCovered(&slope, &bend)
	softAbs(m, sum, slope, bend)
}

func softAbsPlain(m, sum, slope, bend Matrix) {
	for i := range m.Rows {
		for j, x := range m.Padded(i) {
			root := Sqrt(FMA(x, x, 1))
			inverse := 1 / root
			sum.Data[i*sum.Stride+j] += root
			slope.Data[i*slope.Stride+j] = x * inverse
			bend.Data[i*bend.Stride+j] = inverse * inverse * inverse
		}
	}
}

// Cell is a place in a matrix.
type Cell struct{ Row, Col int32 }

// Finder lists the cells of a matrix that stand out. It reuses its memory.
type Finder struct {
	bits  []uint64
	cells []Cell
}

// Beyond returns the cells of m that are NaN or outside ±limit, by row and then
// column. m sets the size; its padding must be within the limit.
func (f *Finder) Beyond(m, limit Matrix) []Cell {
	m.requireCovered(&limit, &limit)
	width := Pad(m.Cols)
	words := (m.Rows*width + 63) / 64
	f.bits = slices.Grow(f.bits[:0], words)[:words]
	if words == 0 {
		return nil
	}
	f.bits[words-1] = 0
	beyond(m, limit, f.bits)
	count := 0
	for _, word := range f.bits {
		count += bits.OnesCount64(word)
	}
	f.cells = slices.Grow(f.cells[:0], count)[:count]
	cells, inverse := f.cells, ^uint64(0)/uint64(width)+1
	for i := 0; len(cells) > 0; i++ {
		for word := f.bits[i]; word != 0; word &= word - 1 {
			place := uint64(64*i + bits.TrailingZeros64(word))
			row, _ := bits.Mul64(place, inverse) // place / width, without a division
			cells[0] = Cell{int32(row), int32(place - row*uint64(width))}
			cells = cells[1:]
		}
	}
	return f.cells
}

func beyondPlain(m, limit Matrix, bits []uint64) {
	clear(bits)
	for i := range m.Rows {
		for j, x := range m.Padded(i) {
			if place := i*Pad(m.Cols) + j; !(Abs(x) <= limit.Data[i*limit.Stride+j]) {
				bits[place/64] |= 1 << (place % 64)
			}
		}
	}
}

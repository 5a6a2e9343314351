package kernel

// Mul sets c = a·b. Every sum runs over the inner index in order.
func Mul(c, a, b Matrix) { mul(&c, &a, &b, false, 0) }

// MulAdd sets c += a·b.
func MulAdd(c, a, b Matrix) { mul(&c, &a, &b, false, 1) }

// TransMul sets c = aᵀ·b.
func TransMul(c, a, b Matrix) { mul(&c, &a, &b, true, 0) }

// TransMulAdd sets c += aᵀ·b. Adding rows in several calls gives the same bits as in one.
func TransMulAdd(c, a, b Matrix) { mul(&c, &a, &b, true, 1) }

func mul(c, a, b *Matrix, transposed bool, keep int) {
	rows, inner, rowStep, colStep := a.Rows, a.Cols, a.Stride, 1
	if transposed {
		rows, inner, rowStep, colStep = inner, rows, colStep, rowStep
	}
	must(rows == c.Rows && inner == b.Rows && b.Cols == c.Cols &&
		c.covers(rows, c.Cols) && b.covers(inner, c.Cols) && (a.Rows == 0 || (a.Rows-1)*a.Stride+a.Cols <= len(a.Data)))
	product(*c, *a, rowStep, colStep, *b, keep)
}

func productPlain(c, a Matrix, rowStep, colStep int, b Matrix, keep int) {
	for i := range c.Rows {
		sums := c.Padded(i)
		if keep == 0 {
			clear(sums)
		}
		for p := range b.Rows {
			x := a.Data[i*rowStep+p*colStep]
			for j, y := range b.Padded(p)[:len(sums)] {
				sums[j] = FMA(x, y, sums[j])
			}
		}
	}
}

var nothing = Repeat(make([]float32, 512))

// SparseMulAdd sets c += a·b, at a cost that follows the cells of a that are not zero.
// a is at most 512 wide.
func (f *Finder) SparseMulAdd(c, a, b Matrix) {
	must(a.Rows == c.Rows && a.Cols == b.Rows && b.Cols == c.Cols && c.covers(c.Rows, c.Cols) && b.covers(b.Rows, b.Cols))
	for cells := f.Beyond(a, nothing); len(cells) > 0; {
		row, end, used := int(cells[0].Row), 0, 0
		for ; end < len(cells) && int(cells[end].Row) == row; end++ {
			if int(cells[end].Col) < a.Cols { // a may be a view with other values in its padding
				used++
			}
		}
		combine(c.Slice(row, row+1), b, a.Row(row), cells[:used])
		cells = cells[end:]
	}
}

func combinePlain(dst, b Matrix, factors []float32, cells []Cell) {
	sums := dst.Padded(0)
	for _, cell := range cells {
		for j, y := range b.Padded(int(cell.Col)) {
			sums[j] = FMA(factors[cell.Col], y, sums[j])
		}
	}
}

// Downdate sets dst = whole − Σ h_dᵀh_d, over the listed rows d of h. dst and whole
// are K×K without padding, for K = h.Cols, and each has [Lanes] spare values after that.
func Downdate(dst, whole []float32, h Matrix, without []int32) {
	must(min(len(dst), len(whole)) >= h.Cols*h.Cols+Lanes && h.covers(h.Rows, h.Cols))
	for _, d := range without {
		must(uint(d) < uint(h.Rows))
	}
	downdate(dst, whole, h, without)
}

func downdatePlain(dst, whole []float32, h Matrix, without []int32) {
	k := h.Cols
	copy(dst[:k*k], whole)
	for _, d := range without {
		row := h.Row(int(d))
		for i, x := range row {
			for j, y := range row {
				dst[i*k+j] = FMA(-x, y, dst[i*k+j])
			}
		}
	}
}

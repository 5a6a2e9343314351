package kernel

// Transpose sets dst = srcᵀ, with zero padding.
func Transpose(dst, src Matrix) {
	must(dst.Rows == src.Cols && dst.Cols == src.Rows && dst.covers(dst.Rows, dst.Cols) && src.covers(src.Rows, src.Cols))
	transpose(dst, src)
}

func transposePlain(dst, src Matrix) {
	for j := range dst.Rows {
		row := dst.Padded(j)
		clear(row[src.Rows:])
		for i := range src.Rows {
			row[i] = src.Data[i*src.Stride+j]
		}
	}
}

// Transposed returns mᵀ in new memory.
func (m Matrix) Transposed() Matrix {
	out := NewMatrix(m.Cols, m.Rows)
	Transpose(out, m)
	return out
}

// Broadcast fills row i of dst, padding included, with values[i].
func Broadcast(dst Matrix, values []float32) {
	must(len(values) >= dst.Rows && dst.covers(dst.Rows, dst.Cols))
	broadcast(dst, values)
}

func broadcastPlain(dst Matrix, values []float32) {
	for i := range dst.Rows {
		Fill(dst.Padded(i), values[i])
	}
}

// ScaleRows multiplies row i of m by factors[i].
func ScaleRows(m Matrix, factors []float32) {
	must(len(factors) >= m.Rows && m.covers(m.Rows, m.Cols))
	scaleRows(m, factors)
}

func scaleRowsPlain(m Matrix, factors []float32) {
	for i := range m.Rows {
		for j := range m.Padded(i) {
			m.Data[i*m.Stride+j] *= factors[i]
		}
	}
}

// Standardise sets dst[d][i] = (columns[d][from+i] − centre[d])·gain[d], worked out
// in float64. It leaves dst's padding as it is.
func Standardise(dst Matrix, columns [][]float64, from int, centre, gain []float64) {
	must(from >= 0 && min(len(columns), len(centre), len(gain)) >= dst.Rows && dst.covers(dst.Rows, dst.Cols))
	for _, column := range columns[:dst.Rows] {
		must(from+dst.Cols <= len(column))
	}
	// The columns have no padding, so only whole vectors may be read from them.
	head, tail := dst, dst
	head.Cols &^= 7
	standardise(head, columns, from, centre, gain)
	if tail.Cols -= head.Cols; tail.Cols > 0 && dst.Rows > 0 {
		tail.Data = tail.Data[head.Cols:]
		standardisePlain(tail, columns, from+head.Cols, centre, gain)
	}
}

func standardisePlain(dst Matrix, columns [][]float64, from int, centre, gain []float64) {
	for d := range dst.Rows {
		row := dst.Row(d)
		for i, x := range columns[d][from:][:len(row)] {
			row[i] = float32((x - centre[d]) * gain[d])
		}
	}
}

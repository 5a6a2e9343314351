package kernel

// Pivot is a column to eliminate, and the least value that rounding may leave on its diagonal.
type Pivot = struct {
	Col   int32
	Floor float32
}

// Eliminate is Gauss–Jordan elimination without row exchanges. For each k it scales
// row k to have 1 in the column of pivots[k], and clears that column from all other rows.
func Eliminate(m Matrix, pivots []Pivot) {
	must(len(pivots) <= m.Rows && m.covers(m.Rows, m.Cols))
	for _, pivot := range pivots {
		must(uint(pivot.Col) < uint(m.Cols))
	}
	eliminate(m, pivots)
}

func eliminatePlain(m Matrix, pivots []Pivot) {
	for k, pivot := range pivots {
		row := m.Padded(k)
		inverse := 1 / Max(row[pivot.Col], pivot.Floor)
		for j := range row {
			row[j] *= inverse
		}
		for i := range m.Rows {
			if i == k {
				continue
			}
			other := m.Padded(i)[:len(row)]
			factor := other[pivot.Col]
			for j, x := range row {
				other[j] -= float32(factor * x)
			}
		}
	}
}

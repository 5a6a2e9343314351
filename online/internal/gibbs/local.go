package gibbs

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// Local is the local step on a run of at most 256 rows. It reuses its memory.
// A row's outcome depends on its readings and its key, never on the other rows.
type Local struct {
	X         kernel.Matrix // the draw of x̃
	Shown     kernel.Matrix // E[x | on] in typical activations, where on is likelier than off; else 0
	Odds      kernel.Matrix // the odds that a feature is off
	Residuals kernel.Matrix // y − x̃·G; 0 at gaps and wild readings
	Gaps      []kernel.Cell
	Wild      []kernel.Cell // readings that the row was solved without

	// Trust is less than 1 for a row that is far beyond anything known. It is empty if there is none.
	Trust []float32

	keys            []uint32
	weights         []float32 // ψ/ψ_n
	masked          []kernel.Cell
	field, expected kernel.Matrix
	byTerm          kernel.Matrix // Xᵀ
	finder          kernel.Finder
	lanes           lanes
	robust          robust
}

// Sample draws z and x for each row of values, whose gaps are listed in order.
// Row i's random numbers are keyed on key + i.
func (l *Local) Sample(c *Chain, values kernel.Matrix, gaps []kernel.Cell, key uint64) {
	l.Gaps, l.Wild = gaps, l.Wild[:0]
	l.keys = slices.Grow(l.keys[:0], kernel.Pad(values.Rows))[:kernel.Pad(values.Rows)]
	for i := range l.keys {
		l.keys[i] = uint32((key + uint64(i)) * 0xd1342543de82ef95 >> 32)
	}
	l.weights = sized(l.weights, len(l.keys))
	kernel.Fill(l.weights, 1)
	l.solve(c, values, gaps)
	if l.Trust = l.Trust[:0]; !c.Spec.Plain {
		l.doubtRows(c, l.maskWild(c, values))
	}
	if c.Spec.Noise == model.PerRow {
		l.masked = mergeCells(l.masked, gaps, l.Wild)
		l.drawRowNoise(c, l.masked)
		l.solve(c, values, l.masked)
	}
}

// solve leaves the masked cells out of the likelihood.
func (l *Local) solve(c *Chain, values kernel.Matrix, masked []kernel.Cell) {
	v, n, k := c.current(), values.Rows, c.K()
	l.reshape(n, c)
	kernel.Subtract(l.Residuals, values, kernel.Repeat(v.level))
	zeroCells(l.Residuals, masked)
	kernel.Mul(l.field, l.Residuals, v.weights)
	l.lanes.sample(c, l, masked)
	kernel.Multiply(l.Shown, l.Shown, kernel.Repeat(v.rootLambda))
	if c.Start.Sparse {
		l.finder.SparseMulAdd(l.Residuals, l.X.Columns(0, k), v.negated)
	} else {
		kernel.MulAdd(l.Residuals, l.X.Columns(0, k), v.negated)
	}
	zeroCells(l.Residuals, masked)
}

func (l *Local) reshape(rows int, c *Chain) {
	l.Residuals.Reshape(rows, c.D())
	l.field.Reshape(rows, c.K())
	l.X.Reshape(rows, c.K()+1)
	l.Shown.Reshape(rows, c.K())
	l.Odds.Reshape(rows, c.K())
}

func zeroCells(m kernel.Matrix, cells []kernel.Cell) {
	for _, cell := range cells {
		m.Data[int(cell.Row)*m.Stride+int(cell.Col)] = 0
	}
}

// Unmask puts the residuals of wild readings back, once the rows have been learned from.
func (l *Local) Unmask(c *Chain, values kernel.Matrix) {
	g := c.Draw()
	for _, cell := range l.Wild {
		residual := values.Row(int(cell.Row))[cell.Col]
		for k, x := range l.X.Row(int(cell.Row)) {
			residual -= x * g.Row(k)[cell.Col]
		}
		l.Residuals.Row(int(cell.Row))[cell.Col] = residual
	}
}

// Complete sets dst to the values, with what the features expect at each gap.
func (l *Local) Complete(c *Chain, dst *kernel.Matrix, values kernel.Matrix) {
	l.expected.Reshape(values.Rows, values.Cols)
	kernel.Mul(l.expected, l.Shown, c.Loadings())
	dst.Reshape(values.Rows, values.Cols)
	copy(dst.Data, values.Data)
	for _, gap := range l.Gaps {
		at := int(gap.Row)*dst.Stride + int(gap.Col)
		dst.Data[at] = l.expected.Data[at] + c.view.level[gap.Col]
	}
}

// copyRow sets one of l's rows to a row of another step.
func (l *Local) copyRow(row int, from *Local, fromRow int) {
	copy(l.X.Padded(row), from.X.Padded(fromRow))
	copy(l.Shown.Padded(row), from.Shown.Padded(fromRow))
	copy(l.Odds.Padded(row), from.Odds.Padded(fromRow))
	copy(l.Residuals.Padded(row), from.Residuals.Padded(fromRow))
}

// nextRows drops the cells of the first row that is listed.
func nextRows(cells []kernel.Cell) []kernel.Cell {
	end := 1
	for end < len(cells) && cells[end].Row == cells[0].Row {
		end++
	}
	return cells[end:]
}

func compareCells(a, b kernel.Cell) int {
	if a.Row != b.Row {
		return int(a.Row - b.Row)
	}
	return int(a.Col - b.Col)
}

func mergeCells(dst, a, b []kernel.Cell) []kernel.Cell {
	dst = append(append(dst[:0], a...), b...)
	if len(a) > 0 && len(b) > 0 {
		slices.SortFunc(dst, compareCells)
	}
	return dst
}

// CellsOf returns the cells of rows from to to−1.
func CellsOf(cells []kernel.Cell, from, to int) []kernel.Cell {
	first, _ := slices.BinarySearchFunc(cells, kernel.Cell{Row: int32(from)}, compareCells)
	last, _ := slices.BinarySearchFunc(cells, kernel.Cell{Row: int32(to)}, compareCells)
	return cells[first:last]
}

// AppendShifted appends the cells with by added to their rows.
func AppendShifted(dst, cells []kernel.Cell, by int) []kernel.Cell {
	for _, cell := range cells {
		dst = append(dst, kernel.Cell{Row: cell.Row + int32(by), Col: cell.Col})
	}
	return dst
}

// ChunkRows is how many rows of so many channels a local step should take, to stay in the cache.
func ChunkRows(channels int) int { return min(256, max(64, 8192/kernel.Pad(max(1, channels))&^63)) }

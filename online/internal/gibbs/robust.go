package gibbs

import (
	"math/rand/v2"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// robust is the memory of the steps that discount cells and rows.
type robust struct {
	again    *Local // solves the rows that hold a wild reading
	values   kernel.Matrix
	culprits []kernel.Cell
	cells    []kernel.Cell
	masked   []kernel.Cell
	random   rand.PCG
}

// maskWild finds readings that depart alone, and solves their rows again without
// them. A departure that many channels share is left in: it may be a new source.
// It says whether any residual was large.
func (l *Local) maskWild(c *Chain, values kernel.Matrix) (large bool) {
	const mostInARow = 3
	r := &l.robust
	for round := range mostInARow {
		previous := len(r.culprits)
		if round == 0 {
			r.culprits, previous = r.culprits[:0], 0
			for suspects := l.finder.Beyond(l.Residuals, kernel.Repeat(c.view.wildLimit)); len(suspects) > 0; {
				l.accuse(c, suspects[0].Row)
				large = true
				suspects = nextRows(suspects)
			}
		}
		for _, earlier := range r.culprits[:previous] {
			l.accuse(c, earlier.Row)
		}
		if r.culprits = slices.Delete(r.culprits, 0, previous); len(r.culprits) == 0 {
			break
		}
		l.Wild = mergeCells(l.Wild, l.Wild, r.culprits)
		l.solveCulprits(c, values)
	}
	return large
}

// A row is doubted if its residuals are more than mostDeviations in root mean square, or an
// activation is so many typical ones that its law gives it about once in a billion.
const mostDeviations = 3

var activationLimits = [...]kernel.Matrix{
	model.Gaussian: kernel.Repeat(slices.Repeat([]float32{6}, 512)),
	model.Laplace:  kernel.Repeat(slices.Repeat([]float32{14}, 512)),
}

// doubtRows sets each such row's trust to the factor that brings it back to those limits.
// One row of nonsense then teaches next to nothing, while a lasting change is taken in by degrees.
func (l *Local) doubtRows(c *Chain, largeResiduals bool) {
	doubt := func(row int32, trust float32) {
		if trust >= 1 {
			return
		}
		if len(l.Trust) == 0 {
			l.Trust = sized(l.Trust, l.X.Rows)
			kernel.Fill(l.Trust, 1)
		}
		l.Trust[row] = min(l.Trust[row], trust)
	}
	limit := activationLimits[c.Spec.Slab]
	for _, cell := range l.finder.Beyond(l.Shown, limit) {
		doubt(cell.Row, limit.Data[0]/kernel.Abs(l.Shown.Row(int(cell.Row))[cell.Col]))
	}
	if !largeResiduals {
		return
	}
	for cells := l.finder.Beyond(l.Residuals, kernel.Repeat(c.view.wildLimit)); len(cells) > 0; cells = nextRows(cells) {
		var total float32
		for d, residual := range l.Residuals.Row(int(cells[0].Row)) {
			z := residual * c.view.whitener[d]
			total += z * z
		}
		doubt(cells[0].Row, mostDeviations*kernel.Sqrt(float32(c.D())/total))
	}
}

func (l *Local) trust(row int) float32 {
	if len(l.Trust) == 0 {
		return 1
	}
	return l.Trust[row]
}

// accuse adds the row's worst reading to the culprits, if it is wild and accounts
// for a good part of what the row has beyond its noise.
func (l *Local) accuse(c *Chain, row int32) {
	const share = 0.35
	var total, largest, worst float32
	culprit := 0
	for d, residual := range l.Residuals.Row(int(row)) {
		z := residual * c.view.whitener[d]
		total, largest = total+z*z, kernel.Max(z*z, largest)
		// The features hide part of a reading's departure, and pass it to other channels.
		if left := 1 - c.Start.Leverage[d]; z*z-1 > worst*left {
			worst, culprit = (z*z-1)/left, d
		}
	}
	if largest > wildDeviations*wildDeviations && worst >= share*(total-float32(c.D())) {
		l.robust.culprits = append(l.robust.culprits, kernel.Cell{Row: row, Col: int32(culprit)})
	}
}

func (l *Local) solveCulprits(c *Chain, values kernel.Matrix) {
	r := &l.robust
	if r.again == nil {
		r.again = &Local{}
	}
	again, n := r.again, len(r.culprits)
	r.values.Reshape(n, values.Cols)
	again.keys, again.weights = slices.Grow(again.keys[:0], kernel.Pad(n))[:kernel.Pad(n)], l.weights
	r.masked = r.masked[:0]
	for i, culprit := range r.culprits {
		row := int(culprit.Row)
		copy(r.values.Padded(i), values.Padded(row))
		again.keys[i] = l.keys[row]
		r.cells = mergeCells(r.cells, CellsOf(l.Gaps, row, row+1), CellsOf(l.Wild, row, row+1))
		r.masked = AppendShifted(r.masked, r.cells, i-row)
	}
	again.solve(c, r.values, r.masked)
	for i, culprit := range r.culprits {
		l.copyRow(int(culprit.Row), again, i)
	}
}

// drawRowNoise draws each row's own variance from its residuals:
//
//	1/ψ_n | · ~ Gamma(a + D_n/2, b + Σ_d r_nd²/2)
func (l *Local) drawRowNoise(c *Chain, masked []kernel.Cell) {
	for row := range l.Residuals.Rows {
		l.robust.random.Seed(uint64(l.keys[row]), 0)
		seen, residuals := c.D()-len(CellsOf(masked, row, row+1)), l.Residuals.Row(row)
		if seen > 0 {
			precision := c.Spec.Priors.NoisePrecision(float64(seen), float64(kernel.Dot(residuals, residuals)), &l.robust.random).Rand()
			l.weights[row] = float32(c.Channels[0].Psi * precision)
		}
	}
}

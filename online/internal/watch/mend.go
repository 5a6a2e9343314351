package watch

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

const (
	wildError = 6 // the standardised error past which a reading is wild
	mostWild  = 2 // in one row and group; more than that is no glitch
)

// wild is a reading so far off that the other channels are judged without it.
type wild struct {
	Channel  int32
	Error    float32
	Patch    float32 // what turns it into the reading that was expected
	Distrust bool    // the next row is judged against that, whatever it reads
}

// stretch is how much less sure than usual a prediction was, for want of the row before.
type stretch struct {
	block.Cell
	factor float32
}

// hardRow is one group's part of a row that needs more than a matrix product.
type hardRow struct {
	*group
	first           block.Cell
	x, pull, errors []float32
	gains, limits   []float32 // standardise errors, and turn their squares into shares of a limit
	missing         []int32
	stretches       []stretch // of the whole run

	unknown     []int32 // the places of the variables that are integrated out
	inverse     triangle
	work, moves []float64
	wild        []wild
	levels      kernel.Matrix
}

// mend corrects the row's errors for gaps and wild readings, and learns from it.
func (h *hardRow) mend(how teaching) {
	h.patchWild()
	h.unknown = h.unknown[:0]
	for half, channels := range [...][]int32{h.missing, h.Missed} {
		for _, d := range channels {
			if h.Members[d].Fitted {
				h.unknown = append(h.unknown, d+int32(half*h.lag()))
			}
		}
	}
	h.solve()
	h.allowForMissed()
	worst, square, energy := h.largest()
	if how != ignored && len(h.missing) < len(h.Members) {
		h.teach(how, square, energy)
	}

	h.wild = h.wild[:0]
	for square > wildError*wildError && len(h.wild) < mostWild {
		again := slices.ContainsFunc(h.Wild, func(w wild) bool { return w.Channel == worst })
		h.wild = append(h.wild, wild{Channel: worst, Error: h.errors[worst], Distrust: !again && square*h.limits[worst] > 1})
		h.unknown = append(h.unknown, worst)
		h.solve()
		worst, square, _ = h.largest()
	}
	for k := range h.wild {
		w := &h.wild[k]
		h.errors[w.Channel], w.Patch = w.Error, float32(h.moves[len(h.moves)-len(h.wild)+k])
	}
	h.Wild, h.Missed = append(h.Wild[:0], h.wild...), append(h.Missed[:0], h.missing...)
}

// patchWild replaces the last row's wild readings by what was expected, so that a spike
// has no echo and a second one stands out. A reading that turns out to be a step stays.
func (h *hardRow) patchWild() {
	for _, w := range h.Wild {
		j := h.lag() + int(w.Channel)
		precision, pull := h.Precision.Row(j), h.pull[w.Channel]
		if w.Distrust || kernel.Abs(pull+float32(w.Patch*precision[w.Channel])) < kernel.Abs(pull) {
			h.x[j] += w.Patch
			addScaled(h.pull, precision, w.Patch)
		}
	}
}

// solve finds the moves that take the unknown variables u to their conditional mean,
// −P_uu⁻¹(Px)_u, and the errors that then remain.
func (h *hardRow) solve() {
	n := len(h.unknown)
	h.inverse, h.work, h.moves = resize(h.inverse, triangleSize(n)), resize(h.work, n), resize(h.moves, n)
	for a, i := range h.unknown {
		precision, row := h.Precision.Row(int(i)), h.inverse.row(a)
		for b := range row {
			row[b] = float64(precision[h.unknown[b]])
		}
	}
	h.inverse.invert(n, h.work)
	for a, i := range h.unknown {
		h.work[a] = -float64(h.pull[i])
	}
	h.inverse.apply(h.moves, h.work)
	copy(h.errors, h.pull)
	for a, i := range h.unknown {
		addScaled(h.errors, h.Precision.Row(int(i))[:len(h.errors)], float32(h.moves[a]))
	}
	for d, root := range h.Roots.Row(0) {
		h.errors[d] *= root
	}
	for _, i := range h.unknown {
		if int(i) < len(h.errors) {
			h.errors[i] = 0
		}
	}
}

// allowForMissed restores unit variance to the errors of channels that are back
// from a gap: integrating out their last reading has shrunk them.
func (h *hardRow) allowForMissed() {
	for _, d := range h.Missed {
		if h.errors[d] == 0 {
			continue
		}
		precision := h.Precision.Row(int(d))
		for a, i := range h.unknown {
			h.work[a] = float64(precision[i] * h.Roots.Data[d])
		}
		factor := float32(1 / math.Sqrt(max(1-h.inverse.form(h.work), 1e-4)))
		h.errors[d] *= factor
		h.stretches = append(h.stretches, stretch{block.Cell{Row: h.first.Row, Channel: h.first.Channel + d}, factor})
	}
}

// largest returns the channel with the largest standardised error, its square, and the sum of squares.
func (h *hardRow) largest() (channel int32, square, sum float32) {
	gains := h.gains[:len(h.errors)]
	for d, err := range h.errors {
		z := err * gains[d]
		z = float32(z * z)
		if sum += z; z > square {
			channel, square = int32(d), z
		}
	}
	return channel, square, sum
}

// teach learns from the row as a step of EM: unknowns stand at their conditional
// mean, and their conditional covariance is added.
func (h *hardRow) teach(how teaching, square, energy float32) {
	for a, i := range h.unknown {
		h.x[i] += float32(h.moves[a])
	}
	weight := h.weight(how, square, energy)
	for a, i := range h.unknown {
		for b, covariance := range h.inverse.row(a) {
			j, added := h.unknown[b], float32(covariance*h.Honesty*float64(weight))
			if h.Scatter.Row(int(i))[j] += added; i != j {
				h.Scatter.Row(int(j))[i] += added
			}
		}
	}
	h.learn(h.x, h.missing, weight)
}

// weight is how much the row counts. It bounds what any one row can do to the model,
// and past a mean squared error of usual it falls so fast that grosser rows teach less.
func (h *hardRow) weight(how teaching, square, energy float32) float32 {
	const gross, absurd = 30, 300
	if how == trusting {
		return min(1, absurd*absurd/max(square, 1))
	}
	if how == cautious && square <= wildError*wildError {
		return 1
	}
	usual := float32(20)
	if how == wary {
		n := len(h.errors)
		h.levels.Reshape(1, n)
		kernel.Mul(h.levels, kernel.Matrix{Rows: 1, Cols: n, Data: h.x}, h.Levels)
		usual, energy = 1.5, 0
		for _, z := range h.levels.Row(0) {
			energy += float32(z * z)
		}
	}
	calm := min(1, usual*float32(max(h.Fitted, 1))/max(energy, 1))
	return min(calm*calm, gross*gross/max(square, 1))
}

package watch

import (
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
	x, pull, errors []float32        // padded
	gains, limits   []float32        // standardise errors, and turn their squares into shares of a limit
	missing, missed block.ChannelSet // in this row and the one before
	stretches       []stretch        // of the whole run

	unknown int                // how many of the group's pivots are integrated out of this row
	roots   [groupSize]float32 // turn the pull into errors; zero for what is unknown
	steady  bool               // unknown and roots are those of a row that lacks just what was missed
	moves   []float32
	wild    []wild

	levels, inverse, covariance kernel.Matrix
}

// mend corrects the row's errors for gaps and wild readings, and learns from it.
// Unless it is odd, it stands for so many rows.
func (h *hardRow) mend(how teaching, standsFor float32) {
	if h.missing == block.FirstChannels(len(h.Members)) {
		h.Wild, h.steady = h.Wild[:0], false
		h.noteMissed()
		return
	}
	h.patchWild()
	if !h.steady || h.missing != h.missed {
		h.leaveOutGaps()
	}
	h.wild = h.wild[:0]
	if h.solve(0) {
		h.setWildAside(how)
	} else if how != ignored && standsFor > 0 {
		h.teach(how, standsFor, 0, 0)
	}
	h.Wild = append(h.Wild[:0], h.wild...)
	h.noteMissed()
}

// setWildAside learns from a row with wild readings, and then judges the others without them.
func (h *hardRow) setWildAside(how teaching) {
	worst, square, energy := h.largest()
	if how != ignored {
		h.teach(how, 1, square, energy)
	}
	for {
		again := slices.ContainsFunc(h.Wild, func(w wild) bool { return w.Channel == worst })
		h.wild = append(h.wild, wild{Channel: worst, Error: h.errors[worst], Distrust: !again && square*h.limits[worst] > 1})
		h.roots[worst], h.steady = 0, false
		h.leaveOut(int(worst))
		h.factorise()
		if !h.solve(h.unknown-1) || len(h.wild) == mostWild {
			break
		}
		worst, square, _ = h.largest()
	}
	for k, move := range h.movesFrom(h.unknown - len(h.wild)) {
		w := &h.wild[k]
		h.errors[w.Channel], w.Patch = w.Error, move
	}
}

// noteMissed moves on to the next row.
func (h *hardRow) noteMissed() {
	if h.missing == h.missed {
		return
	}
	still := h.Missed[:0]
	for _, d := range h.Missed {
		if h.missing.Has(int(d)) {
			still = append(still, d)
		}
	}
	for d := range (h.missing &^ h.missed).All {
		still = append(still, int32(d))
	}
	h.Missed, h.missed = still, h.missing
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

// leaveOutGaps lists the unknowns with the oldest gaps first. Those are the likeliest
// to last, so most of the factor serves again in the next row.
func (h *hardRow) leaveOutGaps() {
	lag, lasting, back := h.lag(), h.missing&h.missed&h.Predicted, h.missed&^h.missing&h.Predicted
	copy(h.roots[:], h.Roots.Data)
	h.unknown, h.steady = 0, h.missing == h.missed
	for _, d := range h.Missed {
		if lasting.Has(int(d)) {
			h.roots[d] = 0
			h.leaveOut(lag + int(d))
			h.leaveOut(int(d))
		}
	}
	for d := range back.All {
		h.leaveOut(lag + d)
	}
	for d := range (h.missing &^ h.missed & h.Predicted).All {
		h.roots[d] = 0
		h.leaveOut(d)
	}
	h.factorise()
	for d := range back.All {
		h.allowForMissed(d)
	}
}

// leaveOut makes the variable at a place the next unknown.
func (h *hardRow) leaveOut(place int) {
	if h.unknown >= h.factored || int(h.pivots[h.unknown].Col) != place {
		h.pivots[h.unknown].Col, h.factored = int32(place), min(h.factored, h.unknown)
	}
	h.unknown++
}

// factorise extends the factor to all the unknowns.
func (h *hardRow) factorise() {
	if h.factored < h.unknown {
		kernel.Eliminate(&h.factor, &h.Precision, h.pivots[:h.unknown], h.factored)
		h.factored = h.unknown
	}
}

// solve integrates the unknowns from the given one on out of the errors, and says whether any is then wild.
func (h *hardRow) solve(from int) bool {
	return kernel.Condition(h.pull, &h.factor, h.pivots[:h.unknown], from, h.errors, h.roots[:], h.gains, wildError)
}

// movesFrom returns what takes each unknown, from the given one on, to its conditional mean.
func (h *hardRow) movesFrom(first int) []float32 {
	pivots := h.pivots[first:h.unknown]
	h.moves = resize(h.moves, len(pivots))
	for j := len(pivots) - 1; j >= 0; j-- {
		row, sum := h.factor.Data[(first+j)*h.factor.Stride:], pivots[j].Pull
		for k := len(pivots) - 1; k > j; k-- {
			sum += float32(row[pivots[k].Col] * h.moves[k])
		}
		h.moves[j] = -sum * pivots[j].Root
	}
	return h.moves
}

// allowForMissed restores unit variance to the error of a channel that is back
// from a gap: integrating out its last reading has shrunk it.
func (h *hardRow) allowForMissed(d int) {
	var lost float32
	column, stride := h.factor.Data[d:], h.factor.Stride
	for k := range h.unknown {
		lost += float32(column[k*stride] * column[k*stride])
	}
	factor := 1 / kernel.Sqrt(kernel.Max(1-lost/h.Precision.Data[d*stride+d], 1e-4))
	h.roots[d] *= factor
	h.stretches = append(h.stretches, stretch{block.Cell{Row: h.first.Row, Channel: h.first.Channel + int32(d)}, factor})
}

// largest returns the channel with the largest standardised error, its square, and the sum of squares.
func (h *hardRow) largest() (channel int32, square, sum float32) {
	gains := h.gains[:len(h.Members)]
	for d, err := range h.errors[:len(gains)] {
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
func (h *hardRow) teach(how teaching, standsFor, square, energy float32) {
	n := h.unknown
	unknown := h.pivots[:n]
	for a, move := range h.movesFrom(0) {
		h.x[unknown[a].Col] += move
	}
	weight := float32(standsFor * h.weight(how, square, energy))
	if h.learn(h.x, h.missing, weight); n == 0 {
		return
	}
	h.inverse.Reshape(n, n)
	h.covariance.Reshape(n, n)
	clear(h.inverse.Data)
	for a := range n {
		h.inverse.Data[a*h.inverse.Stride+a] = 1
	}
	kernel.Unwind(&h.inverse, &h.factor, unknown)
	kernel.TransMul(h.covariance, h.inverse, h.inverse)
	scale := weight * float32(h.Honesty)
	for a, u := range unknown {
		scatter := h.Scatter.Data[int(u.Col)*h.Scatter.Stride:]
		for b, covariance := range h.covariance.Data[a*h.covariance.Stride:][:n] {
			scatter[unknown[b].Col] += float32(covariance * scale)
		}
	}
}

// weight is how much the row counts. It bounds what any one row can do to the model,
// and past a mean squared error of usual it falls so fast that grosser rows teach less.
func (h *hardRow) weight(how teaching, square, energy float32) float32 {
	const gross, absurd = 30, 300
	if how == trusting {
		return min(1, absurd*absurd/max(square, 1))
	}
	if how != wary && square <= wildError*wildError {
		return 1
	}
	usual := float32(20)
	if how == wary {
		n := len(h.Members)
		h.levels.Reshape(1, n)
		kernel.Mul(h.levels, kernel.Matrix{Rows: 1, Cols: n, Data: h.x}, h.Levels)
		usual, energy = 1.2, 0
		for _, z := range h.levels.Row(0) {
			energy += float32(z * z)
		}
	}
	calm := min(1, usual*float32(max(h.Predicted.Count(), 1))/max(energy, 1))
	return min(calm*calm, gross*gross/max(square, 1))
}

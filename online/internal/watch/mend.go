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
	x, pull, errors []float32
	gains, limits   []float32 // standardise errors, and turn their squares into shares of a limit
	missing         []int32
	stretches       []stretch // of the whole run

	unknown []kernel.Pivot // the places of the variables that are integrated out
	system  kernel.Matrix
	wild    []wild
	levels  kernel.Matrix
}

// mend corrects the row's errors for gaps and wild readings, and learns from it.
func (h *hardRow) mend(how teaching) {
	if len(h.missing) == len(h.Members) {
		h.Wild, h.Missed = h.Wild[:0], append(h.Missed[:0], h.missing...)
		return
	}
	h.patchWild()
	h.unknown = h.unknown[:0]
	for half, channels := range [...][]int32{h.missing, h.Missed} {
		for _, d := range channels {
			if h.Members[d].Fitted {
				h.leaveOut(d + int32(half*h.lag()))
			}
		}
	}
	h.solve()
	h.allowForMissed()
	worst, square, energy := h.largest()
	if how != ignored {
		h.teach(how, square, energy)
	}

	h.wild = h.wild[:0]
	for square > wildError*wildError && len(h.wild) < mostWild {
		again := slices.ContainsFunc(h.Wild, func(w wild) bool { return w.Channel == worst })
		h.wild = append(h.wild, wild{Channel: worst, Error: h.errors[worst], Distrust: !again && square*h.limits[worst] > 1})
		h.leaveOut(worst)
		h.solve()
		worst, square, _ = h.largest()
	}
	for k := range h.wild {
		w := &h.wild[k]
		h.errors[w.Channel], w.Patch = w.Error, h.solved(len(h.unknown))[len(h.unknown)-len(h.wild)+k]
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

func (h *hardRow) leaveOut(place int32) {
	h.unknown = append(h.unknown, kernel.Pivot{Col: place, Floor: 1e-6 * h.Precision.Row(int(place))[place]})
}

// solve integrates out the unknown variables u, by eliminating their columns:
//
//	P_u·    I          P_uu⁻¹P_u·    P_uu⁻¹
//	(Px)ᵀ   0    →     (Px′)ᵀ        (x′ − x)_uᵀ
//
// where x′ has the unknowns at their conditional mean.
func (h *hardRow) solve() {
	n, width := len(h.unknown), len(h.pull)
	h.system.Reshape(n+1, width+n)
	for a := range n + 1 {
		row := h.system.Padded(a)
		clear(row[width:])
		if a < n {
			copy(row, h.Precision.Row(int(h.unknown[a].Col)))
			row[width+a] = 1
		} else {
			copy(row, h.pull)
		}
	}
	kernel.Eliminate(h.system, h.unknown)
	errors, pull := h.errors, h.system.Row(n)[:len(h.errors)]
	for d, root := range h.Roots.Data[:len(errors)] {
		errors[d] = pull[d] * root
	}
	for _, u := range h.unknown {
		if int(u.Col) < len(errors) {
			errors[u.Col] = 0
		}
	}
}

// solved returns row a of P_uu⁻¹, or after the last of them the unknowns' moves.
func (h *hardRow) solved(a int) []float32 {
	return h.system.Data[a*h.system.Stride+len(h.pull):][:len(h.unknown)]
}

// allowForMissed restores unit variance to the errors of channels that are back
// from a gap: integrating out their last reading has shrunk them.
func (h *hardRow) allowForMissed() {
	for _, d := range h.Missed {
		if h.errors[d] == 0 {
			continue
		}
		precision, lost := h.Precision.Row(int(d)), float32(0)
		for a, u := range h.unknown {
			lost += float32(precision[u.Col] * h.system.Data[a*h.system.Stride+int(d)])
		}
		factor := 1 / kernel.Sqrt(kernel.Max(1-lost/precision[d], 1e-4))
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
	unknown := h.unknown
	for a, move := range h.solved(len(unknown)) {
		h.x[unknown[a].Col] += move
	}
	weight := h.weight(how, square, energy)
	scale := weight * float32(h.Honesty)
	for a, u := range unknown {
		scatter := h.Scatter.Data[int(u.Col)*h.Scatter.Stride:]
		for b, covariance := range h.solved(a) {
			scatter[unknown[b].Col] += float32(covariance * scale)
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

package watch

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// regression predicts each reading from the other channels and from the row before.
// It serves feeds with memory, where that is far sharper than the sources alone.
type regression struct {
	Groups []group

	// Scratch for one group and one run of rows.
	centred, pulls kernel.Matrix // x and Px
	sizes          kernel.Matrix // the standardised errors
	finder         kernel.Finder
	wildLimit      []float32
	missing        []block.ChannelSet // by row
	row            hardRow
	work           []float64 // for fits
}

// teaching says how far rows are learned from.
type teaching uint8

const (
	ignored  teaching = iota
	wary              // in a long alarm: rows count less the further they lie from the usual level
	cautious          // rows with gross errors count less
	routine           // the same in a quiet spell, when a long feed learns from a sample of its rows
	trusting          // only absurd rows do
)

func (r *regression) grow(channels int) {
	for len(r.Groups)*groupSize < channels {
		r.Groups = append(r.Groups, group{})
	}
	for i := range r.Groups {
		if size := min(groupSize, channels-i*groupSize); size > len(r.Groups[i].Members) {
			r.Groups[i].grow(size)
		}
	}
}

// startAt takes a first row for the means, so that the first sums are of small numbers.
func (r *regression) startAt(values []float32, gaps []block.Cell) {
	for d, value := range values {
		if g := &r.Groups[d/groupSize]; !hasChannel(gaps, int32(d)) {
			g.Mean.Data[d%groupSize], g.Mean.Data[g.lag()+d%groupSize] = value, value
		}
	}
}

// columns returns a view of n columns of m, from a multiple of the vector width.
func columns(m kernel.Matrix, first, n int) kernel.Matrix {
	return kernel.Matrix{Rows: m.Rows, Cols: n, Stride: m.Stride, Data: m.Data[first:]}
}

// predict fills in a run's errors, learns from its rows, and adds to its absent cells
// those that it cannot predict. last is the row before the run.
func (r *regression) predict(run *run, last kernel.Matrix, scales *scales, how teaching) {
	if r.wildLimit == nil {
		r.wildLimit = slices.Repeat([]float32{wildError}, groupSize)
	}
	r.row.stretches = r.row.stretches[:0]
	r.missing = resize(r.missing, run.values.Rows)
	for index := range r.Groups {
		g, first := &r.Groups[index], index*groupSize
		clear(r.missing)
		for _, cell := range run.absent {
			if d := uint(cell.Channel) - uint(first); d < groupSize {
				r.missing[cell.Row] |= 1 << d
			}
		}
		n := len(g.Members)
		r.centre(g, columns(run.values, first, n), columns(last, first, n))
		r.predictGroup(g, run.first, first, columns(run.errors, first, n), columns(scales.Sift, first, n), how)
		if unfitted := block.FirstChannels(n) &^ g.Predicted; unfitted != 0 {
			for i, missing := range r.missing {
				for d := range (unfitted &^ missing).All {
					run.added = append(run.added, block.Cell{Row: int32(i), Channel: int32(first + d)})
				}
			}
			run.mergeAbsent()
		}
	}
}

// centre lays out a group's variables for a run of rows, with zero for what is absent.
func (r *regression) centre(g *group, values, last kernel.Matrix) {
	n, rows, lag := len(g.Members), values.Rows, g.lag()
	r.centred.Reshape(rows, 2*lag)
	mean := kernel.Repeat(g.Mean.Data[lag:])
	kernel.Subtract(columns(r.centred, 0, n), values, kernel.Repeat(g.Mean.Data[:lag]))
	kernel.Subtract(columns(r.centred.Slice(0, 1), lag, n), last, mean)
	if rows > 1 {
		kernel.Subtract(columns(r.centred.Slice(1, rows), lag, n), values, mean)
	}
	missed := g.missedSet()
	for i, missing := range r.missing {
		if missing|missed != 0 {
			x := r.centred.Data[i*2*lag:]
			for d := range missing.All {
				x[d] = 0
			}
			for d := range missed.All {
				x[lag+d] = 0
			}
		}
		missed = missing
	}
}

// pull works out Px for a run of rows. Its second half is needed only after a gap.
func (r *regression) pull(g *group) {
	n, lag, lacking := len(g.Members), g.lag(), g.missedSet()
	for _, missing := range r.missing {
		lacking |= missing
	}
	needed := lag
	if lacking&g.Predicted != 0 {
		needed *= 2
	}
	r.pulls.Reshape(r.centred.Rows, 2*lag)
	pulls, precision := columns(r.pulls, 0, needed), columns(g.Precision, 0, needed)
	if n == lag {
		kernel.Mul(pulls, r.centred, precision)
		return
	}
	kernel.Mul(pulls, columns(r.centred, 0, n), precision.Slice(0, n))
	kernel.MulAdd(pulls, columns(r.centred, lag, n), precision.Slice(lag, lag+n))
}

// predictGroup works out the errors of all rows at once, and then mends the rows
// that a gap or a wild reading touches.
func (r *regression) predictGroup(g *group, firstRow int64, first int, errors, sift kernel.Matrix, how teaching) {
	lag, h := g.lag(), &r.row
	r.pull(g)
	r.sizes.Reshape(errors.Rows, len(g.Members))
	kernel.Multiply(errors, r.pulls, kernel.Repeat(g.Roots.Data))
	var wild []kernel.Cell // sought only among rows that are not mended anyway
	if r.whole(g) {
		kernel.Multiply(r.sizes, errors, kernel.Repeat(sift.Padded(kernel.SiftGain)))
		wild = r.finder.Beyond(r.sizes, kernel.Repeat(r.wildLimit))
	}
	h.group, h.gains, h.limits = g, sift.Padded(kernel.SiftGain), sift.Row(kernel.SiftSpikeGain)
	h.missed, h.steady = g.missedSet(), false
	g.factor.Reshape(2*len(g.Members), 2*lag)
	for i, missing := range r.missing {
		hard := how == wary || missing|h.missed != 0 || len(g.Wild) > 0
		for ; len(wild) > 0 && int(wild[0].Row) == i; wild = wild[1:] {
			hard = true
		}
		standsFor := float32(1)
		if how == routine {
			standsFor = g.Thinning.standsFor(firstRow+int64(i), block.FirstChannels(len(g.Members))&^missing)
		}
		switch {
		case hard:
			h.first, h.missing = block.Cell{Row: int32(i), Channel: int32(first)}, missing
			h.x, h.pull, h.errors = r.centred.Data[i*2*lag:][:2*lag], r.pulls.Data[i*2*lag:][:2*lag], errors.Data[i*errors.Stride:][:lag]
			h.mend(how, standsFor)
		case how != ignored && standsFor > 0:
			g.learn(r.centred.Row(i), 0, standsFor)
		}
	}
}

// whole says whether some row of the run, and the row before it, has all of a group's readings.
func (r *regression) whole(g *group) bool {
	missed := g.missedSet()
	for _, missing := range r.missing {
		if missing|missed == 0 {
			return true
		}
		missed = missing
	}
	return false
}

// unit returns what an error of 1 in a cell of the current run is in readings.
func (r *regression) unit(cell block.Cell) float32 {
	unit := r.Groups[cell.Channel/groupSize].Roots.Data[cell.Channel%groupSize]
	for _, s := range r.row.stretches {
		if s.Cell == cell {
			return unit * s.factor
		}
	}
	return unit
}

// mean returns a channel's mean reading.
func (r *regression) mean(channel int32) float32 {
	return r.Groups[channel/groupSize].Mean.Data[channel%groupSize]
}

// levelError returns a reading's error from the same row's other readings alone,
// standardised and as a difference.
func (r *regression) levelError(channel int32, values []float32) (z, difference float32) {
	g, first, d := &r.Groups[channel/groupSize], int(channel)/groupSize*groupSize, channel%groupSize
	if !g.Members[d].Fitted {
		return 0, 0
	}
	for e := range g.Members {
		if !slices.Contains(g.Missed, int32(e)) {
			z += float32(g.Levels.Row(e)[d] * (values[first+e] - g.Mean.Data[e]))
		}
	}
	return z, z / g.Levels.Row(int(d))[d]
}

// weighLevel multiplies a change in the readings by their precision within one row.
func (r *regression) weighLevel(change []float32) []float32 {
	weights := make([]float32, len(change))
	for i := range r.Groups {
		g, own := &r.Groups[i], weights[i*groupSize:]
		for e := range g.Members {
			addScaled(own, g.Levels.Row(e), change[i*groupSize+e])
		}
		for d := range g.Members {
			own[d] *= g.Levels.Row(d)[d]
		}
	}
	return weights
}

// refit fits the groups that are due, or all of them.
func (r *regression) refit(all bool, row int64, halfLife float64, rests []rest) {
	for i := range r.Groups {
		if g := &r.Groups[i]; all || g.due(halfLife) {
			g.merge(halfLife)
			g.fit(rests[i*groupSize:], &r.work)
			g.thin(row)
		}
	}
}

// shift moves each channel's mean by a jump.
func (r *regression) shift(jump []float32, halfLife float64, rests []rest) {
	for i := range r.Groups {
		g := &r.Groups[i]
		g.merge(halfLife)
		g.shift(jump[i*groupSize:])
		g.Thinning = thinning{}
		g.fit(rests[i*groupSize:], &r.work)
	}
}

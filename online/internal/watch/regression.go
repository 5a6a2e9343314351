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
	cells          []block.Cell // the group's absent cells
	row            hardRow
}

// teaching says how far rows are learned from.
type teaching uint8

const (
	ignored  teaching = iota
	wary              // in a long alarm: rows count less the further they lie from the usual level
	cautious          // rows with gross errors count less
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
	known := len(run.absent)
	for index := range r.Groups {
		g, first := &r.Groups[index], index*groupSize
		r.cells = r.cells[:0]
		for _, cell := range run.absent[:known] {
			if cell.Channel -= int32(first); cell.Channel >= 0 && cell.Channel < groupSize {
				r.cells = append(r.cells, cell)
			}
		}
		n := len(g.Members)
		r.centre(g, columns(run.values, first, n), columns(last, first, n))
		r.predictGroup(g, first, columns(run.errors, first, n), columns(scales.Sift, first, n), how)
		for d := range int32(n) {
			for i := int32(0); !g.Members[d].Fitted && int(i) < run.values.Rows; i++ {
				if !hasChannel(cellsOfRow(r.cells, i), d) {
					run.absent = append(run.absent, block.Cell{Row: i, Channel: int32(first) + d})
				}
			}
		}
	}
	if len(run.absent) > known {
		slices.SortFunc(run.absent, compareCells)
	}
}

// centre lays out a group's variables for a run of rows, with zero for what is absent.
func (r *regression) centre(g *group, values, last kernel.Matrix) {
	n, rows, lag := len(g.Members), values.Rows, g.lag()
	r.centred.Reshape(rows, 2*lag)
	before, mean := columns(r.centred, lag, n), kernel.Repeat(g.Mean.Data[lag:])
	kernel.Subtract(columns(r.centred, 0, n), values, kernel.Repeat(g.Mean.Data[:lag]))
	kernel.Subtract(columns(r.centred.Slice(0, 1), lag, n), last, mean)
	if rows > 1 {
		kernel.Subtract(columns(r.centred.Slice(1, rows), lag, n), values, mean)
	}
	for _, d := range g.Missed {
		before.Row(0)[d] = 0
	}
	for _, cell := range r.cells {
		r.centred.Row(int(cell.Row))[cell.Channel] = 0
		if next := int(cell.Row) + 1; next < rows {
			before.Row(next)[cell.Channel] = 0
		}
	}
}

// predictGroup works out the errors of all rows at once, and then mends the rows
// that a gap or a wild reading touches.
func (r *regression) predictGroup(g *group, first int, errors, sift kernel.Matrix, how teaching) {
	n, needed := len(g.Members), g.lag()
	if len(r.cells)+len(g.Missed) > 0 {
		needed *= 2
	}
	r.pulls.Reshape(errors.Rows, 2*g.lag())
	if needed < r.pulls.Cols {
		clear(r.pulls.Data)
	}
	r.sizes.Reshape(errors.Rows, n)
	kernel.Mul(columns(r.pulls, 0, needed), r.centred, columns(g.Precision, 0, needed))
	kernel.Multiply(errors, r.pulls, kernel.Repeat(g.Roots.Data))
	kernel.Multiply(r.sizes, errors, kernel.Repeat(sift.Padded(kernel.SiftGain)))
	wild, cells, h := r.finder.Beyond(r.sizes, kernel.Repeat(r.wildLimit)), r.cells, &r.row
	h.group, h.gains, h.limits = g, sift.Row(kernel.SiftGain), sift.Row(kernel.SiftSpikeGain)
	for i := range int32(errors.Rows) {
		hard := how == wary || len(g.Missed)+len(g.Wild) > 0
		for h.missing = h.missing[:0]; len(cells) > 0 && cells[0].Row == i; cells = cells[1:] {
			h.missing, hard = append(h.missing, cells[0].Channel), true
		}
		for ; len(wild) > 0 && wild[0].Row == i; wild = wild[1:] {
			hard = true
		}
		switch {
		case hard:
			h.first = block.Cell{Row: i, Channel: int32(first)}
			h.x, h.pull, h.errors = r.centred.Row(int(i)), r.pulls.Row(int(i)), errors.Row(int(i))
			h.mend(how)
		case how != ignored:
			g.learn(r.centred.Row(int(i)), nil, 1)
		}
	}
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
func (r *regression) refit(all bool, halfLife float64, rests []rest) {
	for i := range r.Groups {
		if g := &r.Groups[i]; all || g.due(halfLife) {
			g.merge(halfLife)
			g.fit(rests[i*groupSize:])
		}
	}
}

// shift moves each channel's mean by a jump.
func (r *regression) shift(jump []float32, halfLife float64, rests []rest) {
	for i := range r.Groups {
		g := &r.Groups[i]
		g.merge(halfLife)
		g.shift(jump[i*groupSize:])
		g.fit(rests[i*groupSize:])
	}
}

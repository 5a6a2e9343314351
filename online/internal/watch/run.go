package watch

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// run is some consecutive rows within one tick, on their way through the monitor.
// Its cells count rows from its own first.
type run struct {
	first                 int64
	learn                 bool
	priming               bool // the rows only teach, and have no results
	values                kernel.Matrix
	residuals             kernel.Matrix
	errors                kernel.Matrix
	gaps                  []block.Cell
	absent                []block.Cell  // cells without an error: gaps, stuck sensors and unfitted channels
	added                 []block.Cell  // more of those, in order, until they are merged in
	moved, merged         []block.Cell  // hold gaps and absent when they differ from the block's
	known                 []*namedAlarm // the named fault that each row shows; empty if none does
	changes               []change
	suspects              []suspect // scratch for blame
	faults                []block.Fault
	noiseSD               []float32
	surges                []kernel.Cell // activations past their limit
	loadings, activations kernel.Matrix
	channels              *scales

	// Each row's statistics, as shares of their limits.
	oddest, burst, unrest []float32
}

// judged says whether a channel has been read for long enough to be called stuck.
func (r *run) judged(channel int32) bool {
	return !r.priming && r.channels.Channels[channel].Weight >= 2*minReadings
}

func compareCells(a, b block.Cell) int {
	if a.Row != b.Row {
		return int(a.Row - b.Row)
	}
	return int(a.Channel - b.Channel)
}

// cellsOfRow returns the cells of one row, from a list in order.
func cellsOfRow(cells []block.Cell, row int32) []block.Cell {
	return cells[cellsBefore(cells, row):cellsBefore(cells, row+1)]
}

// cellsBefore counts the cells that lie before a row, in a list in order.
func cellsBefore(cells []block.Cell, row int32) int {
	low, high := 0, len(cells)
	for low < high {
		if middle := (low + high) / 2; cells[middle].Row < row {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// cut points the run at rows from to to−1 of a block.
func (r *run) cut(rows *block.Rows, from, to int) {
	r.first, r.learn = rows.First+int64(from), rows.Learn
	r.values, r.residuals = rows.Values.Slice(from, to), rows.Residuals.Slice(from, to)
	r.faults, r.changes = r.faults[:0], r.changes[:0]
	if r.gaps = rows.Gaps[cellsBefore(rows.Gaps, int32(from)):cellsBefore(rows.Gaps, int32(to))]; from > 0 {
		r.moved = resize(r.moved, len(r.gaps))
		for k, gap := range r.gaps {
			r.moved[k] = block.Cell{Row: gap.Row - int32(from), Channel: gap.Channel}
		}
		r.gaps = r.moved
	}
	for _, fault := range rows.Faults {
		if fault.Row -= int32(from); fault.Row >= 0 && int(fault.Row) < to-from {
			r.faults = append(r.faults, fault)
		}
	}
	r.absent = r.gaps
	r.burst = resize(r.burst, to-from)
	r.activations, r.surges = kernel.Matrix{}, nil
	if rows.Activations.Cols > 0 {
		r.activations = rows.Activations.Slice(from, to)
	}
}

// mergeAbsent moves the added cells into the absent ones.
func (r *run) mergeAbsent() {
	if len(r.added) == 0 {
		return
	}
	old, added := len(r.absent)-1, r.added
	r.merged = extend(append(r.merged[:0], r.absent...), len(added))
	r.absent, r.added = r.merged, added[:0]
	for k := len(added) - 1; k >= 0; k-- {
		for ; old >= 0 && compareCells(r.absent[old], added[k]) > 0; old-- {
			r.absent[old+k+1] = r.absent[old]
		}
		r.absent[old+k+1] = added[k]
	}
}

func (r *run) knownAt(i int32) *namedAlarm {
	if len(r.known) == 0 {
		return nil
	}
	return r.known[i]
}

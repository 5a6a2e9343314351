package online

import (
	"slices"
	"sync"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
	"github.com/buffet-io/buffet/online/internal/fill"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// recentRows is how many of the latest rows a stream keeps whole.
const recentRows = WarmUpRows

// workspace is the memory that a batch needs while it is observed. Streams share
// them, so that an idle one costs only its state.
type workspace struct {
	local               gibbs.Local
	strip, completed    kernel.Matrix
	gapFinder, onFinder kernel.Finder
	chunkGaps           []kernel.Cell
	block               block.Rows
	estimates           []fill.Estimate
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// take scores and learns from some of the rows that start at from, and returns how many.
func (s *Stream) take(from, rows int, learn bool, w *workspace, results *Results) int {
	st := &s.state
	rows = s.binding.untilFirstMove(&st.Channels, from, rows)
	s.binding.countWaiting(&st.Channels, from, rows)
	at := int(st.Rows % recentRows)
	values := st.Recent.Slice(at, at+rows)
	gaps := s.binding.standardise(&st.Channels, values, from, w)

	sequential, chunk := learn && st.Config.Update == Sequential, gibbs.ChunkRows(values.Cols)
	if sequential {
		chunk = 1
	} else if len(gaps) > rows {
		chunk = rows // gaps are summed by channel, which goes faster on many rows
	}
	for first := 0; first < rows; first += chunk {
		row, part := st.Rows+int64(first), values.Slice(first, min(rows, first+chunk))
		partGaps := gaps
		if chunk < rows {
			w.chunkGaps = gibbs.AppendShifted(w.chunkGaps[:0], gibbs.CellsOf(gaps, first, first+chunk), -first)
			partGaps = w.chunkGaps
		}
		w.local.Sample(st.Chain, part, partGaps, s.localKey(row))
		if learn && !sequential {
			st.Chain.Add(&w.local)
		}
		s.handOn(row, part, learn, w, results)
		if sequential {
			st.Chain.AddRow(&w.local, s.random(row, forRowUpdate))
		}
	}
	if learn {
		s.binding.keepEarly(&st.Channels, from, rows)
		st.Store.Offer(values, st.Config.HalfLife)
	}
	if st.Rows += int64(rows); !learn {
		st.Schedule.LearnedFrom = st.Rows
	}
	return rows
}

func (s *Stream) localKey(row int64) uint64 {
	return s.state.Config.Seed*0x9e3779b97f4a7c15 + uint64(row)
}

// handOn turns a local step into results: activations, scores, alarms and fills.
func (s *Stream) handOn(first int64, values kernel.Matrix, learn bool, w *workspace, results *Results) {
	st, l, b := &s.state, &w.local, &w.block
	l.Unmask(st.Chain, values)
	if len(l.Gaps) > 0 {
		l.Complete(st.Chain, &w.completed, values)
		values = w.completed
	}
	*b = block.Rows{
		First: first - st.Origin, Learn: learn, Values: values, Residuals: l.Residuals, NoiseSD: st.Chain.NoiseSD(),
		Gaps: blockCells(b.Gaps, l.Gaps), Wild: blockCells(b.Wild, l.Wild),
		Loadings: st.Chain.Loadings(), Activations: l.Shown, Structure: st.Schedule.Changes, Faults: b.Faults[:0],
	}
	if b.First >= WarmUpRows {
		s.appendActivations(w, results)
	}
	s.watch(b, results)
	s.appendFills(w, results)
}

func blockCells(dst []block.Cell, cells []kernel.Cell) []block.Cell {
	dst = slices.Grow(dst[:0], len(cells))[:len(cells)]
	for i, cell := range cells {
		dst[i] = block.Cell{Row: cell.Row, Channel: cell.Col}
	}
	return dst
}

var noLimit = kernel.Repeat(make([]float32, MaxSources))

func (s *Stream) appendActivations(w *workspace, results *Results) {
	// Noise makes a rare source look this sure about once in a billion rows.
	const sureOdds = 1e-3
	l, features, first := &w.local, s.state.Features, s.state.Origin+w.block.First
	on := w.onFinder.Beyond(l.Shown, noLimit)
	count := len(results.Activations)
	out := slices.Grow(results.Activations, len(on))[:count+len(on)]
	for _, cell := range on {
		at, feature := int(cell.Row)*l.Shown.Stride+int(cell.Col), &features[cell.Col]
		odds, value := l.Odds.Data[at], l.Shown.Data[at]
		if feature.ID == 0 {
			continue
		}
		out[count] = Activation{Row: first + int64(cell.Row), Source: int32(feature.ID), Probability: 1 / (1 + odds), Value: value}
		count++
		if (feature.SureRows < rowsToReturn || feature.Fault) && odds < sureOdds {
			feature.SureRows = min(feature.SureRows+1, rowsToReturn)
			if feature.Fault {
				w.block.Faults = append(w.block.Faults, block.Fault{Row: cell.Row, Source: feature.ID, Name: feature.Name, Value: value})
			}
		}
	}
	results.Activations = out[:count]
}

func (s *Stream) appendFills(w *workspace, results *Results) {
	w.estimates = s.state.Filler.Observe(&w.block, w.estimates[:0])
	for i, estimate := range w.estimates {
		gap := w.block.Gaps[i]
		slot := s.state.Channels.Slots[gap.Channel]
		results.Fills = append(results.Fills, Fill{
			Row: s.state.Origin + w.block.First + int64(gap.Row), Channel: int32(slot.Channel),
			Value: slot.reading(estimate.Value), Low: slot.reading(estimate.Low), High: slot.reading(estimate.High),
		})
	}
}

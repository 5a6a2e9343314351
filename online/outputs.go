package online

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// handOn turns a local step into results: activations, scores, alarms and fills.
func (s *Stream) handOn(c *chunk, learn bool, w *workspace, results *Results) {
	st, l, b, values := &s.state, &c.Local, &w.block, c.values
	l.Unmask(st.Chain, values)
	if len(l.Gaps) > 0 {
		l.Complete(st.Chain, &w.completed, values)
		values = w.completed
	}
	*b = block.Rows{
		First: c.first - st.Origin, Learn: learn, Values: values, Residuals: l.Residuals, NoiseSD: st.Chain.NoiseSD(),
		Gaps: blockCells(b.Gaps, l.Gaps), Wild: blockCells(b.Wild, l.Wild),
		Loadings: st.Chain.Loadings(), Activations: l.Shown, Faults: b.Faults[:0],
	}
	if b.First >= WarmUpRows {
		s.appendActivations(l, w, results)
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

func (s *Stream) appendActivations(l *gibbs.Local, w *workspace, results *Results) {
	// Noise makes a rare source look this sure about once in a billion rows.
	const sureOdds = 1e-3
	features, first := s.state.Features, s.state.Origin+w.block.First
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

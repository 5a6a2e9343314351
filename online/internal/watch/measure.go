package watch

import (
	"github.com/buffet-io/buffet/internal/kernel"
)

// measure works out a run's errors and statistics.
func (m *Monitor) measure(r *run) {
	m.Rests.find(r, m.Last.Data)
	if r.errors = r.residuals; m.Memory != nil || len(r.absent) > 0 {
		m.errors.Reshape(r.values.Rows, r.values.Cols)
		if r.errors = m.errors; m.Memory != nil {
			m.Memory.predict(r, m.Last, &m.Scales, m.teaching(r))
		} else {
			copyRows(r.errors, r.residuals)
		}
	}
	// An absent cell gets an error that standardises to zero, and its usual part in the energy.
	errors, stride, centres := r.errors.Data, r.errors.Stride, m.Scales.Sift.Row(kernel.SiftCentre)
	for _, cell := range r.absent {
		errors[int(cell.Row)*stride+int(cell.Channel)] = centres[cell.Channel]
	}
	oddest, energies := m.sifter.Sift(r.errors, m.Scales.Sift)
	m.Scales.standIn(r.absent, energies)
	r.oddest, r.unrest = oddest, energies
	m.Energy.sift(r.unrest, r.burst)
	m.Period.Rows += r.values.Rows

	// Residuals cannot show a source that is far too strong, as a regression's errors do.
	if m.Memory == nil && r.activations.Cols > 0 {
		width := kernel.Pad(r.activations.Cols)
		m.limit = resize(m.limit, width)
		kernel.Fill(m.limit, m.surgeLimit())
		r.surges = m.finder.Beyond(r.activations, kernel.Repeat(m.limit))
	}
}

// surgeLimit is in typical activations.
func (m *Monitor) surgeLimit() float32 { return float32(8 * m.Surge * m.Margins[surgeTest]) }

func (m *Monitor) teaching(r *run) teaching {
	switch s := &m.Shift; {
	case !r.learn || s.Holding && s.Fault:
		return ignored
	case s.Relearn > 0 || r.priming:
		return trusting
	case s.Wary:
		return wary
	case s.Holding:
		return cautious
	}
	return routine
}

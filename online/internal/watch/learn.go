package watch

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// period counts the rows since the limits were last set.
type period struct {
	Rows  int
	Held  int     // those within a lasting alarm
	Peak  float32 // their highest score
	Fault bool    // some belonged to a known fault
}

// trust is how far the period's rows show what is healthy. Those of a mild alarm count
// a little: else the limits could never learn that such rows are common.
func (p period) trust() float64 {
	calm := max(0, 1-float64(4*p.Held)/float64(p.Rows))
	if p.Fault {
		return calm
	}
	return max(calm, 0.5/float64(max(p.Peak*p.Peak, 1)))
}

// tick makes the changes that are due after a run that ends a tick.
func (m *Monitor) tick(r *run, out *Output) {
	// Rows in a long alarm count for little, so their weight alone would never bring a fit.
	const staleRows = 128
	if !r.priming {
		m.reviewShift(r, out)
	}
	if !r.learn {
		m.startPeriod()
		return
	}
	if m.Period.Rows >= m.periodRows() || m.Shift.Relearn > 0 {
		m.endPeriod(r)
	}
	if m.Memory != nil {
		stale := m.Shift.Unfitted >= staleRows
		if stale {
			m.Shift.Unfitted = 0
		}
		m.Memory.refit(stale, r.first+int64(r.values.Rows), m.Settings.HalfLife, m.Rests.Channels)
	}
}

// periodRows is how often the limits are set: less often as more has been learned.
func (m *Monitor) periodRows() int {
	if m.Memory != nil {
		return min(int(m.Learned/16), block.Span)
	}
	return min(int(m.Learned/16), centreRows)
}

// endPeriod learns the scales from the period's rows, and sets the limits.
func (m *Monitor) endPeriod(r *run) {
	if m.Period.Rows == 0 {
		return
	}
	l := lesson{rows: float64(m.Period.Rows), trust: m.Period.trust(), relearn: m.Shift.Relearn > 0, centre: m.Memory == nil}
	if l.relearn {
		l.trust = 1
	}
	learned := float64(l.rows * l.trust)
	l.kept = kept(learned, m.Settings.HalfLife)
	m.Scales.learn(l, func(d int32) float64 {
		if m.Memory != nil {
			return 1
		}
		return max(0.1*float64(r.noiseSD[d])*float64(r.noiseSD[d]), m.Rests.Channels[d].rounding(), 1e-8)
	})
	m.Energy.learn(l)
	m.Learned, m.Surge = float64(m.Learned*l.kept)+learned, toward(1, m.Surge, l.kept)
	m.Shift.Upset *= l.kept
	if !r.priming {
		m.Margins.relax(learned*m.Settings.AlarmRate, m.Learned, l.kept)
	}
	if m.Lens.Age += learned; m.Memory == nil && m.Lens.Age >= m.Learned/4 {
		// Sources that are few beside the channels hide little.
		if m.Lens.Age, m.Lens.Left = 0, m.Lens.Left[:0]; 8*r.loadings.Rows >= r.loadings.Cols {
			m.Lens.focus(r.loadings, m.Scales.Sift.Padded(kernel.SiftGain))
		}
	}
	rate := m.Settings.AlarmRate / 2
	margins := m.Margins
	if m.Memory != nil {
		// A fit to few rows has lasting errors whenever slow channels reach new ground.
		crowding := m.Memory.Groups[0].crowding()
		widening := 1 + float64(8*crowding*crowding)
		margins[unrestTest] *= widening
		margins[channelTest] *= math.Sqrt(widening)
	}
	m.Energy.setLimits(m.Scales.setLimits(rate, &margins), rate, &margins)
	m.startPeriod()
}

func (m *Monitor) startPeriod() {
	m.Period = period{}
	m.Scales.startPeriod()
	m.Energy.startPeriod()
}

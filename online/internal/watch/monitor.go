// Package watch scores rows, raises alarms and names the channels to blame.
//
// Every reading gets a prediction error, made before the row is learned from: the
// sources' residual while rows are independent, or that of a [regression] once the
// feed shows memory. Each channel's errors are tested for a spike, a drift and a
// wider spread ([scales]), and all channels' together for their [energy]. A row's
// score is the largest of these as a share of its limit, so 1 is the alarm level.
// Odd rows make an [episode], which teaches little until it has lasted so long
// that it is taken for a [shift].
//
// The model and the limits change only at ticks, which fall on fixed row counts.
// That makes results independent of how rows are cut into blocks.
package watch

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// Settings are a monitor's fixed choices.
type Settings struct {
	AlarmRate    float64 // the share of healthy rows that may be in alarm
	MinAlarmRows int     // how many odd rows in a row start an alarm
	HalfLife     float64 // rows; may be +Inf
}

// tickRows is the length of the shortest tick.
const tickRows = 16

// Monitor watches one feed. Its exported fields are its whole state.
type Monitor struct {
	Settings Settings
	Rows     int64
	Last     kernel.Matrix // the previous row
	Primer   *primer       // set while a span is being collected
	Memory   *regression   // nil while rows look independent
	Rests    rests
	Scales   scales
	Energy   energy
	Margins  margins
	Surge    float64 // how much past surges widen the limit on activations
	Tick     int     // the length of the current tick, a power of two
	Period   period
	Learned  float64 // rows learned from, less those forgotten
	Learning bool    // whether the last row was to be learned from
	Episode  episode
	Shift    shift
	Lens     lens
	Moves    moves
	Past     archive

	run    run
	errors kernel.Matrix
	sifter kernel.Sifter
	finder kernel.Finder
	limit  []float32
}

// New returns a monitor that has seen no rows.
func New(settings Settings) *Monitor {
	// Limits for one row in a thousand cannot be learned from fewer rows than this.
	settings.HalfLife = max(settings.HalfLife, 1000)
	return &Monitor{Settings: settings, Primer: &primer{}, Margins: margins{1, 1, 1, 1, 1}, Surge: 1}
}

// Observe takes in the next rows, and appends to out a score, a flag and a top
// channel for each. Rows before [block.WarmUp] get none.
func (m *Monitor) Observe(rows *block.Rows, out *Output) {
	m.grow(rows.Values.Cols)
	if !rows.Learn && rows.First >= block.WarmUp {
		m.Primer = nil
	}
	if rows.First >= block.WarmUp {
		m.pass(rows, out)
	}
	if m.Primer != nil {
		m.Primer.add(rows, 0, rows.Values.Rows)
	}
	if m.Rows = rows.First + int64(rows.Values.Rows); m.Rows%block.Span == 0 {
		m.endSpan(m.Rows, rows.NoiseSD)
	}
}

func (m *Monitor) grow(channels int) {
	added := channels - m.Last.Cols
	if added == 0 {
		return
	}
	m.Last = m.Last.Resized(1, channels)
	m.Rests.Channels = append(m.Rests.Channels, make([]rest, added)...)
	m.Scales.grow(channels, m.Period.Rows)
	m.Shift.grow(channels)
	m.Episode.grow(channels)
	if m.Memory != nil {
		m.Memory.grow(channels)
		m.Moves.grow(channels)
	}
}

// endSpan uses a span that has been collected, or now and then starts to collect
// one: a feed may gain memory at any time.
func (m *Monitor) endSpan(end int64, noiseSD []float32) {
	const rarest = 1 << 15
	restless := m.Shift.restless()
	p := m.Primer
	m.Primer = nil
	switch {
	case p == nil:
		if m.Memory == nil && (restless || end&(end-1) == 0 || end%rarest == 0) {
			m.Primer = &primer{}
		}
	case restless || p.hasMemory():
		m.prime(p.rows(end-block.Span, noiseSD), &regression{})
	case end == block.WarmUp:
		m.prime(p.rows(0, noiseSD), nil)
	}
}

// prime starts the errors' scales and limits afresh, and learns from the given rows.
func (m *Monitor) prime(rows *block.Rows, memory *regression) {
	m.Memory, m.Scales, m.Energy, m.Period, m.Learned = memory, scales{}, energy{}, period{}, 0
	m.Shift, m.Lens, m.Tick = shift{}, lens{}, tickRows
	m.Scales.grow(m.Last.Cols, 0)
	m.Shift.grow(m.Last.Cols)
	if memory != nil {
		memory.grow(m.Last.Cols)
		m.Moves.grow(m.Last.Cols)
		memory.startAt(rows.Values.Row(0), cellsOfRow(rows.Gaps, 0))
	}
	copy(m.Last.Data, rows.Values.Row(0))
	m.pass(rows, nil)
}

// pass takes a block through the monitor, tick by tick. Without out it only learns.
func (m *Monitor) pass(rows *block.Rows, out *Output) {
	r := &m.run
	r.priming, r.channels, r.noiseSD, r.loadings = out == nil, &m.Scales, rows.NoiseSD, rows.Loadings
	if m.Learning && !rows.Learn {
		m.endPeriod(r)
		if m.Memory != nil {
			m.Memory.refit(true, rows.First, m.Settings.HalfLife, m.Rests.Channels)
		}
	} else if rows.Learn && !m.Learning {
		m.startPeriod()
	}
	m.Learning = rows.Learn
	for from := 0; from < rows.Values.Rows; {
		end := from + m.Tick - int(rows.First+int64(from))&(m.Tick-1)
		to := min(end, rows.Values.Rows)
		r.cut(rows, from, to)
		m.measure(r)
		if out != nil {
			m.judge(r, out)
		}
		copy(m.Last.Data, r.values.Row(r.values.Rows-1))
		if to == end {
			m.tick(r, out)
			m.Tick = m.nextTick(rows.First + int64(to))
		}
		from = to
	}
}

// nextTick returns the length of the tick that starts at a row. Ticks cost time,
// so they grow long once much has been learned, unless something is going on.
func (m *Monitor) nextTick(row int64) int {
	s := &m.Shift
	settled := m.Learned >= 16*block.Span && s.Rows == 0 && s.Relearn == 0 && !s.Step.Watching
	switch {
	case settled && m.Memory == nil && row%block.Span == 0:
		return block.Span
	case settled && row%levelRows == 0:
		return levelRows
	}
	return tickRows
}

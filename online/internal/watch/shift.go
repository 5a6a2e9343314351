package watch

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// shift keeps lasting alarms from teaching the model much, until one has gone on for so
// long that it must be the new normal. The model then moves to it at once, and an event says so.
type shift struct {
	// How this tick's rows are learned from, as decided before it began.
	Holding bool // they continue a lasting alarm
	Wary    bool // and a long one
	Fault   bool // and a known fault
	Relearn int  // how many more quiet rows are learned without doubt, after a shift

	Rows     float32   // rows held, less the quiet ones since
	Fresh    int       // rows held in this tick
	Unfitted int       // rows held since the last fit that they brought about
	Severity float32   // the held rows' mean score, the later ones counting more
	Level    []float32 // likewise their readings
	Error    []float32 // and their errors

	Upset float64 // shifts so far, less those forgotten; a large one counts thrice
	Step  step
}

func (s *shift) grow(channels int) {
	added := make([]float32, channels-len(s.Level))
	s.Level, s.Error = append(s.Level, added...), append(s.Error, added...)
}

const levelRows = 64 // how long it takes to measure a new level

// restless says that the sources' residuals will no longer do. The sampler takes in a
// large shift bit by bit, which keeps them moving, and a level that shifts again and
// again is memory that no one span need show.
func (s *shift) restless() bool { return s.Upset > 2.5 }

// hold takes in a row of a lasting alarm.
func (m *Monitor) hold(r *run, v *verdict) {
	s := &m.Shift
	p := &m.Period
	p.Held, p.Peak, p.Fault = p.Held+1, max(p.Peak, v.score), p.Fault || m.Episode.Fault
	s.Fresh++
	if r.learn && s.Relearn > 0 && v.test == surgeTest {
		m.Surge *= habit(v.score)
	}
	if !r.learn || m.Episode.Fault || s.Relearn > 0 {
		return
	}
	s.Rows++
	s.Unfitted++
	share := 1 / min(s.Rows, levelRows)
	s.Severity = toward(s.Severity, v.score, share)
	errors, absent := r.errors.Row(int(v.i)), cellsOfRow(r.absent, v.i)
	for d, value := range r.values.Row(int(v.i)) {
		if len(absent) > 0 && int(absent[0].Channel) == d {
			if absent = absent[1:]; s.Rows > 1 || m.Scales.Channels[d].Weight == 0 {
				continue
			}
		}
		s.Level[d], s.Error[d] = toward(s.Level[d], value, share), toward(s.Error[d], errors[d], share)
	}
}

// patience is how many rows an alarm is held for: more for a grosser alarm, and
// for a model that rests on more rows.
func (m *Monitor) patience() float32 {
	const longest = 4096
	severity := min(float64(m.Shift.Severity)/4, 1)
	return float32(max(levelRows, min(m.Learned/6, longest)*severity*severity))
}

// reviewShift runs at the end of each tick.
func (m *Monitor) reviewShift(r *run, out *Output) {
	s, row := &m.Shift, r.first+int64(r.values.Rows)-1
	switch {
	case s.Relearn > 0 && s.Fresh == 0:
		s.Relearn = max(0, s.Relearn-m.Tick)
	case !m.Episode.lasting():
		s.Rows = max(0, s.Rows-float32(m.Tick-s.Fresh))
	case r.learn && !m.Episode.Fault && s.Rows >= m.patience():
		out.Events = append(out.Events, Event{Row: row, Kind: LevelShifted, Blame: m.absorb()})
	}
	if s.Step.Watching && r.learn {
		m.reviewStep(r, row, out)
	}
	s.Fresh, s.Fault = 0, m.Episode.Fault
	s.Holding = m.Episode.lasting() && (s.Relearn == 0 || m.Episode.Fault)
	s.Wary = s.Holding && s.Rows > levelRows/2
	if m.Episode.Fault {
		s.Relearn = 0
	}
	if s.Holding && (s.Fault || !s.restless()) {
		m.Primer = nil
	}
}

// absorb moves the model to the level of the held rows, and returns the channels that moved most.
func (m *Monitor) absorb() []Blame {
	s := &m.Shift
	var channels []suspect
	jump, upset := make([]float32, len(s.Level)), 1.0
	for d := range int32(len(s.Level)) {
		z := m.Scales.standardised(d, s.Error[d])
		size := float32(z*z**m.Scales.at(kernel.SiftDriftGain, d)) + float32(max(0, *m.Scales.at(kernel.SiftSpread, d))**m.Scales.at(kernel.SiftSpreadGain, d))
		if kernel.Abs(z) > 2 {
			upset = 3
		}
		var difference float32
		if m.Memory != nil {
			_, difference = m.Memory.levelError(d, s.Level)
			if z != 0 {
				jump[d] = s.Level[d] - m.Memory.mean(d)
			}
		} else if z != 0 {
			difference = s.Error[d] - *m.Scales.at(kernel.SiftCentre, d)
			*m.Scales.at(kernel.SiftCentre, d) = s.Error[d]
		}
		channels = append(channels, suspect{Blame{d, s.Level[d], s.Level[d] - difference}, size})
		m.Scales.calm(d)
	}
	if m.Memory != nil {
		m.Memory.shift(jump, m.Settings.HalfLife, m.Rests.Channels)
	}
	m.Energy.calm()
	m.Episode.Announced = m.Episode.OddRows > 0
	m.startPeriod()
	s.Rows, s.Relearn, s.Step, s.Upset = 0, levelRows, step{}, s.Upset+upset

	slices.SortStableFunc(channels, worseFirst)
	var blame []Blame
	for i, c := range channels[:min(len(channels), mostBlamed)] {
		if i == 0 || c.size > max(1, channels[0].size/4) {
			blame = append(blame, c.Blame)
		}
	}
	return blame
}

// step is a channel that has jumped. A prediction from the row before follows a jump
// at once and ends the alarm, so the channel is watched to see whether it stays.
type step struct {
	Watching           bool
	Channel            int32
	Sign               float32
	Ticks              int
	Observed, Expected float32 // summed over those ticks
}

const stepError = 3 // how far from the usual level, in standard deviations, it must stay

func (m *Monitor) suspectStep(e *episode) {
	if s := &m.Shift.Step; m.Memory != nil && e.Spike > 1 && s.Ticks == 0 && m.Shift.Relearn == 0 {
		*s = step{Watching: true, Channel: e.Channel}
	}
}

func (m *Monitor) reviewStep(r *run, row int64, out *Output) {
	s := &m.Shift.Step
	if hasChannel(cellsOfRow(r.absent, int32(r.values.Rows-1)), s.Channel) {
		s.Watching = s.Ticks > 0
		return
	}
	z, difference := m.Memory.levelError(s.Channel, m.Last.Data)
	if s.Ticks == 0 && z != 0 {
		s.Sign = z / kernel.Abs(z)
	}
	if z*s.Sign < stepError || m.Shift.Holding {
		*s = step{}
		return
	}
	s.Ticks++
	s.Observed, s.Expected = s.Observed+m.Last.Data[s.Channel], s.Expected+(m.Last.Data[s.Channel]-difference)
	if ticks := float32(s.Ticks); ticks*tickRows >= levelRows {
		out.Events = append(out.Events, Event{Row: row, Kind: LevelShifted, Blame: []Blame{{s.Channel, s.Observed / ticks, s.Expected / ticks}}})
		jump := make([]float32, m.Last.Cols)
		jump[s.Channel] = (s.Observed - s.Expected) / ticks
		m.Memory.shift(jump, m.Settings.HalfLife, m.Rests.Channels)
		*s = step{}
	}
}

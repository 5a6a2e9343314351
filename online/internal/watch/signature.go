package watch

import (
	"github.com/buffet-io/buffet/internal/kernel"
)

// signature measures how much of one lasting alarm's displacement a row shows. It is
// fixed while the alarm is young, so it still works once the model has learned the fault.
type signature struct {
	Channel int32     // the one that stood out most
	Shift   []float32 // the displacement
	Power   float32   // its squared length in the precision of the time
	Weights []float32 // Σ weight·reading − Base is about 0 in health and 1 in the fault
	Base    float32

	On      bool
	Against int // rows in a row that contradict On
	Unread  int // rows since Channel was last judged
}

func (s *signature) amount(r *run, i int32) float32 {
	return dot(s.Weights, r.values.Row(int(i))) - s.Base
}

// clearPower is the squared length at which half a displacement is over three standard deviations.
const clearPower = 40

// sign returns the signature of the episode's trace, or nil if it is too faint to be told from health.
func (m *Monitor) sign(r *run) *signature {
	t := &m.Episode.Trace
	marks := t.look()
	if len(marks) == 0 {
		return nil
	}
	level, errors := make([]float32, len(t.Sum)), make([]float32, len(t.Sum))
	for d := range int32(len(level)) {
		level[d] = t.Values[d] / float32(t.Rows)
		errors[d] = *m.Scales.at(kernel.SiftCentre, d) + t.Sum[d]/float32(t.Rows) / *m.Scales.at(kernel.SiftGain, d)
	}
	s := &signature{Channel: marks[0].Channel, Shift: m.displacement(level, errors, marks[0].Channel)}
	weigh, healthy := m.weigher(r, s.Channel)
	s.Weights = weigh(s.Shift)
	if s.Power = dot(s.Weights, s.Shift); s.Power < clearPower+healthy {
		return nil
	}
	for d := range s.Weights {
		s.Weights[d] /= s.Power
	}
	used := len(level)
	for m.Scales.Channels[used-1].Weight < minReadings {
		used--
	}
	s.Shift, s.Weights = s.Shift[:used], s.Weights[:used]
	s.Base = dot(s.Weights, level) - 1
	return s
}

// displacement returns how far a row lies from health, on the channels that are judged together with one.
func (m *Monitor) displacement(values, errors []float32, channel int32) []float32 {
	shift := make([]float32, len(values))
	for d := range int32(len(values)) {
		switch {
		case m.Scales.Channels[d].Weight < minReadings:
		case m.Memory == nil:
			shift[d] = errors[d] - *m.Scales.at(kernel.SiftCentre, d)
		case d/groupSize == channel/groupSize:
			shift[d] = values[d] - m.Memory.mean(d)
		}
	}
	return shift
}

// weigher returns a function that multiplies by the readings' precision, and the
// squared length that a healthy row may have in it.
func (m *Monitor) weigher(r *run, channel int32) (weigh func([]float32) []float32, healthy float32) {
	if m.Memory != nil {
		return m.Memory.weighLevel, float32(2 * m.Memory.Groups[channel/groupSize].Predicted.Count())
	}
	var l lens
	gains := m.Scales.Sift.Padded(kernel.SiftGain)
	l.focus(r.loadings, gains)
	return func(shift []float32) []float32 { return l.weigh(shift, gains) }, m.Energy.Typical
}

// accountsFor says whether the signature explains most of what is odd in row i. Trouble
// of another shape can move its measure too.
func (m *Monitor) accountsFor(s *signature, r *run, i int32) bool {
	row := m.displacement(r.values.Row(int(i)), r.errors.Row(int(i)), s.Channel)
	shift := make([]float32, len(row))
	copy(shift, s.Shift)
	weigh, healthy := m.weigher(r, s.Channel)
	weights := weigh(shift)
	shared := dot(weights, row)
	left := dot(weigh(row), row) - shared*shared/dot(weights, shift)
	return left < clearPower+healthy+float32(s.Power*0.25)
}

// follow takes in row i. Three in a row switch the signature on or off.
func (m *Monitor) follow(s *signature, r *run, i int32) {
	const driftRows = 4096
	if hasChannel(cellsOfRow(r.absent, i), s.Channel) {
		s.Unread = min(s.Unread+1, levelRows)
		s.On = s.On && s.Unread < levelRows
		return
	}
	amount := s.amount(r, i)
	if r.learn && !s.On && kernel.Abs(amount) < 0.5 {
		s.Base += float32(amount / driftRows)
	}
	present := amount > 0.5 || s.On && amount > 0.35
	if s.Unread, s.Against = 0, s.Against+1; present == s.On {
		s.Against = 0
	} else if s.Against == 3 {
		s.On, s.Against = present && m.accountsFor(s, r, i), 0
	}
}

// findKnown notes, for each row of a run, a named fault whose signature it shows.
func (m *Monitor) findKnown(r *run) {
	r.known = r.known[:0]
	for k := range m.Past.Names {
		named := &m.Past.Names[k]
		s := named.Alarm.Signature
		for i := int32(0); named.Fault && s != nil && int(i) < r.values.Rows; i++ {
			if m.follow(s, r, i); s.On {
				r.known = append(r.known, make([]*namedAlarm, r.values.Rows-len(r.known))...)
				r.known[i] = named
			}
		}
	}
}

package watch

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// signature measures how much of one lasting alarm's displacement a row shows. It is
// fixed while the alarm is young, so it still works once the model has learned the fault.
type signature struct {
	Channel int32 // the one that stood out most
	// Meters holds one for all channels and, if the rest show the fault well enough, one
	// that does without Channel: trouble on that channel alone is something else.
	Meters  []meter
	On      bool
	Against int // rows in a row that contradict On
	Unread  int // rows since Channel was last judged
}

// meter gives Σ weight·reading − Base, which is about 0 in health and 1 in the fault.
type meter struct {
	Weights []float32
	Base    float32
}

// sign returns the signature of the episode's trace, or nil if it is too faint to be told from health.
func (m *Monitor) sign(r *run) *signature {
	t := &m.Episode.Trace
	marks := t.look()
	if len(marks) == 0 {
		return nil
	}
	s, rows := &signature{Channel: marks[0].Channel}, float32(t.Rows)
	level, shift := make([]float32, len(t.Sum)), make([]float32, len(t.Sum))
	weigh, healthy := m.weigher(r, s.Channel)
	for d := range int32(len(level)) {
		if m.Scales.Channels[d].Weight < minReadings {
			continue
		}
		level[d] = t.Values[d] / rows
		if m.Memory == nil {
			shift[d] = t.Sum[d] / rows / *m.Scales.at(kernel.SiftGain, d)
		} else if d/groupSize == s.Channel/groupSize {
			shift[d] = level[d] - m.Memory.mean(d)
		}
	}
	alone := make([]float32, len(level))
	alone[s.Channel] = 1
	for range 2 {
		// Half of the shift must be more than three standard deviations.
		weights := weigh(shift)
		power := dot(weights, shift)
		if power < 40+healthy {
			break
		}
		shift[s.Channel] -= weights[s.Channel] / weigh(alone)[s.Channel]
		for d := range weights {
			weights[d] /= power
		}
		for len(weights) > 0 && weights[len(weights)-1] == 0 {
			weights = weights[:len(weights)-1]
		}
		s.Meters = append(s.Meters, meter{weights, dot(weights, level) - 1})
	}
	if len(s.Meters) == 0 {
		return nil
	}
	return s
}

// weigher returns a function that multiplies by the readings' precision, and the
// squared length that a healthy trace may have in it.
func (m *Monitor) weigher(r *run, channel int32) (weigh func([]float32) []float32, healthy float32) {
	if m.Memory != nil {
		return m.Memory.weighLevel, float32(2 * m.Memory.Groups[channel/groupSize].Fitted)
	}
	var l lens
	gains := m.Scales.Sift.Padded(kernel.SiftGain)
	l.focus(r.loadings, gains)
	return func(shift []float32) []float32 { return l.weigh(shift, gains) }, float32(m.Energy.Typical / 8)
}

// follow takes in a row. Three in a row switch the signature on or off.
func (s *signature) follow(values []float32, learn bool) {
	const driftRows = 4096
	present := true
	s.Unread = 0
	for i := range s.Meters {
		meter := &s.Meters[i]
		amount := dot(meter.Weights, values) - meter.Base
		present = present && (amount > 0.5 || s.On && amount > 0.35)
		if learn && !s.On && kernel.Abs(amount) < 0.5 {
			meter.Base += float32(amount / driftRows)
		}
	}
	if s.Against++; present == s.On {
		s.Against = 0
	} else if s.Against == 3 {
		s.On, s.Against = present, 0
	}
}

// findKnown notes, for each row of a run, a named fault whose signature it shows.
func (a *archive) findKnown(r *run) {
	r.known = r.known[:0]
	for k := range a.Names {
		named := &a.Names[k]
		s := named.Alarm.Signature
		for i := int32(0); named.Fault && s != nil && int(i) < r.values.Rows; i++ {
			if !hasChannel(cellsOfRow(r.absent, i), s.Channel) {
				s.follow(r.values.Row(int(i)), r.learn)
			} else if s.Unread = min(s.Unread+1, levelRows); s.Unread == levelRows {
				s.On = false
			}
			if s.On {
				r.known = append(r.known, make([]*namedAlarm, r.values.Rows-len(r.known))...)
				r.known[i] = named
			}
		}
	}
}

func (s *signature) clone() *signature {
	if s == nil {
		return nil
	}
	return &signature{Channel: s.Channel, Meters: slices.Clone(s.Meters)}
}

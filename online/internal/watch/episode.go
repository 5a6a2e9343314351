package watch

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// episode is the current run of odd rows. It is an alarm once it is long enough.
type episode struct {
	OddRows int64   // its length so far, or 0
	Quiet   int64   // how many rows at its end were not odd
	Open    bool    // it is an alarm
	Start   int64   // the first row in alarm
	Test    test    // what its first row failed
	Channel int32   // that row's oddest channel
	Spike   float32 // and its squared error, as a share of its limit

	Excess    float32 // the most by which it has multiplied a limit
	Size      float32 // the recent mean of the eighth root of its rows' energy
	Peak      float32
	Blame     []Blame // at the peak
	Name      string
	Fault     bool // the name is that of a fault
	Source    int
	Announced bool // an event has said that the model is taking it in
	Trace     trace
	Signature *signature
	Onset     onset
}

func (e *episode) grow(channels int) { e.Trace.grow(channels) }

const (
	lastingRows = 4 // an episode this long is more than a glitch
	mostQuiet   = 4 // the most quiet rows that a long alarm bridges
)

func (e *episode) lasting() bool { return e.OddRows >= lastingRows && (e.Open || !e.Onset.Familiar) }

// advance takes in a row, and says whether it is in alarm. A long alarm outlasts a
// few quiet rows, so that it does not flicker.
func (m *Monitor) advance(r *run, v *verdict, out *Output) bool {
	e := &m.Episode
	m.seeFaults(r, v)
	switch {
	case v.score > 1:
		e.Quiet = 0
	case e.Onset.Familiar && !e.Open && e.OddRows < settlingRows:
		e.Quiet++
	case e.Open && e.Quiet < min(e.OddRows/8, mostQuiet):
		e.Quiet++
	default:
		m.endEpisode(r, v.row, out)
		return false
	}
	if e.OddRows++; e.OddRows == 1 {
		e.Test, e.Channel, e.Spike = v.test, v.channel, v.spike
	}
	e.Excess = max(e.Excess, v.excess())
	m.weigh(r, v)
	if v.score > e.Peak {
		e.Peak, e.Blame = v.score, m.blame(e.Blame[:0], r, v)
	}
	if e.OddRows == 1 {
		m.noteOnset(r, v)
	}
	renamed := m.recognise(r, v)
	if e.lasting() {
		m.hold(r, v)
	}
	switch {
	case !e.Open && e.Onset.Familiar && e.Name == "" && e.OddRows <= settlingRows:
		v.excused = true
	case !e.Open && e.OddRows >= int64(m.Settings.MinAlarmRows):
		e.Open, e.Start = true, v.row
		out.Events = append(out.Events, e.event(AlarmStarted, v.row))
	case e.Open && renamed:
		out.Events = append(out.Events, e.event(AlarmNamed, v.row))
	}
	return e.Open
}

func (e *episode) event(kind Kind, row int64) Event {
	return Event{Row: row, Kind: kind, Start: e.Start, Name: e.Name, Source: e.Source, Score: float64(e.Peak), Blame: slices.Clone(e.Blame)}
}

func (e *episode) past(end int64) pastAlarm {
	return pastAlarm{Start: e.Start, End: end, Peak: e.Peak, Look: e.Trace.look(), Signature: e.Signature}
}

// endEpisode closes the episode, if there is one, and lets the limits learn from it.
func (m *Monitor) endEpisode(r *run, row int64, out *Output) {
	e := &m.Episode
	if e.OddRows == 0 {
		return
	}
	if e.Open {
		out.Events = append(out.Events, e.event(AlarmEnded, row))
		m.Past.add(e.past(row))
	}
	if r.learn && !e.Fault {
		if e.Onset.Jump > 0 && e.OddRows <= settlingRows {
			m.Moves.learn(e.Onset.Move)
		}
		if e.Onset.Jump > 0 && e.OddRows >= levelRows/2 && !e.Announced {
			// The readings have not come back, so it is learning that has ended the alarm.
			out.Events = append(out.Events, Event{Row: row, Kind: LevelShifted, Blame: slices.Clone(e.Onset.Blame)})
		} else {
			m.suspectStep(e)
		}
	}
	if r.learn && !e.Fault && !e.Onset.Familiar {
		m.Margins.raise(e.Test, e.OddRows, e.Excess, m.Learned)
		if e.Spike > 1 && e.OddRows < 2*lastingRows {
			m.Scales.Channels[e.Channel].Tail *= habit(kernel.Sqrt(e.Spike))
		}
		if e.Test == surgeTest {
			m.Surge *= habit(e.Excess)
		}
	}
	e.Trace.reset()
	*e = episode{Blame: e.Blame[:0], Trace: e.Trace, Onset: onset{Weights: e.Onset.Weights[:0], Blame: e.Onset.Blame[:0]}}
}

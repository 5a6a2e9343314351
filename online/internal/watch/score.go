package watch

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// verdict is what is known of one row that may be odd.
type verdict struct {
	i       int32 // its place in the run
	row     int64
	score   float32
	excused bool // it is part of a familiar move
	test    test
	channel int32
	spike   float32      // the channel's squared error as a share of its limit
	hidden  float32      // the channel's standardised error, if the lens has found it
	fault   *block.Fault // a source that is marked as a fault and is on
	feature int          // the feature to blame, or −1
}

// excess returns the multiple of its limit that the row reaches.
func (v *verdict) excess() float32 {
	if v.test == spikeTest || v.test == channelTest {
		return kernel.Sqrt(v.score)
	}
	return v.score
}

// judge appends a run's results to out.
func (m *Monitor) judge(r *run, out *Output) {
	at, n := len(out.Score), r.values.Rows
	out.Score, out.Alarm, out.TopChannel = extend(out.Score, n), extend(out.Alarm, n), extend(out.TopChannel, n)
	scores, alarms, tops := out.Score[at:][:n], out.Alarm[at:][:n], out.TopChannel[at:][:n]
	oddest, burst, unrest := r.oddest[:n], r.burst[:n], r.unrest[:n]
	doubtful := float32(1)
	if len(m.Lens.Left) > 0 {
		doubtful = suspicious
	}
	for i := range scores {
		// Below the alarm level, the powers favour what is broad and lasts over one channel's noise.
		cell := kernel.Oddest(oddest[i])
		scores[i], tops[i] = larger(larger(cell.Share()*cell.Share(), burst[i]), kernel.Sqrt(unrest[i])), cell.Channel()
		alarms[i] = larger(larger(cell.Share(), burst[i]), unrest[i]*doubtful) >= doubtful // for now: worth examining
	}
	m.findKnown(r)
	busy := len(r.faults)+len(r.known)+len(r.changes)+len(r.surges) > 0
	for i := 0; i < n; i++ {
		if !busy && m.Episode.OddRows == 0 {
			skip := slices.Index(alarms[i:], true)
			if skip < 0 {
				break
			}
			i += skip
		}
		if scores[i] < 1 && !busy && m.Episode.OddRows == 0 && !m.suspects(r, i) {
			alarms[i] = false
			continue
		}
		m.announceChanges(r, int32(i), out)
		v := m.examine(r, int32(i))
		if alarms[i] = m.advance(r, &v, out); v.excused {
			scores[i] = min(scores[i], 1)
		} else if v.score > 1 {
			scores[i], tops[i] = v.score, v.channel
		}
	}
	// A row that lacks every channel holds at least one of any so many gaps.
	for k, channels := 0, r.values.Cols; k < len(r.gaps); k += channels {
		gap := r.gaps[k]
		if from := k - int(gap.Channel); from >= 0 && from+channels <= len(r.gaps) && r.gaps[from].Row == gap.Row && r.gaps[from+channels-1].Row == gap.Row {
			tops[gap.Row] = -1
		}
	}
}

// larger is the maximum of two numbers of which one is not negative. Comparing their
// bits avoids a branch that no processor could predict.
func larger(a, b float32) float32 {
	return math.Float32frombits(uint32(max(int32(math.Float32bits(a)), int32(math.Float32bits(b)))))
}

func extend[T any](s []T, n int) []T { return slices.Grow(s, n)[:len(s)+n] }

// spikeShare returns the squared error of a row's oddest channel, as a share of its limit.
func (m *Monitor) spikeShare(r *run, i int) float32 {
	d := kernel.Oddest(r.oddest[i]).Channel()
	z := m.Scales.standardised(d, r.errors.Data[i*r.errors.Stride+int(d)])
	return z * z * *m.Scales.at(kernel.SiftSpikeGain, d)
}

// suspects says whether a row is worth a look through the lens.
func (m *Monitor) suspects(r *run, i int) bool {
	return len(m.Lens.Left) > 0 && max(r.burst[i], m.spikeShare(r, i)) >= suspicious
}

// examine finds which test a row fails worst.
func (m *Monitor) examine(r *run, i int32) verdict {
	cell := kernel.Oddest(r.oddest[i])
	v := verdict{i: i, row: r.first + int64(i), score: cell.Share(), test: channelTest, channel: cell.Channel(), feature: -1}
	if v.spike = m.spikeShare(r, int(i)); v.spike >= cell.Share() {
		v.test = spikeTest
	}
	if (v.test == spikeTest || v.score <= 1) && m.suspects(r, int(i)) {
		if channel, share, size := m.Lens.look(r.errors.Slice(int(i), int(i)+1), m.Scales.Sift); share > 1 {
			v.score, v.test, v.channel, v.spike, v.hidden = max(v.score, share), spikeTest, channel, share, size
		}
	}
	if r.burst[i] > v.score {
		v.score, v.test = r.burst[i], burstTest
	}
	if r.unrest[i] > v.score {
		v.score, v.test = r.unrest[i], unrestTest
	}
	for _, surge := range r.surges {
		if share := kernel.Abs(r.activations.Row(int(surge.Row))[surge.Col]) / m.surgeLimit(); surge.Row == i && share > max(v.score, 1) {
			v.score, v.test = share, surgeTest
			v.accuse(r, int(surge.Col))
		}
	}
	for k := range r.faults {
		if f := &r.faults[k]; f.Row == i && (v.fault == nil || kernel.Abs(f.Value) > kernel.Abs(v.fault.Value)) {
			v.fault = f
		}
	}
	return v
}

// announceChanges reports the sensors that stick or come free in row i.
func (m *Monitor) announceChanges(r *run, i int32, out *Output) {
	for _, c := range r.changes {
		if c.Row != i {
			continue
		}
		event := Event{Row: r.first + int64(i), Kind: c.kind, Channels: []int32{c.Channel}}
		if c.kind == ChannelStuck {
			// The rows that it made odd are no sign of a new level.
			m.Shift.Rows, m.Episode.Onset.Jump = 0, 0
			value := r.values.Row(int(i))[c.Channel]
			event.Blame = []Blame{{c.Channel, value, value - r.residuals.Row(int(i))[c.Channel]}}
		}
		out.Events = append(out.Events, event)
	}
}

// weigh gives an odd row its score. Past the alarm level, how far a limit is exceeded
// matters less than how large all errors have been of late, so that what is broad
// and lasts outranks a glitch.
func (m *Monitor) weigh(r *run, v *verdict) {
	var energy float32
	for d, err := range r.errors.Row(int(v.i)) {
		z := m.Scales.standardised(int32(d), err)
		energy += kernel.Min(float32(z*z), 20*20)
	}
	e := &m.Episode
	e.Size = toward(max(e.Size, 1), eighthRoot(energy/max(m.Energy.Typical, 1)), 0.25)
	if size := max(e.Size*e.Size, 1); v.score > 1 {
		v.score = max(kernel.Sqrt(eighthRoot(v.score))*size*size, math.Nextafter32(1, 2))
	}
}

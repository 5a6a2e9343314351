package watch

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// faultValue is the activation at which a source that is marked as a fault starts an alarm.
const faultValue = 0.5

// onset is the jump with which an episode began. A prediction from the row before
// follows a jump at once, so only this shows that a known fault is still there.
type onset struct {
	Blame    []Blame
	Weights  []float32 // Σ weight·reading measures the jump, and little of what is healthy
	Before   float32   // that sum in the row before
	Jump     float32   // how far it jumped; 0 if it did not, or has come back
	Last     float32
	Move     int  // the remembered move that it matches, or −1
	Familiar bool // that move has been seen often
}

// noteOnset takes in the first row of an episode.
func (m *Monitor) noteOnset(r *run, v *verdict) {
	if m.Memory == nil || v.test != spikeTest && v.test != burstTest {
		return
	}
	o := &m.Episode.Onset
	o.Weights, o.Blame = o.Weights[:0], append(o.Blame, m.Episode.Blame...)
	for _, b := range o.Blame {
		g, first := &m.Memory.Groups[b.Channel/groupSize], int(b.Channel)/groupSize*groupSize
		for d, precision := range g.Precision.Row(int(b.Channel) - first)[:len(g.Members)] {
			if precision != 0 {
				o.Weights = append(o.Weights, make([]float32, max(0, first+d+1-len(o.Weights)))...)
				o.Weights[first+d] += float32(precision * (b.Observed - b.Expected))
			}
		}
	}
	for _, b := range o.Blame {
		if int(b.Channel) < len(o.Weights) {
			o.Jump += float32(o.Weights[b.Channel] * (b.Observed - b.Expected))
		}
	}
	o.Last = dot(o.Weights, r.values.Row(int(v.i)))
	o.Before = o.Last - o.Jump

	before := m.Last.Data
	if v.i > 0 {
		before = r.values.Row(int(v.i) - 1)
	}
	o.Move = m.Moves.match(r.values.Row(int(v.i)), before, m.Memory)
	o.Familiar = o.Move >= 0 && m.Moves.Seen[o.Move] >= familiarMoves
}

// seeFaults makes a row odd if a known fault is present in it.
func (m *Monitor) seeFaults(r *run, v *verdict) {
	e := &m.Episode
	if f := v.fault; f != nil && (kernel.Abs(f.Value) >= faultValue || e.Source == f.Source) {
		v.score = max(v.score, 1+kernel.Abs(f.Value))
		if feature := slices.Index(r.activations.Row(int(v.i)), f.Value); feature >= 0 {
			v.accuse(r, feature)
		}
	} else {
		v.fault = nil
	}
	if known := r.knownAt(v.i); known != nil && v.score <= 1 {
		v.score, v.channel = 2, known.Alarm.Signature.Channel
	}
	o := &e.Onset
	if o.Jump <= 0 {
		return
	}
	absent := cellsOfRow(r.absent, v.i)
	if !slices.ContainsFunc(o.Blame, func(b Blame) bool { return hasChannel(absent, b.Channel) }) {
		now := dot(o.Weights, r.values.Row(int(v.i)))
		if 2*(now-o.Before) < o.Jump || 2*(o.Last-now) > o.Jump {
			o.Jump = 0
		}
		o.Last = now
	}
	if e.Fault && o.Jump > 0 && v.score <= 1 {
		v.score, v.channel = 2, e.Channel
	}
}

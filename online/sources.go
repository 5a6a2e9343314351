package online

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/model"
	"github.com/buffet-io/buffet/online/internal/structure"
)

const (
	// A feature becomes a source once it has lasted a tick or more, and has been on in this many rows.
	rowsToEstablish = 8
	// rowsToReturn is how many rows of one tick a dormant source must surely be on in.
	rowsToReturn = 2
	// anchorRows is the evidence on a source's loading that is never forgotten.
	anchorRows = 32
	// A source is dormant once it has been off for a half-life, kept within these rows.
	shortestSilence, longestSilence = 5000, 100_000
)

// identity is who a feature is to the user.
type identity struct {
	ID       int   // 0 until it is established
	BornRow  int64 // until it is established, the earliest row at which it may be
	Name     string
	Fault    bool
	Dormant  bool
	LastOn   int64
	SureRows int // rows of this tick in which it was surely on
}

func (i identity) event(row int64, kind EventKind) Event {
	return Event{Row: row, Kind: kind, Source: i.ID, Name: i.Name}
}

// followSources announces the features that have lasted, and those that fall silent or return.
func (s *Stream) followSources(results *Results) {
	st := &s.state
	for k := range st.Features {
		who, row := &st.Features[k], st.Rows-1
		switch {
		case who.ID == 0:
			if st.Rows >= who.BornRow && st.Chain.Features[k].On >= rowsToEstablish {
				s.establish(k, results)
			}
		case who.Dormant && who.SureRows >= rowsToReturn:
			who.Dormant, who.LastOn = false, row
			results.Events = append(results.Events, who.event(row, SourceReturned))
			s.hasten()
		case !who.Dormant && who.SureRows > 0:
			who.LastOn = row
		case !who.Dormant && float64(row-who.LastOn) > min(max(st.Config.HalfLife, shortestSilence), longestSilence):
			who.Dormant = true
			results.Events = append(results.Events, who.event(row, SourceDormant))
		}
		who.SureRows = 0
		s.protect(k)
	}
}

func (s *Stream) establish(k int, results *Results) {
	st := &s.state
	st.LastID++
	st.Features[k] = identity{ID: st.LastID, BornRow: st.Rows - 1, LastOn: st.Rows - 1}
	event := st.Features[k].event(st.Rows-1, SourceBorn)
	for _, slot := range strongest(relativeLoading(st.Chain, k)) {
		event.Channels = append(event.Channels, st.Channels.nameOf(slot))
	}
	results.Events = append(results.Events, event)
}

// protect keeps a source from being forgotten, and a named one from being changed.
func (s *Stream) protect(k int) {
	who, feature := s.state.Features[k], &s.state.Chain.Features[k]
	// An anchor keeps evidence that there was, and makes up none.
	anchor := min(anchorRows, max(feature.Anchor, feature.On))
	feature.Resting = who.ID > 0 && float64(s.state.Rows-who.LastOn) > max(2*tickRows, s.state.Config.HalfLife/4)
	feature.Held, feature.Anchor = who.Name != "", 0
	if who.ID > 0 && (!s.state.Config.Plain || feature.Held) {
		feature.Anchor = anchor
	}
}

// relativeLoading returns a feature's mean loading as a share of each channel's spread.
func relativeLoading(c *gibbs.Chain, k int) []float32 {
	loading := slices.Clone(c.Mean.Row(k))
	for d, channel := range c.Channels {
		if loading[d] *= float32(c.Typical(k) / math.Sqrt(channel.Spread)); !channel.Ready {
			loading[d] = 0
		}
	}
	return loading
}

// strongest lists the few slots that a relative loading moves most, strongest first.
func strongest(loading []float32) []int {
	const most, leastShare = 5, 0.25
	var slots []int
	least := leastShare * max(slices.Max(loading), -slices.Min(loading))
	for d, g := range loading {
		if kernel.Abs(g) >= least {
			at, _ := slices.BinarySearchFunc(slots, g, func(slot int, g float32) int {
				return cmp.Or(cmp.Compare(kernel.Abs(g), kernel.Abs(loading[slot])), -1)
			})
			slots = slices.Insert(slots, at, d)[:min(len(slots)+1, most)]
		}
	}
	return slots
}

// orient turns a feature to agree with an earlier loading, or else so that its
// strongest channel rises. The batch must be empty.
func (s *Stream) orient(k int, earlier []float32) {
	c := s.state.Chain
	loading := relativeLoading(c, k)
	if earlier == nil && slices.Max(loading) < -slices.Min(loading) || earlier != nil && kernel.Dot(earlier, loading) < 0 {
		signs := slices.Repeat([]float64{1}, c.K())
		signs[k] = -1
		c.Rescale(signs, 1)
	}
}

// probation is how long a feature from a review must last. On a slow feed a tick
// brings next to no evidence, so early ones must survive the next review.
func (s *Stream) probation() int64 {
	st := &s.state
	if gap := st.Schedule.ReviewGap; gap <= 4*WarmUpRows && slices.Max(st.Memory) > 4 {
		return gap
	}
	return tickRows
}

// adopt replaces the chain. Each old feature's identity passes to the new one that is most like it.
func (s *Stream) adopt(next *gibbs.Chain, results *Results) {
	const leastLikeness, mergedLikeness = 0.5, 0.7
	st := &s.state
	type pair struct {
		old, new int
		likeness float64
	}
	var pairs []pair
	before, after := make([][]float32, st.Chain.K()), make([][]float32, next.K())
	for k := range after {
		after[k] = relativeLoading(next, k)
	}
	for old := range before {
		before[old] = relativeLoading(st.Chain, old)
		for k := range after {
			if likeness := math.Abs(structure.Cosine(before[old], after[k])); likeness >= leastLikeness {
				pairs = append(pairs, pair{old, k, likeness})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.likeness, a.likeness) })

	olds, earlier := st.Features, make([][]float32, next.K())
	st.Chain, st.Features = next, slices.Repeat([]identity{{BornRow: st.Rows + s.probation()}}, next.K())
	st.Schedule.NewbornUntil = 0
	placed := make([]bool, len(olds))
	for _, established := range []bool{true, false} { // sources choose before mere features
		for _, p := range pairs {
			if olds[p.old].ID > 0 == established && !placed[p.old] && earlier[p.new] == nil {
				placed[p.old], earlier[p.new], st.Features[p.new] = true, before[p.old], olds[p.old]
			}
		}
	}
	for old, who := range olds {
		if placed[old] || who.ID == 0 {
			continue
		}
		if who.BornRow > largestBatch {
			st.Schedule.Churn++
		}
		event := who.event(st.Rows-1, SourceRetired)
		if i := slices.IndexFunc(pairs, func(p pair) bool { return p.old == old }); i >= 0 && pairs[i].likeness >= mergedLikeness {
			event.Kind, event.Into = SourceMerged, st.Features[pairs[i].new].ID
		}
		results.Events = append(results.Events, event)
	}
	for k := range st.Features {
		s.orient(k, earlier[k])
		// Nothing later will put a fixed set of features, or the last ones learned, to the test.
		if st.Features[k].ID == 0 && (next.Spec.Switching == model.AlwaysOn || st.Rows == st.Config.LearnRows) {
			s.establish(k, results)
		}
		s.protect(k)
	}
}

// ErrLabel is wrapped by every error about a [Label].
var ErrLabel = errors.New("cannot apply the label")

// Label applies a label from the next row on, and returns the event that records it.
// An empty name takes a label off. After an error the stream is as it was.
func (s *Stream) Label(label Label) (Event, error) {
	st := &s.state
	event := Event{Row: st.Rows, Kind: Labelled, Source: label.Source, Name: label.Name, Fault: label.Fault}
	if label.Fault && label.Name == "" {
		return Event{}, fmt.Errorf("%w: a fault needs a name", ErrLabel)
	}
	if label.Source == 0 {
		var err error
		if event.Start, err = st.Monitor.Name(label.AlarmRow-st.Origin, label.Name, label.Fault); err != nil {
			return Event{}, fmt.Errorf("%w: row %d: %w", ErrLabel, label.AlarmRow, err)
		}
		event.Start += st.Origin
		return event, nil
	}
	k := slices.IndexFunc(st.Features, func(who identity) bool { return who.ID == label.Source })
	if k < 0 {
		return Event{}, fmt.Errorf("%w: the model has no source %d", ErrLabel, label.Source)
	}
	st.Features[k].Name, st.Features[k].Fault = label.Name, label.Fault
	s.protect(k)
	return event, nil
}

package online

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// NewStreamFrom starts a stream at a draw, such as the last of a fit. Its sources keep
// their ids, and count as much as the rows that it came from. The stream still warms
// up, to calibrate its scores.
func NewStreamFrom(config Config, draw Draw) (*Stream, error) {
	s, err := NewStream(config)
	if err != nil {
		return nil, err
	}
	if problem := draw.problem(); problem != "" {
		return nil, fmt.Errorf("%w: the starting draw %s", ErrConfig, problem)
	}
	st := &s.state
	differs := func(from float64) func(float64) bool { return func(x float64) bool { return x != from } }
	if st.Config.Plain && (slices.ContainsFunc(slices.Concat(draw.Centre, draw.Mean), differs(0)) || slices.ContainsFunc(draw.Scale, differs(1))) {
		return nil, fmt.Errorf("%w: the model is plain, but the starting draw has standardised channels or means", ErrConfig)
	}
	for d, name := range draw.Channels {
		st.Channels.add(name, 0)
		st.Channels.States[d].Slot = d
		st.Channels.Slots = append(st.Channels.Slots, slot{Channel: d, Centre: draw.Centre[d], Scale: draw.Scale[d]})
	}
	s.widen()
	for k, id := range draw.IDs {
		if id > 0 {
			st.Chain = st.Chain.Grown(1)
			st.Chain.Place(len(st.Features), narrowed(draw.G.RawRowView(k)))
			st.Chain.Features[len(st.Features)] = gibbs.Feature{Lambda: draw.Lambda[k], Weight: draw.Weight[k]}
			st.Features, st.LastID = append(st.Features, identity{ID: id}), max(st.LastID, id)
		}
	}
	if st.Chain.K() > st.Config.Sources {
		return nil, fmt.Errorf("%w: the starting draw has %d sources, but the model allows %d", ErrConfig, st.Chain.K(), st.Config.Sources)
	}
	st.Chain.Place(st.Chain.K(), narrowed(draw.Mean))
	for d, psi := range draw.Psi {
		st.Chain.Channels[d].Psi = psi
	}
	st.Chain.Assume(math.Min(float64(draw.Rows), st.Config.HalfLife))
	// The store must know about as much as the draw before it may overrule it.
	st.Schedule.ReviewGap = max(WarmUpRows, min(draw.Rows, largestBatch))
	st.Schedule.NextReview, st.Schedule.LastBirth = st.Schedule.ReviewGap, -draw.Rows
	return s, nil
}

func (d Draw) problem() string {
	channels, features := len(d.Channels), len(d.IDs)
	rows, cols := 0, channels
	if d.G != nil {
		rows, cols = d.G.Dims()
	}
	notPositive := func(x float64) bool { return !(x > 0 && x < math.MaxFloat32) }
	switch {
	case d.Rows <= 0 || channels == 0:
		return "has seen no readings"
	case channels > MaxChannels || len(slices.Compact(slices.Sorted(slices.Values(d.Channels)))) < channels:
		return "has too many channels, or names one twice"
	case len(d.Centre) != channels || len(d.Scale) != channels || len(d.Mean) != channels || len(d.Psi) != channels ||
		rows != features || cols != channels || len(d.Lambda) != features || len(d.Weight) != features:
		return "has parts of different sizes"
	case slices.ContainsFunc(slices.Concat(d.Psi, d.Lambda, d.Weight), notPositive):
		return "has a variance, precision or weight that is not positive"
	case slices.Max(append([]float64{0}, d.Weight...)) > 1:
		return "has a weight above 1"
	case !(math.Abs(floats.Sum(slices.Concat(d.Centre, d.Scale))) < math.Inf(1)) ||
		!(floats.Norm(d.Mean, 1) < mostDeviations*mostDeviations) || d.G != nil && !(d.G.Norm(1) < mostDeviations*mostDeviations):
		return "has a number that is not finite, or is far too large"
	}
	return ""
}

func narrowed(values []float64) []float32 {
	out := make([]float32, len(values))
	for i, value := range values {
		out[i] = float32(value)
	}
	return out
}

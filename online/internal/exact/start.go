package exact

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/buffet-io/buffet/online/internal/model"
)

// Guess is where a chain starts: shared parameters, without activations.
type Guess struct {
	Features []Feature // G, Lambda and Weight of each
	Mean     []float64 // nil for zeros
	Noise    []float64 // each channel's variance
}

// settlingSteps is how often the rows are drawn before the guess may move.
const settlingSteps = 4

// Start returns a state near the guess. It adds features from the prior if the model needs more.
func Start(spec model.Spec, table *Table, guess Guess, src rand.Source) *State {
	state := &State{Mean: make([]float64, table.Channels), ChannelNoise: ones(table.Channels), RowNoise: ones(table.Rows)}
	if !spec.Plain {
		copy(state.Mean, guess.Mean)
	}
	copy(state.ChannelNoise, guess.Noise)
	s := New(spec, table, state, src)
	for _, f := range guess.Features[:min(len(guess.Features), spec.Sources)] {
		s.addFeature(append([]float64(nil), f.G...), f.Lambda, f.Weight)
	}
	for !s.switches() && len(s.Features) < spec.Sources {
		g := make([]float64, table.Channels)
		for d := range g {
			g[d] = s.rng.NormFloat64()
		}
		s.addFeature(g, float64(spec.Sources)/stat.Mean(state.ChannelNoise, nil), 1)
	}
	for range settlingSteps {
		s.drawRows()
	}
	if spec.Noise == model.PerRow {
		state.ChannelNoise = ones(table.Channels)
	}
	s.refreshResiduals()
	s.drawNoise()
	s.drawConcentration()
	return state
}

// addFeature adds a feature that is on in its share of the rows, and in at least one.
// Its values do not matter, because the local step integrates them out.
func (s *Sampler) addFeature(g []float64, lambda, weight float64) {
	f := &Feature{G: g, X: make([]float64, s.table.Rows), Lambda: lambda, Weight: weight}
	for _, n := range s.rng.Perm(s.table.Rows)[:min(s.table.Rows, 1+int(weight*float64(s.table.Rows)))] {
		f.set(n, 1)
	}
	s.Features = append(s.Features, f)
}

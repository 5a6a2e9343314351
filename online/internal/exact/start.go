package exact

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/buffet-io/buffet/online/internal/model"
)

// Start returns a state that knows nothing of the table's structure but each channel's
// variance, so that chains which end up agreeing have each found it for themselves.
// It has no features, or random ones if the model fixes their number.
func Start(spec model.Spec, table *Table, variances []float64, src rand.Source) *State {
	state := &State{Mean: make([]float64, table.Channels), ChannelNoise: slices.Clone(variances), RowNoise: ones(table.Rows)}
	s := New(spec, table, state, src)
	for !s.switches() && len(s.Features) < spec.Sources {
		f := &Feature{
			G: make([]float64, table.Channels), X: make([]float64, table.Rows),
			Lambda: float64(spec.Sources) / stat.Mean(variances, nil),
		}
		for d := range f.G {
			f.G[d] = s.rng.NormFloat64()
		}
		s.Features = append(s.Features, f)
	}
	if spec.Noise == model.PerRow {
		state.ChannelNoise = ones(table.Channels)
	}
	s.drawNoise()
	s.drawConcentration()
	return state
}

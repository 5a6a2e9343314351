package exact

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/buffet-io/buffet/online/internal/model"
)

// Warm-up spends its first sweeps under a noise prior that adds variance to every ψ, from
// hottest down to coolest times that of the channels. At the true noise a chain can keep a
// mixture of sources for good; at a high one the posterior is smooth enough to part them.
const (
	temperedShare    = 0.6
	hottest, coolest = 0.3, 3e-5
)

// WarmUp returns the state after a number of sweeps from a start that knows only each
// channel's variance, so that chains which agree have each found the sources for themselves.
// It calls check after every sweep, and stops at its first error.
func WarmUp(spec model.Spec, table *Table, variances []float64, sweeps int, src rand.Source, check func(*Sampler) error) (*State, error) {
	s := start(spec, table, variances, src)
	readings := map[model.Noise]int{
		model.Diagonal: table.Rows, model.PerRow: table.Channels, model.Isotropic: table.Rows * table.Channels,
	}[spec.Noise]
	for i := range sweeps {
		s.spec = spec
		if cooled := float64(i) / (temperedShare * float64(sweeps)); cooled < 1 {
			added := stat.Mean(variances, nil) * hottest * math.Pow(coolest/hottest, cooled)
			s.spec.Priors.B += added * float64(readings) / 2
		}
		s.Sweep()
		if err := check(s); err != nil {
			return nil, err
		}
	}
	return s.State, nil
}

// start has no features, or random ones if the model fixes their number.
func start(spec model.Spec, table *Table, variances []float64, src rand.Source) *Sampler {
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
	return s
}

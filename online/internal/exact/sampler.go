// Package exact samples the posterior of the sparse factor model on a finite table:
//
//	y_n = μ + (x_n ⊙ z_n) G + ε_n
//
// Every step leaves the posterior invariant, and missing readings are left out of
// the likelihood. Gibbs steps alone crawl at low noise, where G and X pin each
// other, so scale, shear and rotation moves change both at once.
package exact

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/online/internal/model"
)

// Sampler runs one chain. It is not safe for concurrent use.
type Sampler struct {
	*State
	spec  model.Spec
	table *Table
	rng   *rand.Rand

	// level is μ seen as a feature that is 1 in every row. It has the same
	// prior as a row of G, so the steps that draw G draw it too.
	level     *Feature
	residuals []float64 // y − μ − xG, row-major, with 0 for a missing reading
}

// New returns a sampler that moves state in place.
func New(spec model.Spec, table *Table, state *State, src rand.Source) *Sampler {
	s := &Sampler{
		State: state, spec: spec, table: table, rng: rand.New(src),
		level:     &Feature{G: state.Mean, X: ones(table.Rows), On: table.Rows},
		residuals: make([]float64, len(table.readings)),
	}
	s.refreshResiduals()
	return s
}

// sweep lists the steps in order. A step that integrates v or p out leaves it stale,
// so it is redrawn before the next step that conditions on it.
var sweep = []func(*Sampler){
	(*Sampler).drawSpreads,
	(*Sampler).drawRows, // p integrated out
	(*Sampler).drawLoadings,
	(*Sampler).refreshResiduals,
	(*Sampler).birthsAndDeaths, // p and v integrated out
	(*Sampler).drawSpreads,
	(*Sampler).drawWeights,
	(*Sampler).drawConcentration,
	(*Sampler).drawSourcePrecisions,
	(*Sampler).drawNoise,
	(*Sampler).stretchNoise,
	(*Sampler).rescale,
	(*Sampler).shear,
	(*Sampler).rotate,   // v integrated out, if sources are always on
	(*Sampler).recentre, // v integrated out
}

// Sweep updates every unknown once.
func (s *Sampler) Sweep() {
	for _, step := range sweep {
		step(s)
	}
}

// switches reports whether sources can be off.
func (s *Sampler) switches() bool { return s.spec.Switching != model.AlwaysOn }

// regressors lists the features and, unless the model is plain, the level.
func (s *Sampler) regressors() []*Feature {
	if s.spec.Plain {
		return slices.Clone(s.Features)
	}
	return append(slices.Clone(s.Features), s.level)
}

func (s *Sampler) residual(n int) []float64 {
	return s.residuals[n*s.table.Channels:][:s.table.Channels]
}

func (s *Sampler) refreshResiduals() {
	for n := range s.table.Rows {
		residual := floats.SubTo(s.residual(n), s.table.row(n), s.Mean)
		for _, f := range s.Features {
			if f.X[n] != 0 {
				floats.AddScaled(residual, -f.X[n], f.G)
			}
		}
		s.table.clearMissing(n, residual)
	}
}

// explain takes x·g out of row n's residual.
func (s *Sampler) explain(n int, x float64, g []float64) {
	if x != 0 {
		floats.AddScaled(s.residual(n), -x, g)
		s.table.clearMissing(n, s.residual(n))
	}
}

// weighted returns g divided by the channels' noise variances.
func (s *Sampler) weighted(g []float64) []float64 {
	return floats.DivTo(make([]float64, len(g)), g, s.ChannelNoise)
}

// overlaps returns gΨ⁻¹hᵀ for each row, over the channels that it has.
func (s *Sampler) overlaps(g, h []float64) []float64 {
	weighted := s.weighted(g)
	whole := floats.Dot(weighted, h)
	overlaps := make([]float64, s.table.Rows)
	for n := range overlaps {
		overlap := whole
		for _, d := range s.table.missingInRow[n] {
			overlap -= weighted[d] * h[d]
		}
		overlaps[n] = overlap / s.RowNoise[n]
	}
	return overlaps
}

// projections returns gΨ⁻¹rᵀ for each row's residual r.
func (s *Sampler) projections(g []float64) []float64 {
	weighted := s.weighted(g)
	projections := make([]float64, s.table.Rows)
	for n := range projections {
		projections[n] = floats.Dot(weighted, s.residual(n)) / s.RowNoise[n]
	}
	return projections
}

func (s *Sampler) shuffle(features []*Feature) {
	s.rng.Shuffle(len(features), func(i, j int) { features[i], features[j] = features[j], features[i] })
}

// withOdds returns true with probability odds/(1 + odds). The odds may be infinite.
func (s *Sampler) withOdds(odds float64) bool { return (1-s.rng.Float64())*(1+odds) > 1 }

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

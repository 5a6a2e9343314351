package exact

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/diagnose"
	"github.com/buffet-io/buffet/online/internal/model"
)

// zLimit is passed by chance about once in 150,000 comparisons; these tests make about 1,000.
const zLimit = 4.5

// statistics are functions of the state and the readings that do not depend on the features' order.
func statistics(table *Table, state *State) map[string]float64 {
	values := map[string]float64{
		"features": float64(len(state.Features)), "alpha": state.Alpha,
		"alpha·features": state.Alpha * float64(len(state.Features)),
		"mean²":          floats.Dot(state.Mean, state.Mean),
		"first noise":    math.Log(state.ChannelNoise[0] * state.RowNoise[0]),
		"last noise":     math.Log(state.ChannelNoise[table.Channels-1] * state.RowNoise[table.Rows-1]),
	}
	var on, lone, lambda, squares, sizes, loadings, overlap, together, gap float64
	for k, f := range state.Features {
		on, lambda, loadings = on+float64(f.On), lambda+math.Log(f.Lambda), loadings+floats.Dot(f.G, f.G)
		squares, sizes = squares+f.Lambda*floats.Dot(f.X, f.X), sizes+math.Sqrt(f.Lambda)*floats.Norm(f.X, 1)
		gap += math.Abs(f.X[0] * f.G[0])
		if f.On == 1 {
			lone++
		}
		for _, other := range state.Features[:k] {
			overlap += math.Abs(floats.Dot(f.G, other.G))
			together += math.Abs(floats.Dot(f.X, other.X))
		}
	}
	// Dividing by the count keeps its large variance out of the others.
	count := max(1, float64(len(state.Features)))
	values["on"], values["lone"], values["log λ"], values["|g|²"] = on/count, lone/count, lambda/count, loadings/count
	values["λx²"], values["√λ|x|"], values["effect in a gap"] = squares/max(1, on), sizes/max(1, on), gap/count
	values["|g·g|"], values["|x·x|"] = overlap/(count*count), together/(count*count)
	eachReading(table, state, func(reading *float64, law distuv.Normal) {
		values["log likelihood"] += law.LogProb(*reading)
		values["|y|"] += math.Abs(*reading)
	})
	return values
}

type traces map[string][]float64

func (t traces) add(values map[string]float64) {
	for name, value := range values {
		t[name] = append(t[name], value)
	}
}

// meanAndError returns a chain's mean and the standard error of that.
func meanAndError(trace []float64) (mean, standardError float64) {
	mean, sd := stat.MeanStdDev(trace, nil)
	return mean, sd / math.Sqrt(diagnose.EffectiveSize(trace, 1))
}

// largestZ returns the name whose gap is the most standard errors, and how many. A NaN wins.
func largestZ[V float64 | []float64](names map[string]V, compare func(name string) (gap, standardError float64)) (worst string, z float64) {
	for name := range names {
		gap, standardError := compare(name)
		if score := math.Abs(gap) / (standardError + 1e-12); score > z || math.IsNaN(score) {
			worst, z = name, score
		}
	}
	return worst, z
}

// geweke compares two ways to draw from the joint law of state and readings: from the prior, and
// by turns of a sweep and new readings. It returns the statistic that differs most, with its z-score.
func geweke(spec model.Spec, sweep func(*Sampler), sweeps int) (worst string, z float64) {
	rng, table := seeded(7), tableWithGaps(4, 3, [2]int{0, 0}, [2]int{2, 1})
	forward, chain := traces{}, traces{}
	s := New(spec, table, drawPrior(spec, table, rng), rng)
	for range sweeps {
		state := drawPrior(spec, table, rng)
		drawReadings(table, state, rng)
		forward.add(statistics(table, state))

		drawReadings(table, s.State, rng)
		s.refreshResiduals()
		sweep(s)
		chain.add(statistics(table, s.State))
	}
	return largestZ(forward, func(name string) (gap, standardError float64) {
		want, wantError := meanAndError(forward[name])
		got, gotError := meanAndError(chain[name])
		return got - want, math.Hypot(wantError, gotError)
	})
}

const gewekeSweeps = 12_000

func TestGeweke(t *testing.T) {
	capped := model.Spec{Switching: model.IBP, Noise: model.Diagonal, Priors: testPriors, Sources: 2}
	for _, spec := range append(everySpec(), capped) {
		t.Run(specName(spec), func(t *testing.T) {
			t.Parallel()
			worst, z := geweke(spec, (*Sampler).Sweep, gewekeSweeps)
			t.Logf("largest z-score %.1f, for %s", z, worst)
			require.Less(t, z, zLimit, worst)
		})
	}
}

// A wrong stretch, shear or rotation could hide behind the Gibbs steps that follow it, so
// each is also applied many times over to draws from the joint law, which it must keep.
func TestMovesKeepTheJointLaw(t *testing.T) {
	for _, spec := range everySpec() {
		moves := map[string]func(*Sampler){}
		switch {
		case spec.Plain:
		case spec.Noise == model.PerRow:
			moves["shear"], moves["rotate"] = (*Sampler).shear, (*Sampler).rotate
		case spec.Noise == model.Diagonal && spec.Switching == model.AlwaysOn:
			moves["stretch"] = (*Sampler).stretchNoise
		}
		for name, move := range moves {
			t.Run(name+","+specName(spec), func(t *testing.T) {
				t.Parallel()
				worst, z := drift(spec, move)
				require.Less(t, z, zLimit, worst)
			})
		}
	}
	t.Run("planted bug", func(t *testing.T) {
		_, z := drift(everySpec()[0], func(s *Sampler) {
			for _, f := range s.Features {
				f.Weight = math.Sqrt(f.Weight)
			}
			s.rotate()
		})
		require.Greater(t, z, zLimit)
	})
}

func drift(spec model.Spec, move func(*Sampler)) (worst string, z float64) {
	rng, table, changes := seeded(3), tableWithGaps(4, 3, [2]int{0, 0}), traces{}
	for range 3000 {
		state := drawPrior(spec, table, rng)
		drawReadings(table, state, rng)
		before, s := statistics(table, state), New(spec, table, state, rng)
		for range 6 {
			s.shuffle(s.Features)
			s.drawSpreads()
			s.drawWeights()
			move(s)
		}
		for name, after := range statistics(table, state) {
			changes[name] = append(changes[name], after-before[name])
		}
	}
	return largestZ(changes, func(name string) (gap, standardError float64) { return meanAndError(changes[name]) })
}

func TestGewekeFindsPlantedBugs(t *testing.T) {
	spec := func(switching model.Switching, slab model.Slab, noise model.Noise) model.Spec {
		return model.Spec{Switching: switching, Slab: slab, Noise: noise, Priors: testPriors, Sources: []int{50, 4, 2}[switching]}
	}
	isfa := spec(model.IBP, model.Gaussian, model.Diagonal)
	for name, c := range map[string]struct {
		model.Spec
		bug
	}{
		"births a quarter too likely": {isfa, tooManyBirths},
		"a row counts itself":         {isfa, rowCountsItself},
		"gaps read as zeros":          {isfa, bug{(*Sampler).drawLoadings, ignoringGaps}},
		"a wrong Jacobian in the scale move": {
			spec(model.AlwaysOn, model.Gaussian, model.Isotropic),
			bug{(*Sampler).rescale, multiplying(1-0.5/testPriors.C, func(s *Sampler) *float64 { return &s.spec.Priors.C })},
		},
		"the beta process's births ignore b": {
			spec(model.BetaProcess, model.Gaussian, model.PerRow),
			bug{(*Sampler).birthsAndDeaths, multiplying(0, func(s *Sampler) *float64 { return &s.spec.Priors.BetaB })},
		},
		"the shear takes Laplace for Gaussian": {spec(model.AlwaysOn, model.Laplace, model.Diagonal), bug{(*Sampler).shear, forgettingSpreads}},
		"the noise prior's scale is a tenth out": {
			spec(model.IBP, model.Laplace, model.PerRow),
			bug{(*Sampler).drawNoise, multiplying(1.1, func(s *Sampler) *float64 { return &s.spec.Priors.B })},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worst, z := geweke(c.Spec, c.sweep(), gewekeSweeps)
			t.Logf("largest z-score %.1f, for %s", z, worst)
			require.Greater(t, z, zLimit)
		})
	}
}

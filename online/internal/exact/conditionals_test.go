package exact

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/buffet-io/buffet/online/internal/model"
)

// A conditional is right if its log density and the joint's change alike. Each of these moves its own
// unknowns and returns the gap between the two, which must be the same every time. It takes the law
// from one sampler and the joint density from another, so that a bug can be planted in the first.
type conditional func(law, truth *Sampler) (gap float64)

var everything = given{weights: true, spreads: true}

var conditionals = map[string]conditional{
	"λ": func(law, s *Sampler) float64 {
		f := s.Features[0]
		f.Lambda *= 1.7
		return logDensity(s, everything) - law.sourcePrecisionLaw(f).LogProb(f.Lambda)
	},
	"ψ": func(law, s *Sampler) float64 {
		floats.Scale(1.3, sharedNoise(s.spec, s.State)[0])
		group := law.noiseGroups()[0]
		psi := group.variances[0]
		return logDensity(s, everything) - group.precision.LogProb(1/psi) + 2*math.Log(psi)
	},
	"α": func(law, s *Sampler) float64 {
		if s.spec.Switching != model.IBP {
			return 0
		}
		s.Alpha *= 1.4
		return logDensity(s, everything) - law.concentrationLaw().LogProb(s.Alpha)
	},
	"p": func(law, s *Sampler) float64 {
		if !s.switches() {
			return 0
		}
		f := s.Features[0]
		f.Weight = s.rng.Float64()
		return logDensity(s, everything) - law.weightLaw(f).LogProb(f.Weight)
	},
	"G and μ": func(law, s *Sampler) float64 {
		var column []float64
		for _, f := range s.regressors() {
			f.G[0] = s.rng.NormFloat64()
			column = append(column, f.G[0])
		}
		return logDensity(s, everything) - logProb(law.newRegression().loadingLaw(0), column)
	},
	"x": func(law, s *Sampler) float64 {
		row := law.newRowSystem()
		row.load(0)
		active, values := row.activationLaw()
		var x []float64
		for _, k := range active {
			s.Features[k].X[0] = s.rng.NormFloat64()
			x = append(x, s.Features[k].X[0])
		}
		return logDensity(s, everything) - logProb(values, x)
	},
	"z": func(law, s *Sampler) float64 {
		if !s.switches() {
			return 0
		}
		f, row := s.Features[0], law.newRowSystem()
		f.set(0, 1-indicator(f.X[0] != 0))
		row.load(0)
		row.pivotActive()
		// An odd path through other switches must lead to the same odds.
		row.pivot(1)
		row.pivot(0)
		row.pivot(1)
		row.pivot(0)
		return logWithoutValues(s, given{spreads: true}, 0) - indicator(f.X[0] != 0)*math.Log(row.odds(0)) - indicator(f.X[0] == 0)*spreadAt(f, 0)
	},
}

// A move is a step along a curve. Each of these returns the change in log density that
// the sampler claims for one such step, less the change in the joint density and the Jacobian.
var moves = map[string]conditional{
	"scale": func(law, s *Sampler) float64 {
		const by = 1.3
		f, before := s.Features[0], logDensity(s, everything)
		squared := law.squaredScaleLaw(f)
		claimed := squared.LogProb(by*by) - squared.LogProb(1) + math.Log(by*by) // as a density of log s
		f.scale(by)
		return claimed - (logDensity(s, everything) - before) - float64(s.table.Channels-f.On+2)*math.Log(by)
	},
	"stretch": func(law, s *Sampler) float64 {
		if s.switches() || s.spec.Noise != model.Diagonal {
			return 0
		}
		const by, channel = 0.3, 0
		claimed, before := law.newStretchLine(channel, law.rowCovariance()).logDensity(), logDensity(s, everything)
		s.newStretchLine(channel, s.rowCovariance()).apply(by)
		readings := s.table.Rows - len(s.table.missingRows[channel])
		return claimed(by) - claimed(0) - (logDensity(s, everything) - before) - float64(readings+2)*by
	},
	"recentring": func(law, s *Sampler) float64 {
		if s.switches() || s.spec.Slab != model.Laplace || s.spec.Plain {
			return 0
		}
		claimed, before := law.logDensityOfShift(s.Features[0]), logDensity(s, given{})
		change := claimed(0.4) - claimed(0)
		s.shiftLevel(s.Features[0], 0.4)
		return change - (logDensity(s, given{}) - before)
	},
	"shear": func(law, s *Sampler) float64 {
		along, others := s.Features[0], s.regressors()
		other := others[len(others)-1]
		claimed, _ := law.newShearLine(along).logDensity(other)
		before := logWithoutFeatures(s, along)
		floats.AddScaled(other.G, 0.4, along.G)
		return claimed(0.4) - claimed(0) - (logWithoutFeatures(s, along) - before)
	},
	"rotation": func(law, s *Sampler) float64 {
		p := pair{s.Features[0], s.Features[1]}
		if !s.switches() {
			claimed, before := law.logDensityWithValues(p), logDensity(s, given{})
			change := claimed(0.4) - claimed(0)
			p.turnWithValues(turnBy(0.4))
			return change - (logDensity(s, given{}) - before)
		}
		claimed, before := law.newPlane(p).logDensity, logWithoutFeatures(s, p[:]...)
		a, b := p.roots()
		turnBy(0.4).apply(p[0].G, p[1].G, a, b)
		return claimed(0.4) - claimed(0) - (logWithoutFeatures(s, p[:]...) - before)
	},
}

// logWithoutFeatures is the part of the joint density that depends on G, with the given
// features' z summed out and their x integrated out, by each row's full covariance matrix.
func logWithoutFeatures(s *Sampler, features ...*Feature) float64 {
	var sum float64
	for _, f := range s.regressors() {
		sum -= floats.Dot(f.G, f.G) / 2
	}
	for n := range s.table.Rows {
		var density float64
		for switches := range 1 << len(features) {
			density += rowDensity(s, n, features, switches)
		}
		sum += math.Log(density)
	}
	return sum
}

// rowDensity is p(y_n, z) where bit i of switches is the z of features[i].
func rowDensity(s *Sampler, n int, features []*Feature, switches int) float64 {
	var channels []int
	for d := range s.table.Channels {
		if !slices.Contains(s.table.missingInRow[n], int32(d)) {
			channels = append(channels, d)
		}
	}
	prior, readings, means := 1.0, make([]float64, len(channels)), make([]float64, len(channels))
	covariance := mat.NewSymDense(len(channels), nil)
	for i, d := range channels {
		mean, variance := s.Predict(n, d)
		readings[i], means[i] = s.table.row(n)[d], mean
		covariance.SetSym(i, i, variance)
	}
	for k, f := range features {
		g := make([]float64, len(channels))
		for i, d := range channels {
			g[i] = f.G[d]
		}
		floats.AddScaled(means, -f.X[n], g)
		if switches>>k&1 == 0 {
			prior *= 1 - f.Weight
			continue
		}
		prior *= f.Weight
		covariance.SymRankOne(covariance, 1/f.precision(n), mat.NewVecDense(len(g), g))
	}
	normal, _ := distmv.NewNormal(means, covariance, nil)
	return prior * normal.Prob(readings)
}

// spreadAt is −log p(v_nk), which logDensity leaves out while a feature is off.
func spreadAt(f *Feature, n int) float64 {
	if f.spread == nil {
		return 0
	}
	return f.spread[n]
}

func normalOf(law gaussian) *distmv.Normal {
	size := len(law.shift)
	precision := mat.NewSymDense(size, nil)
	for i := range size {
		for j := range i + 1 {
			precision.SetSym(i, j, law.precision[i*size+j])
		}
	}
	var mean mat.VecDense
	if err := mean.SolveVec(precision, mat.NewVecDense(size, law.shift)); err != nil {
		panic(err)
	}
	normal, _ := distmv.NewNormalPrecision(mean.RawVector().Data, precision, nil)
	return normal
}

func logProb(law gaussian, x []float64) float64 { return normalOf(law).LogProb(x) }

// logWithoutValues integrates x_n out of the joint density, as p(x, ·)/p(x | ·) with the law that "x" checks.
func logWithoutValues(s *Sampler, with given, n int) float64 {
	row := s.newRowSystem()
	row.load(n)
	active, values := row.activationLaw()
	var x []float64
	for _, k := range active {
		x = append(x, s.Features[k].X[n])
	}
	return logDensity(s, with) - logProb(values, x)
}

// busySampler returns a state from the prior, with readings, in which two features are on in the first two rows.
func busySampler(spec model.Spec) *Sampler {
	rng, table := seeded(11), tableWithGaps(5, 3, [2]int{0, 1}, [2]int{3, 0})
	state := drawPrior(spec, table, rng)
	for len(state.Features) < 2 {
		state = drawPrior(spec, table, rng)
	}
	for _, f := range state.Features[:2] {
		f.set(0, rng.NormFloat64())
		f.set(1, rng.NormFloat64())
	}
	drawReadings(table, state, rng)
	s := New(spec, table, state, rng)
	s.drawSpreads()
	s.drawWeights()
	return s
}

// mismatches returns the error of every conditional and move, with the bug planted that is named for it.
func mismatches(spec model.Spec, plants map[string]func(*Sampler) func()) map[string]float64 {
	samplers := func(name string) (law, truth *Sampler) {
		truth = busySampler(spec)
		copied := *truth
		if plant := plants[name]; plant != nil {
			plant(&copied)
		}
		return &copied, truth
	}
	errors := map[string]float64{}
	for name, gap := range conditionals {
		law, truth := samplers(name)
		first := gap(law, truth)
		errors[name] = math.Abs(gap(law, truth) - first)
	}
	for name, gap := range moves {
		errors[name] = math.Abs(gap(samplers(name)))
	}
	return errors
}

func TestConditionalsMatchTheJointDensity(t *testing.T) {
	for _, spec := range everySpec() {
		for name, mismatch := range mismatches(spec, nil) {
			require.Less(t, mismatch, 1e-9, "%s under %s", name, specName(spec))
		}
	}
}

func TestConditionalsShowPlantedBugs(t *testing.T) {
	wrong := func(field func(*model.Priors) *float64) func(*Sampler) func() {
		return multiplying(1.01, func(s *Sampler) *float64 { return field(&s.spec.Priors) })
	}
	plants := map[string]func(*Sampler) func(){
		"λ":     wrong(func(p *model.Priors) *float64 { return &p.D }),
		"α":     wrong(func(p *model.Priors) *float64 { return &p.E }),
		"scale": wrong(func(p *model.Priors) *float64 { return &p.C }),
		"recentring": func(s *Sampler) func() {
			s.State = s.Clone()
			clear(s.Mean) // as if μ had no prior
			return nil
		},
		"p": func(s *Sampler) func() {
			s.spec.Switching = model.BetaProcess
			return nil
		},
	}
	for _, name := range []string{"ψ", "G and μ", "x", "z", "stretch", "shear", "rotation"} {
		plants[name] = ignoringGaps
	}
	spec := model.Spec{Switching: model.IBP, Slab: model.Laplace, Noise: model.Diagonal, Priors: testPriors, Sources: 8}
	found := mismatches(spec, plants)
	spec.Switching = model.AlwaysOn
	alwaysOn := mismatches(spec, plants)
	found["stretch"], found["recentring"] = alwaysOn["stretch"], alwaysOn["recentring"]
	for name, mismatch := range found {
		require.Greater(t, mismatch, 1e-6, name)
	}
}

func TestLogJointIsTheJointDensity(t *testing.T) {
	for _, spec := range everySpec() {
		s := busySampler(spec)
		require.InDelta(t, logDensity(s, given{}), s.LogJoint(), 1e-9, specName(spec))
	}
}

func TestMovesKeepResidualsAndCountsUpToDate(t *testing.T) {
	for _, spec := range everySpec() {
		s := busySampler(spec)
		for range 50 {
			s.Sweep()
			kept := slices.Clone(s.residuals)
			s.refreshResiduals()
			require.InDeltaSlice(t, s.residuals, kept, 1e-9, specName(spec))
			for _, f := range s.Features {
				require.Equal(t, floats.Count(func(x float64) bool { return x != 0 }, f.X), f.On)
				require.Positive(t, f.On)
			}
		}
	}
}

func TestSpreadsFollowTheirConditional(t *testing.T) {
	s := &Sampler{rng: seeded(2)}
	for _, a := range []float64{0.05, 0.7, 4} {
		// N(x; 0, v/λ)·exp(−v) as a density of log v, with a² = λx²/2.
		density := func(logV float64) float64 { return math.Exp(logV/2 - a*a*math.Exp(-logV) - math.Exp(logV)) }
		draws := make([]float64, 20_000)
		for i := range draws {
			draws[i] = math.Log(s.drawSpread(a))
		}
		slices.Sort(draws)
		for _, p := range []float64{0.1, 0.5, 0.9} {
			below := quad.Fixed(density, -15, stat.Quantile(p, stat.Empirical, draws, nil), 400, nil, 0)
			require.InDelta(t, p, below/quad.Fixed(density, -15, 5, 400, nil, 0), 0.015, "a = %g", a)
		}
	}
}

func TestGaussianDrawsHaveTheirLawsMoments(t *testing.T) {
	law := func() gaussian { return gaussian{[]float64{4, 0, 0, 1.5, 2, 0, -1, 0.5, 3}, []float64{1, -2, 0.5}} }
	rng, draws := seeded(4), mat.NewDense(40_000, 3, nil)
	for i := range draws.RawMatrix().Rows {
		draws.SetRow(i, law().draw(rng))
	}
	var got, want mat.SymDense
	stat.CovarianceMatrix(&got, draws, nil)
	normalOf(law()).CovarianceMatrix(&want)
	require.True(t, mat.EqualApprox(&got, &want, 0.02))
	for i, mean := range normalOf(law()).Mean(nil) {
		require.InDelta(t, mean, stat.Mean(mat.Col(nil, i, draws), nil), 0.02)
	}
}

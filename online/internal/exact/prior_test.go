package exact

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/model"
)

// This file draws from the model and evaluates its density straight from
// the equations, with none of the sampler's code, for the tests to compare.

// testPriors have finite moments, and no two values are alike, so that a mix-up shows.
var testPriors = model.Priors{A: 5, B: 2, C: 4, D: 3, E: 6, F: 4.5, BetaA: 3.5, BetaB: 1.5}

// everySpec lists each prior, source and noise choice, plain and not.
func everySpec() []model.Spec {
	var specs []model.Spec
	for switching, sources := range []int{model.IBP: 50, model.BetaProcess: 4, model.AlwaysOn: 2} {
		for _, slab := range []model.Slab{model.Gaussian, model.Laplace} {
			for _, noise := range []model.Noise{model.Diagonal, model.Isotropic, model.PerRow} {
				for _, plain := range []bool{true, false} {
					specs = append(specs, model.Spec{
						Switching: model.Switching(switching), Slab: slab, Noise: noise, Priors: testPriors, Sources: sources, Plain: plain,
					})
				}
			}
		}
	}
	return specs
}

func specName(spec model.Spec) string {
	return fmt.Sprintf("%s,%s,%s,plain=%t",
		[]string{"ibp", "beta", "on"}[spec.Switching], []string{"gaussian", "laplace"}[spec.Slab], spec.Noise, spec.Plain)
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// tableWithGaps returns a table of zeros that lacks the given cells, as (row, channel).
func tableWithGaps(rows, channels int, gaps ...[2]int) *Table {
	columns := make([][]float64, channels)
	for d := range columns {
		columns[d] = make([]float64, rows)
	}
	for _, gap := range gaps {
		columns[gap[1]][gap[0]] = math.NaN()
	}
	return NewTable(columns)
}

func betaProcessLaw(spec model.Spec, rng *rand.Rand) distuv.Beta {
	k := float64(spec.Sources)
	return distuv.Beta{Alpha: spec.Priors.BetaA / k, Beta: spec.Priors.BetaB * (k - 1) / k, Src: rng}
}

// drawSwitches returns the columns of Z: by the buffet's own story for the IBP.
func drawSwitches(spec model.Spec, alpha float64, rows int, rng *rand.Rand) [][]bool {
	var columns [][]bool
	if spec.Switching != model.IBP {
		for range spec.Sources {
			weight, column := 1.0, make([]bool, rows)
			if spec.Switching == model.BetaProcess {
				weight = betaProcessLaw(spec, rng).Rand()
			}
			for n := range column {
				column[n] = rng.Float64() < weight
			}
			columns = append(columns, column)
		}
		return slices.DeleteFunc(columns, func(column []bool) bool { return !slices.Contains(column, true) })
	}
	var takers []int
	for n := range rows {
		for k := range columns {
			if columns[k][n] = rng.IntN(n+1) < takers[k]; columns[k][n] {
				takers[k]++
			}
		}
		for range int(distuv.Poisson{Lambda: alpha / float64(n+1), Src: rng}.Rand()) {
			columns, takers = append(columns, make([]bool, rows)), append(takers, 1)
			columns[len(columns)-1][n] = true
		}
	}
	return columns
}

func drawPrior(spec model.Spec, table *Table, rng *rand.Rand) *State {
	p := spec.Priors
	normals := func() []float64 {
		values := make([]float64, table.Channels)
		for d := range values {
			values[d] = rng.NormFloat64()
		}
		return values
	}
	state := &State{Mean: make([]float64, table.Channels), ChannelNoise: ones(table.Channels), RowNoise: ones(table.Rows)}
	if !spec.Plain {
		state.Mean = normals()
	}
	for _, variances := range sharedNoise(spec, state) {
		copy(variances, slices.Repeat([]float64{distuv.InverseGamma{Alpha: p.A, Beta: p.B, Src: rng}.Rand()}, len(variances)))
	}
	if spec.Switching == model.IBP {
		state.Alpha = distuv.Gamma{Alpha: p.E, Beta: p.F, Src: rng}.Rand()
	}
	for _, column := range drawSwitches(spec, state.Alpha, table.Rows, rng) {
		f := &Feature{G: normals(), X: make([]float64, table.Rows), Lambda: distuv.Gamma{Alpha: p.C, Beta: p.D, Src: rng}.Rand()}
		for n, on := range column {
			if on {
				f.set(n, slabLaw(spec, f.Lambda, rng).Rand())
			}
		}
		state.Features = append(state.Features, f)
	}
	if len(state.Features) > spec.Sources {
		return drawPrior(spec, table, rng)
	}
	return state
}

func slabLaw(spec model.Spec, lambda float64, rng *rand.Rand) distuv.RandLogProber {
	if spec.Slab == model.Laplace {
		return distuv.Laplace{Scale: 1 / math.Sqrt(2*lambda), Src: rng}
	}
	return distuv.Normal{Sigma: 1 / math.Sqrt(lambda), Src: rng}
}

// sharedNoise lists the runs of the state's noise variances that are one unknown.
func sharedNoise(spec model.Spec, state *State) [][]float64 {
	switch spec.Noise {
	case model.Diagonal:
		return slices.Collect(slices.Chunk(state.ChannelNoise, 1))
	case model.PerRow:
		return slices.Collect(slices.Chunk(state.RowNoise, 1))
	}
	return [][]float64{state.ChannelNoise}
}

// eachReading visits the readings that are not missing, with their law given the state.
func eachReading(table *Table, state *State, visit func(reading *float64, law distuv.Normal)) {
	for n := range table.Rows {
		for d := range table.Channels {
			if !slices.Contains(table.missingInRow[n], int32(d)) {
				mean, variance := state.Predict(n, d)
				visit(&table.row(n)[d], distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)})
			}
		}
	}
}

func drawReadings(table *Table, state *State, rng *rand.Rand) {
	eachReading(table, state, func(reading *float64, law distuv.Normal) { *reading = law.Mu + law.Sigma*rng.NormFloat64() })
}

// given says which of the auxiliary unknowns a density conditions on; the others are integrated out.
type given struct{ weights, spreads bool }

// logDensity is the joint density of the readings and the state.
func logDensity(s *Sampler, with given) float64 {
	p, sum := s.spec.Priors, logSwitchDensity(s, with.weights)
	eachReading(s.table, s.State, func(reading *float64, law distuv.Normal) { sum += law.LogProb(*reading) })
	for _, variances := range sharedNoise(s.spec, s.State) {
		sum += distuv.InverseGamma{Alpha: p.A, Beta: p.B}.LogProb(variances[0])
	}
	for _, mean := range s.Mean {
		if !s.spec.Plain {
			sum += distuv.UnitNormal.LogProb(mean)
		}
	}
	for _, f := range s.Features {
		sum += distuv.Gamma{Alpha: p.C, Beta: p.D}.LogProb(f.Lambda)
		for _, g := range f.G {
			sum += distuv.UnitNormal.LogProb(g)
		}
		for n, x := range f.X {
			switch {
			case x == 0:
			case with.spreads && s.spec.Slab == model.Laplace:
				sum += distuv.Normal{Sigma: math.Sqrt(f.spread[n] / f.Lambda)}.LogProb(x) - f.spread[n]
			default:
				sum += slabLaw(s.spec, f.Lambda, nil).LogProb(x)
			}
		}
	}
	return sum
}

func logSwitchDensity(s *Sampler, givenWeights bool) float64 {
	logGamma := func(x float64) float64 { value, _ := math.Lgamma(x); return value }
	logBeta := func(a, b float64) float64 { return logGamma(a) + logGamma(b) - logGamma(a+b) }
	rows, used := float64(s.table.Rows), float64(len(s.Features))
	var a, b, sum float64
	switch s.spec.Switching {
	case model.AlwaysOn:
		return 0
	case model.IBP:
		a, b, sum = 0, 1, used*math.Log(s.Alpha)+distuv.Gamma{Alpha: s.spec.Priors.E, Beta: s.spec.Priors.F}.LogProb(s.Alpha)
		for n := 1.0; n <= rows; n++ {
			sum -= s.Alpha / n
		}
	case model.BetaProcess:
		law, all := betaProcessLaw(s.spec, nil), float64(s.spec.Sources)
		a, b = law.Alpha, law.Beta
		sum = logGamma(all+1) - logGamma(all-used+1) + (all-used)*logBeta(a, b+rows) - all*logBeta(a, b)
	}
	for _, f := range s.Features {
		if on := float64(f.On); givenWeights {
			sum += (a+on-1)*math.Log(f.Weight) + (b+rows-on-1)*math.Log1p(-f.Weight)
		} else {
			sum += logBeta(a+on, b+rows-on)
		}
	}
	return sum
}

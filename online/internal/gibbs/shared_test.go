package gibbs_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
	"github.com/buffet-io/buffet/online/internal/model"
)

const (
	features, channels = 2, 18 // two groups of lanes, of which only the first has gaps
	batchRows          = 16
	halfLife           = 40.0
)

var priors = model.Priors{A: 3, B: 0.7, C: 2.5, D: 1.5, E: 2, F: 3.5, BetaA: 4, BetaB: 1.5}

// ledger keeps every row with its discount, in float64, and states each conditional from those.
type ledger struct {
	spec model.Spec
	rows []entry
}

type entry struct {
	x, y   []float64 // x̃, and the readings with NaN at a gap
	weight float64
}

// loadingRanks returns the probability below each of a column's draws, taken in turn, under
// g_d ~ N(P⁻¹ Σ x̃ᵀy/ψ, P⁻¹) with P = I/spread + Σ x̃ᵀx̃/ψ.
func (l *ledger) loadingRanks(d int, g []float64, before gibbs.Channel) []float64 {
	precision, shift := mat.NewSymDense(len(g), nil), mat.NewVecDense(len(g), nil)
	for i := range g {
		precision.SetSym(i, i, 1/before.Spread)
	}
	for _, row := range l.rows {
		if x := mat.NewVecDense(len(g), row.x[:len(g)]); !math.IsNaN(row.y[d]) {
			precision.SymRankOne(precision, row.weight/before.Psi, x)
			shift.AddScaledVec(shift, row.weight*row.y[d]/before.Psi, x)
		}
	}
	var factor mat.Cholesky
	var gap mat.VecDense
	if !factor.Factorize(precision) || factor.SolveVecTo(&gap, shift) != nil {
		panic("a precision is not positive definite")
	}
	gap.SubVec(mat.NewVecDense(len(g), g), &gap)
	gap.MulVec(factor.RawU(), mat.VecDenseCopyOf(&gap))
	ranks := make([]float64, len(g))
	for i := range ranks {
		ranks[i] = distuv.UnitNormal.CDF(gap.AtVec(i))
	}
	return ranks
}

func (l *ledger) residuals(d int, g []float64) (seen, squares float64) {
	for _, row := range l.rows {
		if r := row.y[d]; !math.IsNaN(r) {
			for i, loading := range g {
				r -= row.x[i] * loading
			}
			seen, squares = seen+row.weight, squares+row.weight*r*r
		}
	}
	return seen, squares
}

// activations returns the discounted rows, Σ z, and the expectation of Σ x²/v.
func (l *ledger) activations(k int, lambda float64) (rows, on, energy float64) {
	for _, row := range l.rows {
		if rows += row.weight; row.x[k] == 0 {
			continue
		}
		if on += row.weight; l.spec.Slab == model.Laplace {
			energy += row.weight * math.Abs(row.x[k]) * math.Sqrt(2/lambda)
		} else {
			energy += row.weight * row.x[k] * row.x[k]
		}
	}
	return rows, on, energy
}

// step has the chain take its shared step, and adds to ranks where each draw fell in its conditional.
func (l *ledger) step(c *gibbs.Chain, rng *rand.Rand, ranks map[string][]float64) {
	add := func(name string, rank ...float64) { ranks[name] = append(ranks[name], rank...) }
	p, keep := l.spec.Priors, math.Exp2(-batchRows/halfLife)
	channelsBefore, featuresBefore, scales := slices.Clone(c.Channels), slices.Clone(c.Features), []float64{1, 1, 1}
	for k := range features {
		scales[k] = float64(c.Gram.Row(k)[k] + c.Batch.Gram.Row(k)[k])
	}
	c.Redraw(halfLife, rng)
	for k := range features { // the step ends by rescaling, which shows in the Gram matrix
		scales[k] = math.Sqrt(keep * scales[k] / float64(c.Gram.Row(k)[k]))
	}

	norms := make([]float64, features+1)
	var pooledSeen, pooledSquares, pooledSpread float64
	for d, channel := range c.Channels {
		g := make([]float64, features+1)
		for i := range g {
			g[i] = float64(c.G.Row(i)[d]) / scales[i]
			norms[i] += g[i] * g[i] / channel.Spread
		}
		if l.spec.Plain {
			g = g[:features]
		}
		add("G", l.loadingRanks(d, g, channelsBefore[d])...)
		seen, squares := l.residuals(d, g)
		pooledSeen, pooledSquares, pooledSpread = pooledSeen+seen, pooledSquares+squares, pooledSpread+channel.Spread/channels
		if l.spec.Noise == model.Diagonal {
			add("ψ", distuv.InverseGamma{Alpha: p.A + seen/2, Beta: p.B*channel.Spread + squares/2}.CDF(channel.Psi))
		}
	}
	if l.spec.Noise == model.Isotropic {
		add("ψ", distuv.InverseGamma{Alpha: p.A + pooledSeen/2, Beta: p.B*pooledSpread + pooledSquares/2}.CDF(c.Channels[0].Psi))
	}
	for k, f := range c.Features {
		rows, on, energy := l.activations(k, featuresBefore[k].Lambda)
		lambda, a, b := f.Lambda/(scales[k]*scales[k]), 0.0, 1.0
		if all := float64(l.spec.Sources); l.spec.Switching == model.BetaProcess {
			a, b = p.BetaA/all, p.BetaB*(all-1)/all
		} else if k == 0 {
			add("α", distuv.Gamma{Alpha: p.E + features, Beta: p.F + model.Harmonic(rows)}.CDF(c.Alpha))
		}
		add("λ", distuv.Gamma{Alpha: p.C + on/2, Beta: p.D + energy/2}.CDF(lambda))
		add("p", distuv.Beta{Alpha: a + on, Beta: b + rows - on}.CDF(f.Weight))
		add("scale", distuv.Gamma{Alpha: p.C + channels/2, Beta: p.D*lambda + norms[k]/2}.CDF(scales[k]*scales[k]))
	}
	for i := range l.rows {
		for k, scale := range scales {
			l.rows[i].x[k] /= scale
		}
		l.rows[i].weight *= keep
	}
	l.rows = slices.DeleteFunc(l.rows, func(row entry) bool { return row.weight < 1e-4 })
}

// misfits runs a chain on a made-up feed, and returns Kolmogorov's √n·D for each kind of draw
// against the conditionals of spec. It calls plant before each shared step.
func misfits(spec model.Spec, plant func(*gibbs.Chain)) map[string]float64 {
	rng, book, ranks := rand.New(rand.NewPCG(1, 2)), &ledger{spec: spec}, map[string][]float64{}
	c, truth := gibbs.New(spec, channels).Grown(features), kernel.NewMatrix(features, channels)
	for k := range features {
		for d := range channels {
			truth.Row(k)[d] = float32(rng.NormFloat64())
		}
		c.Place(k, truth.Row(k))
	}
	c.Restart()
	var local gibbs.Local
	for step := range uint64(250) {
		values, gaps := kernel.NewMatrix(batchRows, channels), []kernel.Cell(nil)
		for n := range batchRows {
			x := [features]float32{float32(rng.IntN(2)) * float32(rng.NormFloat64()), float32(rng.IntN(2)) * float32(rng.NormFloat64())}
			for d := range channels {
				values.Row(n)[d] = x[0]*truth.Row(0)[d] + x[1]*truth.Row(1)[d] + rng.Float32() - 0.5 // no reading is wild
				if d < 5 && rng.IntN(4) == 0 {
					values.Row(n)[d], gaps = float32(math.NaN()), append(gaps, kernel.Cell{Row: int32(n), Col: int32(d)})
				}
			}
		}
		local.Sample(c, values, gaps, step*batchRows)
		c.Add(&local)
		for n := range batchRows {
			book.rows = append(book.rows, entry{widened(local.X.Row(n)), widened(values.Row(n)), 1})
		}
		plant(c)
		book.step(c, rng, ranks)
	}
	distances := map[string]float64{}
	for name, values := range ranks {
		slices.Sort(values)
		n := float64(len(values))
		for i, rank := range values {
			distances[name] = max(distances[name], math.Abs(rank-(float64(i)+0.5)/n)*math.Sqrt(n))
		}
	}
	return distances
}

func widened(values []float32) []float64 {
	out := make([]float64, len(values))
	for i, value := range values {
		out[i] = float64(value)
	}
	return out
}

// kolmogorovLimit is passed by chance about once in 8,000 times.
const kolmogorovLimit = 2.2

// A draw from the right conditional has a uniform rank in it, whatever came before.
func TestSharedStepDrawsFromTheConditionals(t *testing.T) {
	for _, spec := range []model.Spec{
		{Switching: model.IBP, Noise: model.Diagonal, Plain: true},
		{Switching: model.IBP, Noise: model.Diagonal, Slab: model.Laplace},
		{Switching: model.BetaProcess, Noise: model.Isotropic},
	} {
		spec.Priors, spec.Sources = priors, 4
		for name, distance := range misfits(spec, func(*gibbs.Chain) {}) {
			require.Less(t, distance, kolmogorovLimit, "%s under %+v", name, spec)
		}
	}
}

func TestSharedStepTestFindsPlantedBugs(t *testing.T) {
	spec := model.Spec{Switching: model.IBP, Noise: model.Diagonal, Plain: true, Priors: priors, Sources: 4}
	found := misfits(spec, func(c *gibbs.Chain) {
		c.Spec.Priors.A, c.Spec.Priors.C, c.Spec.Priors.E = priors.A+0.5, priors.C+2, priors.E+1
	})
	other := misfits(spec, func(c *gibbs.Chain) {
		c.Spec.Switching, c.Spec.Priors.BetaA = model.BetaProcess, 12
		kernel.Add(c.Batch.Cross, c.Batch.Cross, c.Batch.Cross)
	})
	found["p"], found["G"] = other["p"], other["G"]
	for name, distance := range found {
		require.Greater(t, distance, kolmogorovLimit, name)
	}
}

package exact

import (
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/model"
)

// against compares the means of traces with what they should be.
func (t traces) against(want map[string]float64) (worst string, z float64) {
	return largestZ(want, func(name string) (gap, standardError float64) {
		mean, standardError := meanAndError(t[name])
		return mean - want[name], standardError
	})
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// sharp is a gamma law's shape that all but fixes its value.
const sharp = 1e8

// With every reading missing, the chain must follow the IBP itself: Poisson(α·H_N) features,
// Poisson(α) of them in a row, and α/m on average that are on in exactly m rows.
func TestWithoutReadingsZFollowsTheIBP(t *testing.T) {
	const rows, alpha, harmonic = 10, 2.0, 7381.0 / 2520
	run := func(sweep func(*Sampler)) (string, float64) {
		spec := model.Spec{Switching: model.IBP, Noise: model.Diagonal, Priors: testPriors, Sources: 100, Plain: true}
		spec.Priors.E, spec.Priors.F = sharp, sharp/alpha
		rng, table := seeded(5), NewTable([][]float64{slices.Repeat([]float64{math.NaN()}, rows)})
		s, got := start(spec, table, []float64{1}, rng), traces{}
		for i := range 40_000 {
			sweep(s)
			features := float64(len(s.Features))
			excess := features - alpha*harmonic
			values := map[string]float64{
				"features": features, "their variance": excess * excess, "in a row": 0, "in 1 row": 0, "in 4 rows": 0,
			}
			for _, f := range s.Features {
				values["in a row"] += indicator(f.X[0] != 0)
				values["in 1 row"] += indicator(f.On == 1)
				values["in 4 rows"] += indicator(f.On == 4)
			}
			if i >= 200 {
				got.add(values)
			}
		}
		mean, standardError := meanAndError(got["features"])
		t.Logf("%.2f ± %.2f features; α·H_N is %.2f", mean, standardError, alpha*harmonic)
		return got.against(map[string]float64{
			"features": alpha * harmonic, "their variance": alpha * harmonic, "in a row": alpha, "in 1 row": alpha, "in 4 rows": alpha / 4,
		})
	}
	worst, z := run((*Sampler).Sweep)
	require.Less(t, z, zLimit, worst)
	_, z = run(tooManyBirths.sweep())
	require.Greater(t, z, zLimit, "the planted bug went unnoticed")
}

// The tiny case has three rows, one channel and at most two features. Sharp priors fix λ, ψ and α.
var tinyReadings = []float64{2.5, -0.2, 1.1}

const tinyLambda, tinyPsi, tinyAlpha = 0.8, 0.3, 1.5

// tinyClass names a Z up to the order of its columns, each a bit mask of rows with 0 for no feature.
func tinyClass(first, second int) string {
	return string(rune('0'+min(first, second))) + string(rune('0'+max(first, second)))
}

// enumerate returns the posterior of every class. X is integrated out exactly, and G on a grid.
func enumerate(spec model.Spec) map[string]float64 {
	const step = 0.1
	posterior, total := map[string]float64{}, 0.0
	for first := range 8 {
		for second := range 8 {
			var likelihood float64
			for g := -6.0; g < 6; g += step {
				for h := -6.0; h < 6; h += step {
					density := distuv.UnitNormal.Prob(g) * distuv.UnitNormal.Prob(h)
					for n, y := range tinyReadings {
						variance := tinyPsi + (float64(first>>n&1)*g*g+float64(second>>n&1)*h*h)/tinyLambda
						density *= distuv.Normal{Sigma: math.Sqrt(variance)}.Prob(y)
					}
					likelihood += density
				}
			}
			weight := likelihood * tinyPrior(spec, first, second)
			posterior[tinyClass(first, second)] += weight
			total += weight
		}
	}
	for class := range posterior {
		posterior[class] /= total
	}
	return posterior
}

// tinyPrior is the prior of an ordered pair of columns, up to a constant.
func tinyPrior(spec model.Spec, columns ...int) float64 {
	prior := 1.0
	for _, column := range columns {
		on := float64(bits.OnesCount(uint(column)))
		if law := betaProcessLaw(spec, nil); spec.Switching == model.BetaProcess {
			prior *= math.Gamma(law.Alpha+on) * math.Gamma(law.Beta+3-on)
		} else if on > 0 {
			prior *= tinyAlpha * math.Gamma(on) * math.Gamma(4-on) / math.Gamma(4)
		}
	}
	if spec.Switching == model.IBP && slices.Max(columns) > 0 {
		return prior / 2 // one feature has two places to stand, and two features have two orders
	}
	return prior
}

func TestTinyCaseMatchesEnumeration(t *testing.T) {
	priors := testPriors
	priors.A, priors.B, priors.C, priors.D, priors.E, priors.F = sharp, sharp*tinyPsi, sharp, sharp/tinyLambda, sharp, sharp/tinyAlpha
	for _, switching := range []model.Switching{model.IBP, model.BetaProcess} {
		spec := model.Spec{Switching: switching, Noise: model.Diagonal, Priors: priors, Sources: 2, Plain: true}
		want := enumerate(spec)
		run := func(sweep func(*Sampler)) (worst string, z float64) {
			rng, table, got := seeded(9), NewTable([][]float64{tinyReadings}), traces{}
			s := start(spec, table, []float64{1}, rng)
			for range 60_000 {
				sweep(s)
				var columns [2]int
				for k, f := range s.Features {
					for n, x := range f.X {
						columns[k] |= int(indicator(x != 0)) << n
					}
				}
				for class := range want {
					got[class] = append(got[class], indicator(class == tinyClass(columns[0], columns[1])))
				}
			}
			var distance float64
			common := map[string]float64{}
			for class, probability := range want {
				mean, _ := meanAndError(got[class])
				distance += math.Abs(mean-probability) / 2
				if probability > 1e-3 { // the rest are too rarely seen for a normal approximation
					common[class] = probability
				}
			}
			t.Logf("%s: total variation distance %.4f over %d classes", specName(spec), distance, len(want))
			return got.against(common)
		}
		worst, z := run((*Sampler).Sweep)
		require.Less(t, z, zLimit, worst)
		_, z = run(bug{(*Sampler).drawRows, multiplying(1.5, func(s *Sampler) *float64 { return &s.ChannelNoise[0] })}.sweep())
		require.Greater(t, z, zLimit, "the planted bug went unnoticed")
	}
}

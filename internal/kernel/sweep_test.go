package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat"
)

func sites(rng *rand.Rand, k, lanes int) *Sites {
	s := &Sites{
		X: NewMatrix(k, lanes), Shown: NewMatrix(k, lanes), Odds: NewMatrix(k, lanes),
		Field: random(rng, k, lanes), Slab: positive(rng, k, lanes), OffOdds: positive(rng, 1, k).Data,
		Heat: 1, Weight: positive(rng, 1, lanes).Data, Barrier: positive(rng, 1, lanes).Data,
	}
	for range Pad(lanes) {
		s.Keys = append(s.Keys, rng.Uint32())
	}
	return s
}

func TestSweepTwins(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		k, lanes := 1+rng.IntN(9), 1+rng.IntN(150)
		s := sites(rng, k, lanes)
		if s.Coupling = positive(rng, k*k, lanes); rng.IntN(2) == 0 {
			Share(&s.Coupling, positive(rng, k, k))
		}
		s.Sweep(1)
		s.MixLaplace(s.OffOdds, 2)
		s.Sweep(3)
		return []Matrix{s.X, s.Shown, s.Odds, s.Slab}
	})
}

// Two coupled sources have a posterior that a grid can integrate.
func TestSweepsReachThePosterior(t *testing.T) {
	const lanes, own, cross, offOdds, step = 40_000, 4.0, 2.0, 2.0, 0.02
	field := [2]float64{3, 1}
	slabs := map[string]func(x float64) float64{
		"Gaussian": func(x float64) float64 { return math.Exp(-x*x/2) / math.Sqrt(2*math.Pi) },
		"Laplace":  func(x float64) float64 { return math.Exp(-math.Sqrt2*math.Abs(x)) / math.Sqrt2 },
	}
	for name, density := range slabs {
		points, prior := []float64{0}, []float64{offOdds}
		for x := -5 + step/2; x < 5; x += step {
			points, prior = append(points, x), append(prior, density(x)*step)
		}
		var total, on, first, second float64
		for i, x := range points {
			for j, y := range points {
				p := prior[i] * prior[j] * math.Exp(field[0]*x+field[1]*y-own*(x*x+y*y)/2-cross*x*y)
				total, on, first, second = total+p, on+p*float64(min(i, 1)), first+p*x, second+p*x*x
			}
		}

		s := sites(rand.New(rand.NewPCG(1, 2)), 2, lanes)
		Share(&s.Coupling, Matrix{Rows: 2, Cols: 2, Stride: 2, Data: []float32{own, cross, cross, own}})
		Fill(s.Field.Row(0), float32(field[0]))
		Fill(s.Field.Row(1), float32(field[1]))
		Fill(s.Slab.Data, 1)
		Fill(s.Weight, 1)
		Fill(s.OffOdds, offOdds)
		clear(s.Barrier)
		for i := range uint32(12) {
			if name == "Laplace" {
				s.MixLaplace([]float32{1, 1}, Hash(2*i))
			}
			s.Sweep(Hash(2*i + 1))
		}
		var draws, ons []float64
		for _, x := range s.X.Row(0) {
			draws, ons = append(draws, float64(x)), append(ons, math.Ceil(math.Min(1, math.Abs(float64(x)))))
		}
		assert.InDelta(t, on/total, stat.Mean(ons, nil), 0.01, name)
		assert.InDelta(t, first/total, stat.Mean(draws, nil), 0.01, name)
		assert.InDelta(t, second/total, stat.MomentAbout(2, draws, 0, nil), 0.015, name)
	}
}

func TestNormalHasANormalsMoments(t *testing.T) {
	draws := make([]float64, 1<<20)
	for i := range draws {
		draws[i] = float64(normal(Hash(uint32(i))))
	}
	assert.InDelta(t, 0, stat.Mean(draws, nil), 0.003)
	assert.InDelta(t, 1, stat.Variance(draws, nil), 0.004)
	assert.InDelta(t, 0, stat.ExKurtosis(draws, nil), 0.04)
}

package diagnose

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const chains, length = 4, 5001

// autoregressive returns chains of unit variance, whose effective size is n(1 − ρ)/(1 + ρ).
func autoregressive(rho float64) []float64 {
	rng, draws := rand.New(rand.NewPCG(1, 2)), make([]float64, chains*length)
	for i := range draws {
		if draws[i] = rng.NormFloat64(); i%length > 0 {
			draws[i] = rho*draws[i-1] + math.Sqrt(1-rho*rho)*draws[i]
		}
	}
	return draws
}

func TestChainsThatAgree(t *testing.T) {
	for _, rho := range []float64{-0.3, 0, 0.5, 0.9} {
		c := Assess(autoregressive(rho), chains)
		require.InEpsilon(t, chains*length*(1-rho)/(1+rho), c.BulkESS, 0.15, "ρ = %g", rho)
		require.InDelta(t, 1, c.RHat, 0.01)
		require.InDelta(t, 1, c.SD, 0.05)
	}
	require.InEpsilon(t, chains*length, Assess(autoregressive(0), chains).TailESS, 0.1)
}

func TestChainsThatDisagree(t *testing.T) {
	for name, spoil := range map[string]func(draws []float64){
		"in level":  func(draws []float64) { floats.AddConst(1.5, draws[:length]) },
		"in spread": func(draws []float64) { floats.Scale(4, draws[:length]) },
		"with their own past": func(draws []float64) {
			for i := range draws {
				draws[i] += 3 * float64(i%length) / length
			}
		},
	} {
		draws := autoregressive(0)
		spoil(draws)
		c := Assess(draws, chains)
		require.Greater(t, c.RHat, 1.1, name)
		require.Less(t, min(c.BulkESS, c.TailESS), 100.0, name)
	}
}

func TestHeavyTailsChangeNoRank(t *testing.T) {
	draws := autoregressive(0.5)
	stretched := mapped(draws, func(x float64) float64 { return math.Sinh(5 * x) })
	require.Equal(t, Assess(draws, chains).BulkESS, Assess(stretched, chains).BulkESS)
}

func TestCountsThatNeverMove(t *testing.T) {
	threes, fours := slices.Repeat([]float64{3}, 10), slices.Repeat([]float64{4}, 10)
	require.Equal(t, Convergence{Mean: 3, RHat: 1, BulkESS: 20, TailESS: 20}, Assess(slices.Concat(threes, threes), 2))
	require.InDelta(t, MaxRHat, Assess(slices.Concat(threes, fours), 2).RHat, 1e-9)
}

func TestOrderAndSign(t *testing.T) {
	reference := mat.NewDense(3, 4, []float64{1, 0, 0, 0, 0.6, 0.8, 0, 0, 0, 0, 1, 0})
	loadings := mat.NewDense(4, 4, []float64{0, 0, 0, 1, -3, -4.1, 0, 0, 0, 0, 0, 0, 2, 0.1, 0, 0})
	want := mat.NewDense(3, 4, []float64{0, 0, 0, 1, 0, -1, 0, 0, 0, 0, 0, 0})
	require.Equal(t, want, ByOrderAndSign(0.5)(reference, loadings))
}

func TestRotation(t *testing.T) {
	axes := mat.NewDense(2, 3, []float64{3, 0, 3, 0, 1, 0})
	var turned, back mat.Dense
	turned.Mul(mat.NewDense(2, 2, []float64{0.6, 0.8, 0.8, -0.6}), axes)
	back.Mul(ByRotation(axes, &turned), &turned)
	require.True(t, mat.EqualApprox(axes, &back, 1e-12))

	back.Apply(func(_, _ int, value float64) float64 { return math.Abs(value) }, PrincipalAxes(&turned))
	require.True(t, mat.EqualApprox(axes, &back, 1e-12))
}

package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEliminateTwins(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		width, n := 2*Lanes*(1+rng.IntN(5)), rng.IntN(20)
		precision, factor, x := random(rng, width, width), NewMatrix(n, width), random(rng, n, 1+rng.IntN(40))
		var pivots []Pivot
		for _, col := range rng.Perm(width)[:n] {
			precision.Row(col)[col] = float32(20 + rng.IntN(200))
			pivots = append(pivots, Pivot{Col: int32(col)})
		}
		cut, rows, found := rng.IntN(n+1), random(rng, 4, width), NewMatrix(1, 1+2*n)
		Eliminate(&factor, &precision, pivots[:cut], 0)
		Eliminate(&factor, &precision, pivots, cut)
		if Condition(rows.Row(0), &factor, pivots, cut, rows.Row(1)[:width/2], rows.Row(2), rows.Row(3), 4) {
			found.Data[2*n] = 1
		}
		for k, p := range pivots {
			found.Data[2*k], found.Data[2*k+1] = p.Root, p.Pull
		}
		Unwind(&x, &factor, pivots)
		Scale(rows.Row(3), rows.Row(2), 0.3)
		return []Matrix{factor, rows, found, x}
	})
}

func TestEliminateIntegratesOut(t *testing.T) {
	precision, factor, vectors := NewMatrix(2*Lanes, 2*Lanes), NewMatrix(2, 2*Lanes), NewMatrix(3, 2*Lanes)
	for i, row := range [][]float32{{4, 2, 2}, {2, 5, 3}, {2, 3, 6}} {
		copy(precision.Row(i), row)
	}
	pull, errors, ones := vectors.Row(0), vectors.Row(1), vectors.Row(2)
	copy(pull, precision.Row(2)) // x is (0, 0, 1)
	Fill(ones, 1)
	pivots := []Pivot{{Col: 0}, {Col: 1}}
	Eliminate(&factor, &precision, pivots, 0)
	beyond := Condition(pull, &factor, pivots, 0, errors, ones, ones, 3.9)
	if want := []float32{0, 0, 4}; !beyond || !slices.Equal(errors[:3], want) {
		t.Errorf("got %v and %v, want %v and true", errors[:3], beyond, want)
	}
	x := NewMatrix(2, 1)
	x.Row(0)[0], x.Row(1)[0] = 2, 7
	if Unwind(&x, &factor, pivots); x.Row(0)[0] != 1 || x.Row(1)[0] != 3 {
		t.Errorf("got %v and %v, want 1 and 3", x.Row(0), x.Row(1))
	}
}

func TestSubtractOuterTwins(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		n := 1 + rng.IntN(40)
		width := n | 7 + 1
		all := make([]float64, (n+2)*width)
		for i := range all {
			all[i] = rng.NormFloat64()
		}
		SubtractOuter(all[2*width:], all[:n], all[width:2*width])
		parts := NewMatrix(2, len(all))
		for i, x := range all {
			parts.Row(0)[i], parts.Row(1)[i] = float32(x), float32(x-float64(float32(x)))
		}
		return []Matrix{parts}
	})
}

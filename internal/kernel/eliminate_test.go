package kernel

import (
	"math/rand/v2"
	"testing"
)

func TestEliminateTwins(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		n := rng.IntN(12)
		m := random(rng, n+1+rng.IntN(2), n+1+rng.IntN(50))
		var pivots []Pivot
		for k, col := range rng.Perm(m.Cols)[:n] {
			m.Row(k)[col] += float32(rng.IntN(20))
			pivots = append(pivots, Pivot{int32(col), 0.5})
		}
		Eliminate(m, pivots)
		return []Matrix{m}
	})
}

func TestEliminateSolves(t *testing.T) {
	m := NewMatrix(2, 3)
	copy(m.Row(0), []float32{2, 1, 4})
	copy(m.Row(1), []float32{1, 4.5, 10})
	Eliminate(m, []Pivot{{0, 0}, {1, 0}})
	if x, y := m.Row(0)[2], m.Row(1)[2]; x != 1 || y != 2 {
		t.Errorf("got %v and %v, want 1 and 2", x, y)
	}
}

package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// twins runs a kernel on many seeded shapes, at every level that this processor
// has, and requires the same bits from all. run returns what the kernel wrote.
func twins(t *testing.T, run func(rng *rand.Rand) []Matrix) {
	t.Helper()
	defer func() { active = best() }()
	for seed := range uint64(60) {
		var want []uint32
		for active = Plain; active <= best(); active++ {
			var got []uint32
			for _, m := range run(rand.New(rand.NewPCG(seed, 1))) {
				for _, x := range m.Data {
					got = append(got, math.Float32bits(x))
				}
			}
			if active == Plain {
				want = got
			} else if !slices.Equal(got, want) {
				t.Fatalf("seed %d: %v differs from its plain twin", seed, active)
			}
		}
	}
}

func random(rng *rand.Rand, rows, cols int) Matrix {
	m := NewMatrix(rows, cols)
	for i := range rows {
		for j := range cols {
			m.Row(i)[j] = float32(rng.NormFloat64())
		}
	}
	return m
}

func positive(rng *rand.Rand, rows, cols int) Matrix {
	m := NewMatrix(rows, cols)
	for i := range m.Data {
		m.Data[i] = 0.1 + rng.Float32()
	}
	return m
}

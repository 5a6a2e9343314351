package kernel

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"
)

func TestFollowInPlaceEndsWhereItsTraceDoes(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		rows := random(rng, 2+rng.IntN(20), 1+rng.IntN(70))
		trail, last := NewMatrix(TrailParts, rows.Cols), rows.Rows-1
		trace := NewMatrix(rows.Rows, len(trail.Data))
		Follow(trace, trail.Data, rows)
		Follow(Repeat(trail.Data), trail.Data, rows)
		assert.Equal(t, trace.Row(last), trail.Data)
		assert.Equal(t, rows.Row(last), trail.Row(Latest))
		assert.Equal(t, rows.Row(last)[0]-rows.Row(last - 1)[0], trail.Row(Slope)[0])
		for part, rate := range map[int]float32{Fast: 0.2, Slow: 0.02} {
			assert.InDelta(t, rate*rows.Data[0], trace.Data[part*trail.Stride], 1e-6)
		}
		assert.InDelta(t, 0.1*Abs(rows.Data[0]), trace.Data[Unrest*trail.Stride], 1e-6)
		return []Matrix{trace}
	})
}

func TestColumnAndRowDots(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		a := random(rng, 4+4*rng.IntN(8), 1+rng.IntN(70))
		stack, columns := random(rng, a.Rows+10, a.Cols), NewMatrix(3, a.Cols)
		AddColumnDots(columns, a, stack, 5)
		AddColumnDots(columns, a, stack, 5)
		want := mat.Dot(dense(a).ColView(a.Cols-1), dense(stack.Slice(10, stack.Rows)).ColView(a.Cols-1))
		assert.InDelta(t, 2*want, columns.Row(2)[a.Cols-1], 1e-4)

		rows := make([]float32, 3)
		RowDots(rows, &stack, 1<<1|1<<4|1<<13, a.Padded(0))
		assert.InDelta(t, mat.Dot(dense(stack).RowView(13), dense(a).RowView(0)), rows[2], 1e-4)
		return []Matrix{columns, Repeat(rows)}
	})
}

func TestGrade(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		n, d := 1+rng.IntN(30), 1+rng.IntN(70)
		errors, scale, valid := random(rng, n, d), positive(rng, n, d), positive(rng, n, d)
		bounds, sums, before := positive(rng, 2, d), NewMatrix(3, d), errors.Clone()
		Grade(errors, scale, valid, bounds, sums)
		want := make([]float32, 3)
		for i := range n {
			size, weight, limit := Abs(before.Row(i)[0])/scale.Row(i)[0], valid.Row(i)[0], bounds.Row(1)[0]
			want[0], want[1] = want[0]+weight, want[1]+weight*min(size, limit)
			if size > bounds.Data[0] {
				want[2] += weight
			}
			assert.InDelta(t, float64(weight)/(1+math.Pow(float64(size/limit), 2)), errors.Row(i)[0], 1e-5)
		}
		assert.InDeltaSlice(t, want, sums.Transposed().Row(0), 1e-4)
		return []Matrix{errors, sums}
	})
}

func TestInvert(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		n := min(1+rng.IntN(70), MaxInverted)
		m := NewMatrix(n, n+1)
		for i := range n {
			for j := range n + 1 {
				m.Row(i)[j] = (rng.Float32() - 0.5) / float32(n)
			}
			m.Row(i)[i] = 1
		}
		before := dense(m)
		Invert(m.Data, n, m.Stride)
		var back mat.Dense
		back.Mul(before.Slice(0, n, 0, n), dense(m))
		for i := range n {
			want := make([]float64, n+1)
			want[i], want[n] = 1, before.At(i, n)
			assert.InDeltaSlice(t, want, back.RawRowView(i), 1e-5)
		}
		return []Matrix{m}
	})
}

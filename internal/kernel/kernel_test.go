package kernel

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"
)

func dense(m Matrix) *mat.Dense {
	out := mat.NewDense(m.Rows, m.Cols, nil)
	out.Apply(func(i, j int, _ float64) float64 { return float64(m.Row(i)[j]) }, out)
	return out
}

func TestProducts(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		m, k, n := 1+rng.IntN(30), 1+rng.IntN(20), 1+rng.IntN(140)
		a, b, c, d := random(rng, m, k), random(rng, k, n), random(rng, m, n), random(rng, m, n)
		var want mat.Dense
		want.Mul(dense(a), dense(b))
		Mul(c, a, b)
		assert.True(t, mat.EqualApprox(&want, dense(c), 1e-4))
		want.Add(&want, dense(d))
		TransMulAdd(d, a.Transposed(), b)
		assert.True(t, mat.EqualApprox(&want, dense(d), 1e-4))
		return []Matrix{c, d}
	})
}

func TestSparseProductEqualsTheDenseOne(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		m, k, n := 1+rng.IntN(9), 2+rng.IntN(40), 1+rng.IntN(400)
		a, b, got := random(rng, m, k), random(rng, k-1, n), random(rng, m, n)
		Gate(a, positive(rng, m, k))
		want := got.Clone()
		MulAdd(want, a.Columns(0, k-1), b)
		new(Finder).SparseMulAdd(got, a.Columns(0, k-1), b)
		assert.Equal(t, want, got)
		return []Matrix{got}
	})
}

func TestDowndateLeavesTheOtherRows(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		k := 1 + rng.IntN(40)
		h, gram := random(rng, 5, k), NewMatrix(k, k)
		TransMul(gram, h, h)
		whole, got := make([]float32, k*k+Lanes), make([]float32, k*k+Lanes)
		for i := range k {
			copy(whole[i*k:], gram.Row(i))
		}
		Downdate(got, whole, h, []int32{0, 3, 4})
		TransMul(gram, h.Slice(1, 3), h.Slice(1, 3))
		for i := range k {
			assert.InDeltaSlice(t, gram.Row(i), got[i*k:][:k], 1e-4)
		}
		return []Matrix{Repeat(got[:k*k])}
	})
}

func TestTranspose(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		src := random(rng, 1+rng.IntN(50), 1+rng.IntN(50))
		dst := positive(rng, src.Cols, src.Rows)
		Transpose(dst, src)
		assert.True(t, mat.Equal(dense(src).T(), dense(dst)))
		Broadcast(src, dst.Row(0))
		assert.Equal(t, dst.Row(0)[src.Rows-1], src.Row(src.Rows - 1)[src.Cols-1])
		ScaleRows(dst, positive(rng, 1, dst.Rows).Data)
		return []Matrix{dst, src}
	})
}

func TestStandardiseKeepsDigitsUnderALargeOffset(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		want, got := random(rng, 2, 1+rng.IntN(40)), NewMatrix(2, 40)
		got.Cols = want.Cols
		columns := [][]float64{{0}, {0}}
		for d := range columns {
			for _, x := range want.Row(d) {
				columns[d] = append(columns[d], 1e9+float64(x)/4)
			}
		}
		Standardise(got, columns, 1, []float64{1e9, 1e9}, []float64{4, 4})
		assert.True(t, mat.EqualApprox(dense(want), dense(got), 1e-5))
		return []Matrix{got}
	})
}

func TestCellRoutines(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		rows, cols := 1+rng.IntN(9), 1+rng.IntN(70)
		a, limit := random(rng, rows, cols), Repeat(positive(rng, 1, cols).Data)
		out := make([]Matrix, 6)
		for i := range out {
			out[i] = a.Clone()
		}
		sums := NewMatrix(3, cols)
		Subtract(out[0], a, limit)
		Multiply(out[1], a, limit)
		Add(out[1], out[1], a)
		Clip(out[2], limit)
		Gate(out[3], limit)
		AddProducts(Repeat(sums.Padded(0)), a, out[0])
		CountNonzero(sums.Padded(1), out[3])
		SoftAbs(a, Repeat(sums.Padded(2)), out[4], out[5])
		return append(out, sums)
	})
}

func TestBeyondFindsLargeCellsAndNaN(t *testing.T) {
	var finder Finder
	twins(t, func(rng *rand.Rand) []Matrix {
		m := random(rng, 1+rng.IntN(20), 1+rng.IntN(70))
		limit := positive(rng, 1, m.Cols).Data
		m.Row(0)[0] = float32(math.NaN())
		var want []Cell
		for i := range m.Rows {
			for j, x := range m.Row(i) {
				if i+j == 0 || x > limit[j] || x < -limit[j] {
					want = append(want, Cell{int32(i), int32(j)})
				}
			}
		}
		assert.Equal(t, want, finder.Beyond(m, Repeat(limit)))
		return nil
	})
}

func TestEachLaneSolvesItsOwnSystem(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		k, lanes := 1+rng.IntN(12), 1+rng.IntN(40)
		h, gram := random(rng, k+2, k), NewMatrix(k, k)
		TransMul(gram, h, h)
		var shared Matrix
		Share(&shared, gram)
		l, ridge, b := NewMatrix(k*k, lanes), positive(rng, k, lanes), random(rng, k, lanes)
		x := b.Clone()
		Factor(l, shared, ridge)
		SolveLower(x, l)
		SolveUpper(x, l)
		for lane := range lanes {
			system := dense(gram)
			for i := range k {
				system.Set(i, i, system.At(i, i)*(1+1e-4)+float64(ridge.Row(i)[lane]))
			}
			var back mat.VecDense
			back.MulVec(system, dense(x).ColView(lane))
			assert.True(t, mat.EqualApprox(&back, dense(b).ColView(lane), 1e-3))
		}
		return []Matrix{l, x}
	})
}

func TestFMARoundsOnce(t *testing.T) {
	exact := func(x float32) *big.Float { return big.NewFloat(float64(x)).SetPrec(300) }
	cases := [][3]float32{{1 + 0x1p-12, 1 + 0x1p-12, 0x1p-80}, {1 + 0x1p-12, 1 + 0x1p-12, -0x1p-80}, {3, 5, 7}}
	for _, c := range cases {
		sum := exact(c[0])
		want, _ := sum.Mul(sum, exact(c[1])).Add(sum, exact(c[2])).Float32()
		assert.Equal(t, want, FMA(c[0], c[1], c[2]))
	}
}

func TestExpAndLog(t *testing.T) {
	for x := -40.0; x < 40; x += 0.37 {
		assert.InEpsilon(t, math.Exp(x), Exp(float32(x)), 1e-5)
		assert.InDelta(t, x, Log(float32(math.Exp(x))), 1e-5)
	}
}

func TestOperandsThatDoNotFitPanic(t *testing.T) {
	assert.Panics(t, func() { Mul(NewMatrix(2, 2), NewMatrix(2, 3), NewMatrix(2, 2)) })
	assert.Panics(t, func() { Subtract(NewMatrix(2, 40), NewMatrix(2, 40), Repeat(make([]float32, 16))) })
}

func BenchmarkProduct(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 1))
	x, y, z := random(rng, 256, 64), random(rng, 64, 16), NewMatrix(256, 16)
	for b.Loop() {
		Mul(z, x, y)
	}
	b.ReportMetric(2*256*64*16*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
}

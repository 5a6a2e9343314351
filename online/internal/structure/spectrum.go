package structure

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// noiseEdge is the largest variance that pure noise shows in any direction, in so many
// independent rows (Marchenko and Pastur).
func noiseEdge(channels int, rows float64) float64 {
	root := 1 + math.Sqrt(float64(channels)/rows)
	return root * root
}

// principal returns the directions in which the rows have most energy, and the mean
// square along each, largest first. It is subspace iteration, so it may err low.
func principal(rows kernel.Matrix, count int, rng *rand.Rand) (directions kernel.Matrix, energies []float64) {
	const iterations = 3
	count = min(count, rows.Cols)
	basis, across, scores := kernel.NewMatrix(count, rows.Cols), kernel.NewMatrix(rows.Cols, count), kernel.NewMatrix(rows.Rows, count)
	for i := range count {
		for d := range basis.Row(i) {
			basis.Row(i)[d] = float32(rng.NormFloat64())
		}
	}
	for i := 0; ; i++ {
		orthonormalise(basis)
		kernel.Transpose(across, basis)
		kernel.Mul(scores, rows, across)
		if i == iterations || count == rows.Cols {
			break
		}
		kernel.TransMul(basis, scores, rows)
	}
	values, vectors := eigen(dense(gram(scores)))
	directions = kernel.NewMatrix(count, rows.Cols)
	kernel.TransMul(directions, gibbs.Narrowed(vectors), basis)
	return directions, values
}

func vector(s []float32) blas32.Vector { return blas32.Vector{N: len(s), Inc: 1, Data: s} }

// orthonormalise is Gram–Schmidt, twice over to hold in float32. A row that the earlier ones span becomes zero.
func orthonormalise(m kernel.Matrix) {
	for i := range m.Rows {
		row := vector(m.Row(i))
		before := kernel.Sqrt(blas32.Dot(row, row))
		for range 2 {
			for j := range i {
				blas32.Axpy(-blas32.Dot(row, vector(m.Row(j))), vector(m.Row(j)), row)
			}
		}
		if norm := kernel.Sqrt(blas32.Dot(row, row)); norm > 1e-5*before {
			blas32.Scal(1/norm, row)
		} else {
			clear(row.Data)
		}
	}
}

// gram returns mᵀm over the number of rows.
func gram(m kernel.Matrix) kernel.Matrix {
	out := kernel.NewMatrix(m.Cols, m.Cols)
	kernel.TransMul(out, m, m)
	kernel.Multiply(out, out, uniformRow(m.Cols, 1/float32(m.Rows)))
	return out
}

// eigen returns a symmetric matrix's eigenvalues, largest first, and its eigenvectors as columns.
// They are all zero if it has none.
func eigen(m *mat.Dense) ([]float64, *mat.Dense) {
	n, _ := m.Dims()
	var negated mat.Dense
	negated.Scale(-1, m)
	var decomposition mat.EigenSym
	values, vectors := make([]float64, n), mat.NewDense(n, n, nil)
	if decomposition.Factorize(mat.NewSymDense(n, negated.RawMatrix().Data), true) {
		decomposition.VectorsTo(vectors)
		for i, value := range decomposition.RawValues() {
			values[i] = -value
		}
	}
	return values, vectors
}

func dense(m kernel.Matrix) *mat.Dense {
	out := mat.NewDense(m.Rows, m.Cols, nil)
	out.Apply(func(i, j int, _ float64) float64 { return float64(m.Data[i*m.Stride+j]) }, out)
	return out
}

// times returns a·b in new memory.
func times(a, b kernel.Matrix) kernel.Matrix {
	out := kernel.NewMatrix(a.Rows, b.Cols)
	kernel.Mul(out, a, b)
	return out
}

// pick returns the listed rows of m.
func pick(m kernel.Matrix, rows []int) kernel.Matrix {
	out := kernel.NewMatrix(len(rows), m.Cols)
	for i, row := range rows {
		copy(out.Row(i), m.Row(row))
	}
	return out
}

// pickColumns returns the listed columns of m.
func pickColumns(m kernel.Matrix, columns []int) kernel.Matrix {
	choice := kernel.NewMatrix(m.Cols, len(columns))
	for j, column := range columns {
		choice.Row(column)[j] = 1
	}
	return times(m, choice)
}

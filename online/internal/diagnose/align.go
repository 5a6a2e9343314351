package diagnose

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// An Aligner takes the loadings of a draw, features × channels, towards a
// reference, sources × channels. It returns T, sources × features, such that
// T·loadings is near the reference. A row of zeros is a source that the draw lacks.
type Aligner func(reference, loadings *mat.Dense) *mat.Dense

// ByOrderAndSign returns an aligner that gives each source a different feature,
// closest pairs first, and none at an absolute cosine below the least.
func ByOrderAndSign(least float64) Aligner {
	return func(reference, loadings *mat.Dense) *mat.Dense {
		type candidate struct {
			source, feature int
			cosine          float64
		}
		var candidates []candidate
		sources, features := reference.RawMatrix().Rows, loadings.RawMatrix().Rows
		sourceNorms, featureNorms := norms(reference), norms(loadings)
		for i := range sources {
			for k := range features {
				cosine := floats.Dot(reference.RawRowView(i), loadings.RawRowView(k)) / (sourceNorms[i] * featureNorms[k])
				if math.Abs(cosine) >= least {
					candidates = append(candidates, candidate{i, k, cosine})
				}
			}
		}
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(math.Abs(b.cosine), math.Abs(a.cosine)) })
		transform := mat.NewDense(sources, features, nil)
		served, taken := make([]bool, sources), make([]bool, features)
		for _, c := range candidates {
			if !served[c.source] && !taken[c.feature] {
				served[c.source], taken[c.feature] = true, true
				transform.Set(c.source, c.feature, math.Copysign(1, c.cosine))
			}
		}
		return transform
	}
}

func norms(m *mat.Dense) []float64 {
	norms := make([]float64, m.RawMatrix().Rows)
	for i := range norms {
		norms[i] = floats.Norm(m.RawRowView(i), 2)
	}
	return norms
}

// ByRotation solves the orthogonal Procrustes problem, for Gaussian
// sources that are always on and so are known only up to a rotation.
func ByRotation(reference, loadings *mat.Dense) *mat.Dense {
	var product, transform mat.Dense
	product.Mul(reference, loadings.T())
	left, right := singularVectors(&product)
	transform.Mul(left, right.T())
	return &transform
}

// PrincipalAxes rotates loadings until they are orthogonal, longest first.
func PrincipalAxes(loadings *mat.Dense) *mat.Dense {
	var gram, axes mat.Dense
	gram.Mul(loadings, loadings.T())
	vectors, _ := singularVectors(&gram)
	axes.Mul(vectors.T(), loadings)
	return &axes
}

func singularVectors(m *mat.Dense) (left, right *mat.Dense) {
	var svd mat.SVD
	svd.Factorize(m, mat.SVDFull) // converges for every finite matrix
	left, right = new(mat.Dense), new(mat.Dense)
	svd.UTo(left)
	svd.VTo(right)
	return left, right
}

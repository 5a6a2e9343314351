package simulate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Truth is what a learner should find, in the channels' own units.
type Truth struct {
	Names    []string    // of the channels
	NoiseSD  []float64   // for each channel
	Loadings [][]float64 // sources × channels
}

// Match pairs each true source with a different learned one, closest pairs first.
// It returns, for each true source, the absolute cosine between the two loadings in
// units of the noise, and the index of its partner. One left over gets 0 and -1.
func (t Truth) Match(learned [][]float64) (cosines []float64, partners []int) {
	type pair struct {
		planted, learned int
		cosine           float64
	}
	var pairs []pair
	found := t.directions(learned)
	for k, planted := range t.directions(t.Loadings) {
		for j, direction := range found {
			pairs = append(pairs, pair{k, j, math.Abs(floats.Dot(planted, direction))})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.cosine, a.cosine) })
	cosines, partners = make([]float64, len(t.Loadings)), slices.Repeat([]int{-1}, len(t.Loadings))
	taken := make([]bool, len(learned))
	for _, p := range pairs {
		if partners[p.planted] < 0 && !taken[p.learned] {
			cosines[p.planted], partners[p.planted], taken[p.learned] = p.cosine, p.learned, true
		}
	}
	return cosines, partners
}

// WorstCosine is the least of the cosines that [Truth.Match] gives, or 1 if there is no source.
func (t Truth) WorstCosine(learned [][]float64) float64 {
	cosines, _ := t.Match(learned)
	return slices.Min(append(cosines, 1))
}

func (t Truth) directions(loadings [][]float64) [][]float64 {
	directions := make([][]float64, len(loadings))
	for k, loading := range loadings {
		directions[k] = floats.DivTo(make([]float64, len(loading)), loading, t.NoiseSD)
		if norm := floats.Norm(directions[k], 2); norm > 0 {
			floats.Scale(1/norm, directions[k])
		}
	}
	return directions
}

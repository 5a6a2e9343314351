package structure

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/buffet-io/buffet/internal/kernel"
)

const (
	// entropyRows and entropyFeatures bound the search, which tries every pair of features.
	entropyRows, entropyFeatures = 1024, 12
	// entropyBins covers four deviations on each side.
	entropyBins = 64
)

// unmixByEntropy returns a basis, laid out like that of [unmixing], under which the listed columns
// of x have least entropy and rest at zero. It returns false if that is the basis they have.
//
// Two machines that each run a third of the time, at a steady level, have a difference that is
// smaller on average than either, so a sparse prior mixes them. Entropy assumes no shape. The
// steps are shears, u_i += c·u_j, which keep the volume, so only u_i's own entropy counts.
func unmixByEntropy(x kernel.Matrix, columns []int) (kernel.Matrix, bool) {
	const mostRounds = 6
	var spaced []int
	for i := range min(x.Rows, entropyRows) {
		spaced = append(spaced, i*x.Rows/min(x.Rows, entropyRows))
	}
	u, basis := pick(x, spaced).Transposed(), kernel.NewMatrix(x.Cols, x.Cols) // one feature a row, in both
	for i := range x.Cols {
		basis.Row(i)[i] = 1
	}
	add := func(i int, c float32, j int) {
		blas32.Axpy(c, vector(u.Row(j)), vector(u.Row(i)))
		blas32.Axpy(c, vector(basis.Row(j)), vector(basis.Row(i)))
	}
	level := x.Cols - 1
	for _, i := range columns {
		add(i, -kernel.Dot(u.Row(i), u.Row(level))/float32(u.Cols), level)
	}
	rounds := 0
	for moved := true; moved && rounds < mostRounds; rounds++ {
		moved = false
		for _, i := range columns {
			for _, j := range columns {
				if i == j {
					continue
				}
				if c := bestShear(u.Row(i), u.Row(j)); c != 0 {
					add(i, c, j)
					moved = true
				}
			}
		}
		if !moved && rounds == 0 {
			return kernel.Matrix{}, false
		}
	}
	for _, i := range columns {
		add(i, -mode(u.Row(i)), level)
	}
	for i := range level { // the scale that unmixing's optimum has
		blas32.Scal(float32(u.Cols)/(sharpness*blas32.Asum(vector(u.Row(i)))+1e-6), vector(basis.Row(i)))
	}
	return basis.Transposed(), true
}

// bestShear returns the c that leaves a + c·b least entropy, or 0 if chance could gain as much. Both are centred.
func bestShear(a, b []float32) float32 {
	n := float32(len(a))
	aa, ab, bb := blas32.Dot(vector(a), vector(a))/n, blas32.Dot(vector(a), vector(b))/n, blas32.Dot(vector(b), vector(b))/n+1e-20
	entropyAt := func(c float32) float32 {
		width := kernel.Sqrt(max(aa+2*c*ab+c*c*bb, 1e-6*aa+1e-20)) * 8 / entropyBins
		var counts [entropyBins]int32
		first, second := 1/width, c/width
		for row, value := range a {
			counts[max(0, min(entropyBins-1, int(float32(first*value)+float32(second*b[row])+entropyBins/2)))]++
		}
		entropy := kernel.Log(width)
		for _, count := range counts {
			if count > 1 {
				entropy -= float32(float32(count) / n * kernel.Log(float32(count)))
			}
		}
		return entropy
	}
	unit, best, least := kernel.Sqrt(aa/bb), float32(0), entropyAt(0)-0.6/kernel.Sqrt(n)
	try := func(c float32) {
		if entropy := entropyAt(c); entropy < least {
			best, least = c, entropy
		}
	}
	for _, size := range [...]float32{0.06, 0.15, 0.3, 0.5, 0.75, 1.05} {
		try(size * unit)
		try(-size * unit)
	}
	for step := unit / 12; best != 0 && step > unit/100; step /= 2 {
		centre := best
		try(centre - step)
		try(centre + step)
	}
	return best
}

// mode returns the middle of the densest fifth of the values.
func mode(values []float32) float32 {
	sorted := slices.Sorted(slices.Values(values))
	span, best := len(sorted)/5, 0
	for i := range len(sorted) - span {
		if sorted[i+span]-sorted[i] < sorted[best+span]-sorted[best] {
			best = i
		}
	}
	return sorted[best+span/2]
}

package structure

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/kernel"
)

// sharpness weighs the sparsity term. At the optimum the mean of |u| is about its inverse,
// against a rounding of the corner that is 1 wide.
const sharpness = 0.4

// unmixing is independent component analysis with a sparse prior. It minimises
//
//	sharpness · mean Σ_k √(1 + u_k²) − log|det basis|,   u = x·basis
//
// by relative quasi-Newton steps (Zibulevsky, 2003). The last column of x, and of u,
// is ones, so the basis's last row is an offset.
type unmixing struct {
	x, u, basis kernel.Matrix
	offsets     bool
	loss        float64

	slope, bend kernel.Matrix
}

func newUnmixing(x kernel.Matrix, offsets bool) *unmixing {
	f := &unmixing{x: x, offsets: offsets, basis: kernel.NewMatrix(x.Cols, x.Cols)}
	f.u, f.slope, f.bend = kernel.NewMatrix(x.Rows, x.Cols), kernel.NewMatrix(x.Rows, x.Cols), kernel.NewMatrix(x.Rows, x.Cols)
	// Start each scale near its best, so that little of the gain is mere scaling.
	sizes := make([]float32, x.Cols)
	for row := range x.Rows {
		for j, value := range x.Row(row) {
			sizes[j] += kernel.Abs(value)
		}
	}
	for j, size := range sizes {
		f.basis.Row(j)[j] = 1.05 / sharpness * float32(x.Rows) / (size + 1e-6)
	}
	f.basis.Row(x.Cols - 1)[x.Cols-1] = 1
	f.loss = f.evaluate(f.basis)
	return f
}

// evaluate returns the loss at a basis, and leaves u and its derivatives there.
func (f *unmixing) evaluate(basis kernel.Matrix) float64 {
	const block = 128 // rows summed in float32
	kernel.Mul(f.u, f.x, basis)
	total, sums := 0.0, make([]float32, f.u.Stride)
	for from := 0; from < f.u.Rows; from += block {
		to := min(f.u.Rows, from+block)
		clear(sums)
		kernel.SoftAbs(f.u.Slice(from, to), kernel.Repeat(sums), f.slope.Slice(from, to), f.bend.Slice(from, to))
		for _, sum := range sums[:f.u.Cols-1] {
			total += float64(sum)
		}
	}
	logDet, _ := mat.LogDet(dense(basis))
	return sharpness*total/float64(f.u.Rows) - logDet
}

// optimise returns how far the loss fell.
func (f *unmixing) optimise() float64 {
	const most, tolerance = 60, 2e-5
	first, length := f.loss, float32(1)
	for range most {
		direction, before := times(f.basis, f.direction()), f.loss
		length = min(1, 2*length)
		for ; length > 1e-3; length /= 2 {
			trial := direction.Clone()
			kernel.Multiply(trial, trial, uniformRow(trial.Cols, length))
			kernel.Add(trial, trial, f.basis)
			if loss := f.evaluate(trial); loss < f.loss {
				f.basis, f.loss = trial, loss
				break
			}
		}
		if before-f.loss < tolerance*float64(f.u.Cols) {
			break
		}
	}
	kernel.Mul(f.u, f.x, f.basis)
	return first - f.loss
}

// direction returns the step E in u += u·E. It treats the Hessian as one 2×2 block for each pair of features.
func (f *unmixing) direction() kernel.Matrix {
	const leastCurvature = 0.05
	k, scale := f.u.Cols-1, sharpness/float64(f.u.Rows)
	pulls, bends, step := kernel.NewMatrix(k+1, k+1), kernel.NewMatrix(k+1, k+1), kernel.NewMatrix(k+1, k+1)
	kernel.TransMul(pulls, f.u, f.slope)
	kernel.Multiply(f.slope, f.u, f.u)
	kernel.TransMul(bends, f.slope, f.bend)
	gradient := func(i, j int) float64 { return scale * float64(pulls.Row(i)[j]) }
	curvature := func(i, j int) float64 { return scale * float64(bends.Row(i)[j]) }
	for j := range k {
		step.Row(j)[j] = float32((1 - gradient(j, j)) / (1 + curvature(j, j)))
		if f.offsets {
			step.Row(k)[j] = float32(-gradient(k, j) / (curvature(k, j) + 1e-3))
		}
		for i := range j {
			a, b := curvature(i, j), curvature(j, i)
			lift := math.Max(0, leastCurvature-(a+b-math.Sqrt((a-b)*(a-b)+4))/2)
			a, b = a+lift, b+lift
			step.Row(i)[j] = float32((gradient(j, i) - b*gradient(i, j)) / (a*b - 1))
			step.Row(j)[i] = float32((gradient(i, j) - a*gradient(j, i)) / (a*b - 1))
		}
	}
	return step
}

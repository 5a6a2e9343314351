package fill

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// peers regresses each channel of a group on the others in the same row.
type peers struct {
	Lessons    int64
	Covariance kernel.Matrix
	// Weights has in row d the coefficients that predict channel d, with 0 for d itself.
	Weights kernel.Matrix
	// Predictors are the channels whose columns of Weights may be other than zero.
	Predictors block.ChannelSet
	// Unexplained is the variance that the peers leave of each channel, over that which they explain.
	Unexplained []float32
}

func (p *peers) widen(width int) {
	p.Covariance, p.Weights = p.Covariance.Resized(width, width), p.Weights.Resized(width, width)
	p.Unexplained = append(p.Unexplained, make([]float32, width-len(p.Unexplained))...)
}

// predict returns the peers' prediction of one channel from a padded row.
func (p *peers) predict(d int, row []float32) float32 {
	var dot [1]float32
	kernel.RowDots(dot[:], &p.Weights, 1<<d, row)
	return dot[0]
}

// learn adds rows of departures to the covariance. doubt is the summed error variance of the
// fills among them, without which a channel that is often missing would seem to follow its peers exactly.
func (p *peers) learn(departures kernel.Matrix, doubt []float32, least float32, desk *desk) {
	p.Lessons++
	share, lesson := gain(p.Lessons, 2, least), desk.matrix(departures.Cols)
	kernel.TransMul(lesson, departures, departures)
	for d, variance := range doubt {
		lesson.Row(d)[d] += variance
	}
	kernel.Multiply(p.Covariance, p.Covariance, kernel.Repeat(desk.filled(1-share)))
	kernel.AddProducts(p.Covariance, lesson, kernel.Repeat(desk.filled(share/lessonRows)))
}

// solve sets Weights by ridge regression on the given channels. With P the inverse of the
// correlation matrix, channel d is predicted by −Σ P_dj y_j / P_dd. That also holds for
// a channel that is no predictor, if its column was cleared before inverting.
func (p *peers) solve(predictors block.ChannelSet, least float32, desk *desk) {
	width := p.Covariance.Cols
	p.Predictors = predictors
	spread, inverse, scale := desk.vector(), desk.vector(), desk.vector()
	for d := range width {
		spread[d] = kernel.Sqrt(p.Covariance.Row(d)[d] + tiny)
		if predictors.Has(d) {
			inverse[d] = 1 / spread[d]
		}
	}
	scaleRow := func(d int, by float32) {
		kernel.Fill(scale, by)
		row := rowsOf(p.Weights, d, 1)
		kernel.Multiply(row, row, kernel.Repeat(scale))
	}
	ridge := 1e-4 + float32(4*gain(p.Lessons, 1, least)/lessonRows)
	kernel.Multiply(p.Weights, p.Covariance, kernel.Repeat(inverse))
	for d := range width {
		scaleRow(d, 1/spread[d])
		p.Weights.Row(d)[d] = 1 + ridge
	}
	kernel.Invert(p.Weights.Data, width, p.Weights.Stride)
	for d := range width {
		precision := max(p.Weights.Row(d)[d], 0.5)
		p.Unexplained[d] = 1 / max(precision-1, 1)
		scaleRow(d, -spread[d]/precision)
		p.Weights.Row(d)[d] = 0
	}
	kernel.Multiply(p.Weights, p.Weights, kernel.Repeat(inverse))
}

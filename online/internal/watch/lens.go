package watch

import "github.com/buffet-io/buffet/internal/kernel"

// lens takes a second look at a suspicious row of residuals. Where sources are many
// beside channels, they switch on to explain much of a spike, and pass the rest to other
// channels. With H the loadings in units of noise, M = I − Hᵀ(HHᵀ + I)⁻¹H removes all that
// they could explain, and (Me)_d/√M_dd shows a spike on channel d as well as anything can.
type lens struct {
	Across kernel.Matrix // Hᵀ
	Back   kernel.Matrix // (HHᵀ + I)⁻¹H
	Left   []float32     // M_dd
	Age    float64       // rows learned since it was set; an old lens is less sharp, but as fair

	errors, scores, explained kernel.Matrix
}

// suspicious is the share of a limit from which a row is worth a second look.
const suspicious = 0.62

// focus sets the lens from the loadings, or switches it off if there are none.
func (l *lens) focus(loadings kernel.Matrix, gains []float32) {
	features, channels := loadings.Rows, loadings.Cols
	if l.Left = l.Left[:0]; features == 0 {
		return
	}
	whitened, gram := kernel.NewMatrix(features, channels), kernel.NewMatrix(features, features)
	kernel.Multiply(whitened, loadings, kernel.Repeat(gains))
	l.Across, l.Back = whitened.Transposed(), kernel.NewMatrix(features, channels)
	kernel.Mul(gram, whitened, l.Across)
	inverse := make(triangle, triangleSize(features))
	for i := range features {
		row := inverse.row(i)
		for j := range row {
			row[j] = float64(gram.Row(i)[j])
		}
		row[i] += max(1, row[i]/1000)
	}
	if !inverse.invert(features, new([]float64)) {
		return
	}
	for i := range features {
		for j := range features {
			gram.Row(i)[j] = float32(inverse.at(i, j))
		}
	}
	kernel.Mul(l.Back, gram, whitened)
	for d := range channels {
		left := float32(1)
		for k, loading := range l.Across.Row(d) {
			left -= float32(loading * l.Back.Row(k)[d])
		}
		l.Left = append(l.Left, max(left, 0.01))
	}
}

// look returns the channel whose spike would best explain a row of errors, the
// spike's square as a share of its limit, and its size in standard deviations.
func (l *lens) look(errors, sift kernel.Matrix) (channel int32, share, size float32) {
	channels := len(l.Left)
	l.errors.Reshape(1, channels)
	kernel.Subtract(l.errors, errors, kernel.Repeat(sift.Padded(kernel.SiftCentre)))
	kernel.Multiply(l.errors, l.errors, kernel.Repeat(sift.Padded(kernel.SiftGain)))
	z, explained := l.errors.Row(0), l.explain()
	var largest float32
	for d, left := range l.Left {
		if rest := z[d] - explained[d]; rest*rest > largest*left && z[d] != 0 {
			channel, largest, size = int32(d), rest*rest/left, rest/left
		}
	}
	return channel, largest * sift.Row(kernel.SiftSpikeGain)[channel], size
}

// explain returns the part of the standardised errors that the sources could explain.
func (l *lens) explain() []float32 {
	l.scores.Reshape(1, l.Across.Cols)
	l.explained.Reshape(1, l.errors.Cols)
	kernel.Mul(l.scores, l.errors, l.Across)
	kernel.Mul(l.explained, l.scores, l.Back)
	return l.explained.Row(0)
}

// weigh multiplies a change in the readings by their precision under the sources.
func (l *lens) weigh(change, gains []float32) []float32 {
	l.errors = kernel.NewMatrix(1, len(change))
	z := l.errors.Row(0)
	for d := range z {
		z[d] = change[d] * gains[d]
	}
	if len(l.Left) > 0 {
		addScaled(z, l.explain(), -1)
	}
	for d := range z {
		z[d] *= gains[d]
	}
	return z
}

package exact

import "slices"

// Feature is one column of X and Z with its row of G.
type Feature struct {
	G      []float64 // g_k
	X      []float64 // x_nk, which is 0 exactly where z_nk is
	Lambda float64   // λ_k
	Weight float64   // p_k
	On     int       // m_k, the number of rows in which it is on

	spread []float64 // v_nk, for Laplace sources
}

// precision is the prior precision of x_nk while it is on, given v_nk.
func (f *Feature) precision(n int) float64 {
	if f.spread == nil {
		return f.Lambda
	}
	return f.Lambda / f.spread[n]
}

func (f *Feature) set(n int, x float64) {
	if f.X[n] != 0 {
		f.On--
	}
	if f.X[n] = x; x != 0 {
		f.On++
	}
}

// State is one point of the posterior. It lists only features that are on in some
// row, in no fixed order: the rest are integrated out.
type State struct {
	Features []*Feature
	Mean     []float64 // μ_d; zeros in the plain model
	// The noise variance of a reading is ChannelNoise[d]·RowNoise[n]. The form of
	// the noise says which of the two is sampled; the other holds ones.
	ChannelNoise, RowNoise []float64
	Alpha                  float64 // α; 0 unless the prior is the IBP
}

// Clone returns a copy that shares nothing with s.
func (s *State) Clone() *State {
	clone := &State{
		Mean: slices.Clone(s.Mean), Alpha: s.Alpha,
		ChannelNoise: slices.Clone(s.ChannelNoise), RowNoise: slices.Clone(s.RowNoise),
	}
	for _, f := range s.Features {
		clone.Features = append(clone.Features, &Feature{
			G: slices.Clone(f.G), X: slices.Clone(f.X), Lambda: f.Lambda, Weight: f.Weight, On: f.On,
			spread: slices.Clone(f.spread),
		})
	}
	return clone
}

// Predict returns the mean and variance of the reading at row n and channel d.
func (s *State) Predict(n, d int) (mean, variance float64) {
	mean = s.Mean[d]
	for _, f := range s.Features {
		mean += f.X[n] * f.G[d]
	}
	return mean, s.ChannelNoise[d] * s.RowNoise[n]
}

package online

import "gonum.org/v1/gonum/mat"

// Summary is the posterior in brief, in the channels' own units. Every number in it is finite.
type Summary struct {
	Model    Model
	Rows     int64
	Channels []Channel
	// Sources lists the established sources, by variance explained, largest first.
	Sources []Source
}

// Channel summarises one channel. Mean and NoiseSD are zero until it has had enough readings.
type Channel struct {
	Name    string
	Mean    float64 // its level while no source is on
	NoiseSD float64 // the standard deviation of what the sources leave unexplained
	Missing int64   // readings that were missing
	Masked  int64   // readings that were infinite or absurd, and were treated as missing
	// Unwatched says that too few of its readings have been learned from for it to be scored or filled.
	Unwatched bool
}

// Source summarises one source. Its id is never reused and its sign never flips.
type Source struct {
	ID        int
	BornRow   int64
	Name      string
	Fault     bool
	Dormant   bool
	Activity  float64   // the share of rows in which it is on
	Explained float64   // its share of the variance of the standardised channels
	Loading   []float64 // the posterior mean change in each channel for a typical activation
	LoadingSD []float64 // the posterior standard deviation of Loading, given the source's scale
	Strongest []int     // the few channels that it moves most, relative to their spread, strongest first
}

// Draw is one sample of the shared parameters, on the scale that the priors apply
// to: reading = Centre + Scale·y. It lists every feature, established or not.
type Draw struct {
	Rows          int64 // rows seen
	Channels      []string
	Centre, Scale []float64
	IDs           []int      // each feature's source id, or 0 if it is not established
	G             *mat.Dense // features × channels; nil without features
	Mean          []float64  // μ_d
	Lambda        []float64  // λ_k
	Weight        []float64  // p_k
	Psi           []float64  // ψ_d; under PerRow noise, the mean of ψ_n
	Alpha         float64    // α; 0 unless the prior is the IBP
	LogJoint      float64
}

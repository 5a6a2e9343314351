// Package model states the sparse factor model that the streaming and the
// finite-table samplers share: its choices, its priors and its conditionals.
package model

// MaxChannels is the most channels that a model may have.
const MaxChannels = 8192

// Switching is the prior on Z, which says when sources are on.
type Switching uint8

// The priors on Z.
const (
	IBP         Switching = iota // Z ~ IBP(α, 1)
	BetaProcess                  // z_nk ~ Bernoulli(p_k), p_k ~ Beta(a/K, b(K−1)/K)
	AlwaysOn                     // z_nk = 1
)

// Slab is the distribution of a source's value while it is on. Both have variance 1/λ_k.
type Slab uint8

// The source distributions.
const (
	Gaussian Slab = iota
	Laplace       // N(0, v/λ_k) with v ~ Exp(1)
)

// Noise is the form of Ψ.
type Noise string

// The forms of noise.
const (
	Diagonal  Noise = "diagonal"  // ψ_d, one variance for each channel
	Isotropic Noise = "isotropic" // ψ, one variance for all
	PerRow    Noise = "row"       // ψ_n, one variance for each row
)

// Priors holds the hyperparameters. Gamma laws take a shape and a rate, the
// inverse gamma a shape and a scale.
type Priors struct {
	A, B         float64 // ψ ~ InverseGamma(A, B)
	C, D         float64 // λ_k ~ Gamma(C, D)
	E, F         float64 // α ~ Gamma(E, F)
	BetaA, BetaB float64 // p_k ~ Beta(BetaA/K, BetaB(K−1)/K)
}

// Spec is one member of the family.
type Spec struct {
	Switching Switching
	Slab      Slab
	Noise     Noise
	Priors    Priors
	// Sources is K under AlwaysOn, the truncation under BetaProcess, and a cap under IBP.
	Sources int
	// Plain leaves out everything that is added to the equations for real feeds.
	Plain bool
}

// Package online learns the few hidden sources that drive many channels, as the rows arrive.
//
// The model is infinite sparse factor analysis and its relatives:
//
//	Y = (X ⊙ Z) G + E,   Z ~ IBP(α)
//
// A [Stream] updates the posterior by Gibbs steps in bounded memory, and gives each row
// a score, its activations and fills for its gaps. [Fit] runs exact MCMC on a finite
// table. The package uses no files, network, clock or logging, and a seed fixes every result.
package online

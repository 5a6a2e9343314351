package online

import "gonum.org/v1/gonum/mat"

// FitResult is the posterior that [Fit] sampled.
type FitResult struct {
	Config  Config  // resolved
	Summary Summary // sources have the ids 1, 2, … in their order
	// Chains holds each chain's draws, aligned for order and sign: a draw's
	// sources come first, by id, and its other features follow with id 0.
	// A draw leaves out the channels that never vary.
	Chains [][]Draw
	Report FitReport
	// Z and X are rows × sources, and nil unless [FitOptions.Activations] is set
	// and there are sources. Z holds the probability that a source is on. X holds its
	// posterior mean value, so that X times the loadings is the sources' effect.
	Z, X *mat.Dense
}

// FitReport says what was sampled and how far the draws can be trusted.
// Every number in it is finite.
type FitReport struct {
	// Equations states the model that was sampled, one line each.
	Equations []string `json:"equations"`
	Chains    int      `json:"chains"`
	WarmUp    int      `json:"warm_up"` // sweeps discarded from each chain
	Draws     int      `json:"draws"`   // draws kept from each chain
	Thin      int      `json:"thin"`    // sweeps for each draw
	// Every is for a caller to note that the table held only every Nth row of a feed.
	Every int `json:"every,omitempty"`
	// Sources is the posterior over the number of sources, and Features that over
	// the number of features, however slight. Both are in order of count.
	Sources  []CountProbability `json:"sources"`
	Features []CountProbability `json:"features"`
	// Diagnostics covers the whole-model quantities, then each source's activity and
	// loadings, then each channel's noise and mean.
	Diagnostics []Diagnostic `json:"diagnostics"`
	// Warnings says in plain words why the draws should not be trusted:
	// chains that disagree or are too short, or a table that does not suit the model.
	Warnings []string `json:"warnings"`
	HeldOut  *HeldOut `json:"held_out,omitempty"` // nil unless [FitOptions.HoldOut] is set
}

// CountProbability is the posterior probability of one count.
type CountProbability struct {
	Count       int     `json:"count"`
	Probability float64 `json:"probability"`
}

// Diagnostic says how well the chains have explored one quantity.
type Diagnostic struct {
	Name    string  `json:"name"` // such as "log_joint" or "loading[2,flow]"
	Mean    float64 `json:"mean"`
	SD      float64 `json:"sd"`
	RHat    float64 `json:"r_hat"`    // rank-normalised split R-hat: near 1 when the chains agree
	BulkESS float64 `json:"ess_bulk"` // the effective number of draws for the centre
	TailESS float64 `json:"ess_tail"` // the same for the 5% and 95% quantiles
}

// HeldOut scores the readings that were hidden from the sampler.
type HeldOut struct {
	Readings int `json:"readings"`
	// LogDensity is the mean log posterior predictive density of a hidden
	// reading, in its channel's own units. Higher is better.
	LogDensity    float64 `json:"log_density"`
	StandardError float64 `json:"standard_error"`
}

// Activations lists, in row order, the sources that are more likely on than off,
// each with its mean value while on. It is empty unless [FitOptions.Activations] was set.
func (r *FitResult) Activations() []Activation {
	if r.Z == nil {
		return nil
	}
	var activations []Activation
	for n := range r.Z.RawMatrix().Rows {
		for k, probability := range r.Z.RawRowView(n) {
			if probability > 0.5 {
				activations = append(activations, Activation{
					Row: int64(n), Source: int32(r.Summary.Sources[k].ID),
					Probability: float32(probability), Value: float32(r.X.At(n, k) / probability),
				})
			}
		}
	}
	return activations
}

package store

import (
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Output is one message of a feed's results. Every part but Sequence is optional.
type Output struct {
	// Sequence is the message's place in the results stream. It rises, perhaps with gaps.
	Sequence uint64
	// Channels is the list that the indices in Results refer to: [online.Stream.Channels].
	// If it is nil, the channels are taken in their order of appearance in Readings.
	Channels []string
	// Readings holds the rows that Results is about. Its channels are matched by name.
	Readings table.Batch
	// Results may hold events of any kind, also without rows.
	Results online.Results
	// Summary replaces the feed's latest model. It joins the history if Draw is set too.
	Summary *online.Summary
	Draw    *online.Draw
}

// Cursor says how much of a feed's results is durable, by [Output.Sequence].
// Events run ahead, so that alarms are prompt while files are large.
type Cursor struct {
	Events uint64 // events, alarms, labels, posteriors and draws
	Rows   uint64 // everything; reading resumes after it, and the stream may be trimmed up to it
}

// Fit is the result of exact MCMC on a finite table.
type Fit struct {
	Summary online.Summary
	// Chains holds each chain's kept draws.
	Chains [][]online.Draw
	Report FitReport
	// Readings is the table, and Results what the fit made of its rows: Z and X as
	// activations, and fills. Both are optional, and so is each list in Results.
	Readings table.Batch
	Results  online.Results
}

// FitReport says what was sampled and how far to trust it.
type FitReport struct {
	// Model states the exact model that was sampled.
	Model string `json:"model"`
	// Warnings says in plain sentences where the chains disagree.
	Warnings    []string     `json:"warnings,omitempty"`
	Diagnostics []Diagnostic `json:"diagnostics"`
	// SourceCounts holds the posterior probability of 0, 1, 2, ... sources.
	SourceCounts []float64 `json:"source_counts,omitempty"`
	// HeldOut is the held-out log predictive density, if it was asked for.
	HeldOut *float64 `json:"held_out,omitempty"`
}

// Diagnostic describes the draws of one quantity. A figure that is not defined is NaN.
type Diagnostic struct {
	Name      string
	Mean, SD  float64
	RHat, ESS float64
}

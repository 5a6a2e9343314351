// Package block holds what the sampler hands to the monitor and the gap filler.
package block

import "github.com/buffet-io/buffet/internal/kernel"

// Span is the most rows in a block. No block crosses a multiple of it.
const Span = 256

// WarmUp is the number of rows that the first model is fitted to. They are
// handed on afterwards, to be learned from but not scored.
const WarmUp = 256

// Cell is a place in a block.
type Cell struct{ Row, Channel int32 }

// Rows is a run of consecutive rows, and what the sources made of them before
// learning from them. Where runs are cut is arbitrary and must change no result.
//
// Values are standardised by a centre and scale that are fixed for each channel,
// and lie within ±1e6. Channels keep their index, and later ones are appended.
// Matrices have one row for each row, zero padding, and are only lent.
type Rows struct {
	First int64
	Learn bool // false if these rows must not be learned from

	Values    kernel.Matrix // the readings; at a gap, what the sources expect
	Residuals kernel.Matrix // Values less what the sources explain; 0 at a gap
	NoiseSD   []float32     // each channel's √ψ, padded with ones
	Gaps      []Cell        // missing readings, by row and then channel
	// Wild lists readings, in the same order, that the sources were fitted
	// without. They stand as read in Values and Residuals.
	Wild []Cell

	Loadings    kernel.Matrix // features × channels, for a typical activation
	Activations kernel.Matrix // rows × features, in typical activations; 0 when off
	// Faults lists, by row, the sources marked as faults that are on.
	Faults []Fault
}

// Fault is a source that is marked as a fault and is on in a row.
type Fault struct {
	Row    int32
	Source int
	Name   string
	Value  float32 // in typical activations
}

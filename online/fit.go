package online

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"
)

// Limits on the size of a fit. A [Stream] takes any number of rows.
const (
	MaxFitRows  = 200_000
	MaxFitCells = 5_000_000 // rows × channels
	// MaxFitDrawn bounds chains × draws × channels, which sets the memory that the draws take.
	MaxFitDrawn  = 2_500_000
	MaxFitChains = 32
)

// minFitDraws is the fewest draws for which the diagnostics mean anything.
const minFitDraws = 10

// ErrTable is wrapped by every error about the table that [Fit] is given.
var ErrTable = errors.New("cannot fit this table")

// FitOptions says how long [Fit] samples and what it gives. The zero value is the default throughout.
type FitOptions struct {
	Chains int // default 4; they run in parallel
	WarmUp int // sweeps to discard from each chain; default 500
	Draws  int // draws to keep from each chain; default 500
	Thin   int // sweeps for each draw; default 1
	// Activations asks for Z and X. The kept sweeps are run a second time to gather them.
	Activations bool
	// HoldOut is the share of readings, below a half, to hide from the sampler and then score.
	HoldOut float64
	// Progress, if set, is called after each sweep, never from two goroutines at once.
	Progress func(done, total int)
}

func (o FitOptions) resolved() (FitOptions, error) {
	o.Chains, o.WarmUp, o.Draws, o.Thin = cmp.Or(o.Chains, 4), cmp.Or(o.WarmUp, 500), cmp.Or(o.Draws, 500), cmp.Or(o.Thin, 1)
	var problem string
	switch {
	case o.Chains < 1 || o.Chains > MaxFitChains:
		problem = fmt.Sprintf("the number of chains is %d; it must be 1 to %d", o.Chains, MaxFitChains)
	case o.WarmUp < 1:
		problem = fmt.Sprintf("the warm-up is %d sweeps; it must be at least 1", o.WarmUp)
	case o.Draws < minFitDraws || o.Draws > MaxFitDrawn:
		problem = fmt.Sprintf("the number of draws is %d; it must be %d to %d", o.Draws, minFitDraws, MaxFitDrawn)
	case o.Thin < 1:
		problem = fmt.Sprintf("the thinning is %d sweeps for each draw; it must be at least 1", o.Thin)
	case !(o.HoldOut >= 0 && o.HoldOut < 0.5):
		problem = fmt.Sprintf("the share to hold out is %g; it must be at least 0 and below 0.5", o.HoldOut)
	default:
		return o, nil
	}
	return o, fmt.Errorf("%w: %s", ErrConfig, problem)
}

// Fit samples the exact posterior of a model on a finite table: readings is rows × channels,
// with NaN for a missing reading. Rows are taken as independent and none is forgotten, so
// the settings of config that concern a stream have no effect.
//
// The result depends only on the arguments, not on the number of processors. Chains that
// disagree are no error: see [FitReport.Warnings]. Fit stops within a sweep once ctx is done.
func Fit(ctx context.Context, config Config, channels []string, readings mat.Matrix, options FitOptions) (*FitResult, error) {
	config, err := config.Resolved()
	if err != nil {
		return nil, err
	}
	if options, err = options.resolved(); err != nil {
		return nil, err
	}
	if drawn := options.Chains * options.Draws * len(channels); drawn > MaxFitDrawn {
		return nil, fmt.Errorf("%w: chains × draws × channels is %d, above the limit of %d; keep fewer draws and thin them",
			ErrConfig, drawn, MaxFitDrawn)
	}
	table, err := newFitTable(config, channels, readings, options.HoldOut)
	if err != nil {
		return nil, err
	}
	f := newFitting(config, options, table)
	if err := f.eachChain(ctx, (*fitChain).run); err != nil {
		return nil, err
	}
	sources := f.align()
	result := &FitResult{Config: config, Summary: f.summary(sources), Report: f.report(sources)}
	for _, chain := range f.chains {
		result.Chains = append(result.Chains, chain.draws())
	}
	if options.Activations && len(sources) > 0 {
		if result.Z, result.X, err = f.activations(ctx, len(sources)); err != nil {
			return nil, err
		}
	}
	return result, nil
}

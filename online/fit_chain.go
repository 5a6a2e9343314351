package online

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/buffet-io/buffet/online/internal/exact"
)

// largestLogJoint is far beyond any sensible fit, and leaves room to square it.
const largestLogJoint = 1e100

// fitting is one call of [Fit].
type fitting struct {
	config  Config
	options FitOptions
	table   *fitTable
	data    *exact.Table
	chains  []*fitChain

	progress    sync.Mutex
	done, total int // sweeps
}

// fitChain is one chain of a fitting.
type fitChain struct {
	*fitting
	index  int
	warm   *exact.State // the state after warm-up, from which the kept sweeps can be run again
	kept   []*fitDraw
	hidden []float64 // for each hidden reading, the log of the sum of its densities

	residualCorrelation float64
}

// fitDraw is a draw with what alignment and diagnostics need beside it.
type fitDraw struct {
	Draw
	logLikelihood float64
	isSource      []bool // for each feature, in the sampler's order
	sources       int
	// transform takes the sampler's features to the sources. It is nil if either are none.
	transform *mat.Dense
}

// fitStage keys random numbers, so that no stage's length changes another's.
type fitStage uint8

const (
	holdingOut fitStage = iota
	warmingUp
	keeping
)

func fitRandom(seed uint64, chain int, stage fitStage) rand.Source {
	key := [32]byte{8: byte(chain), 9: byte(stage)}
	binary.LittleEndian.PutUint64(key[:], seed)
	return rand.NewChaCha8(key)
}

func newFitting(config Config, options FitOptions, table *fitTable) *fitting {
	f := &fitting{config: config, options: options, table: table, data: exact.NewTable(table.columns)}
	sweeps := options.Draws * options.Thin
	if options.Activations {
		sweeps *= 2
	}
	f.total = options.Chains * (options.WarmUp + sweeps)
	for index := range options.Chains {
		f.chains = append(f.chains, &fitChain{fitting: f, index: index})
	}
	return f
}

func (f *fitting) eachChain(ctx context.Context, work func(*fitChain, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, chain := range f.chains {
		group.Go(func() error { return work(chain, ctx) })
	}
	return group.Wait()
}

func (c *fitChain) run(ctx context.Context) (err error) {
	c.warm, err = exact.WarmUp(c.config.spec(), c.data, c.table.variance, c.options.WarmUp,
		fitRandom(c.config.Seed, c.index, warmingUp), func(s *exact.Sampler) error { return c.afterSweep(ctx, s) })
	if err != nil {
		return err
	}
	c.hidden = slices.Repeat([]float64{math.Inf(-1)}, len(c.table.hidden))
	return c.sample(ctx, func(draw int, s *exact.Sampler) {
		if draw == 0 {
			c.residualCorrelation = s.ResidualCorrelation()
		}
		c.kept = append(c.kept, c.record(s))
		for i, reading := range c.table.hidden {
			mean, variance := s.Predict(reading.row, reading.column)
			c.hidden[i] = logSum(c.hidden[i], distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)}.LogProb(reading.value))
		}
	})
}

// sample visits the kept draws. Every call visits the same ones.
func (c *fitChain) sample(ctx context.Context, visit func(draw int, s *exact.Sampler)) error {
	s := exact.New(c.config.spec(), c.data, c.warm.Clone(), fitRandom(c.config.Seed, c.index, keeping))
	for draw := range c.options.Draws {
		for range c.options.Thin {
			s.Sweep()
			if err := c.afterSweep(ctx, s); err != nil {
				return err
			}
		}
		visit(draw, s)
	}
	return nil
}

// afterSweep counts a sweep, and says whether the chain must stop.
func (f *fitting) afterSweep(ctx context.Context, s *exact.Sampler) error {
	if !(math.Abs(s.LogJoint()) < largestLogJoint) {
		return fmt.Errorf("%w: the readings are too far from the scale of the priors for the arithmetic; "+
			"rescale them, or use the default priors and a model that is not plain", ErrTable)
	}
	f.progress.Lock()
	defer f.progress.Unlock()
	if f.done++; f.options.Progress != nil {
		f.options.Progress(f.done, f.total)
	}
	return ctx.Err()
}

func (c *fitChain) record(s *exact.Sampler) *fitDraw {
	t := c.table
	draw := &fitDraw{logLikelihood: s.LogLikelihood(), Draw: Draw{
		Rows: int64(t.rows), Channels: t.names, Centre: t.centre, Scale: t.scale, IDs: make([]int, len(s.Features)),
		Mean: slices.Clone(s.Mean), Psi: s.MeanNoise(), Alpha: s.Alpha, LogJoint: s.LogJoint(),
	}}
	if len(s.Features) > 0 {
		draw.G = mat.NewDense(len(s.Features), len(t.names), nil)
	}
	for k, feature := range s.Features {
		draw.G.SetRow(k, feature.G)
		draw.Lambda, draw.Weight = append(draw.Lambda, feature.Lambda), append(draw.Weight, feature.Weight)
		if draw.isSource = append(draw.isSource, s.IsSource(feature)); draw.isSource[k] {
			draw.sources++
		}
	}
	return draw
}

func (c *fitChain) draws() []Draw {
	draws := make([]Draw, len(c.kept))
	for i, draw := range c.kept {
		draws[i] = draw.Draw
	}
	return draws
}

// allDraws lists the draws chain after chain.
func (f *fitting) allDraws() []*fitDraw {
	var draws []*fitDraw
	for _, chain := range f.chains {
		draws = append(draws, chain.kept...)
	}
	return draws
}

// activations averages Z and X over the draws. Keeping every draw's X until the
// alignment is known would take far more memory than running the chains again.
func (f *fitting) activations(ctx context.Context, sources int) (z, x *mat.Dense, err error) {
	type sums struct{ z, x *mat.Dense }
	newSums := func() sums {
		return sums{mat.NewDense(f.table.rows, sources, nil), mat.NewDense(f.table.rows, sources, nil)}
	}
	byChain := make([]sums, len(f.chains))
	err = f.eachChain(ctx, func(c *fitChain, ctx context.Context) error {
		sum := newSums()
		byChain[c.index] = sum
		return c.sample(ctx, func(draw int, s *exact.Sampler) { addActivations(sum.z, sum.x, c.kept[draw].transform, s.Features) })
	})
	if err != nil {
		return nil, nil, err
	}
	mean, draws := newSums(), float64(f.options.Chains*f.options.Draws)
	for _, sum := range byChain {
		mean.z.Add(mean.z, sum.z)
		mean.x.Add(mean.x, sum.x)
	}
	mean.z.Apply(func(_, _ int, on float64) float64 { return min(1, on/draws) }, mean.z)
	mean.x.Scale(1/draws, mean.x)
	return mean.z, mean.x, nil
}

func addActivations(z, x, transform *mat.Dense, features []*exact.Feature) {
	if transform == nil {
		return
	}
	for source := range transform.RawMatrix().Rows {
		for k, share := range transform.RawRowView(source) {
			if share == 0 {
				continue
			}
			root := math.Sqrt(features[k].Lambda)
			for n, value := range features[k].X {
				if value != 0 {
					z.RawRowView(n)[source] += share * share // the squares of a row sum to 1
					x.RawRowView(n)[source] += share * value * root
				}
			}
		}
	}
}

// logSum returns log(exp(a) + exp(b)).
func logSum(a, b float64) float64 { return max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b))) }

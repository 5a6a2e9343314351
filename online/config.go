package online

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/buffet-io/buffet/online/internal/model"
)

// Limits on the size of a model.
const (
	MaxChannels = model.MaxChannels
	MaxSources  = 256
)

// WarmUpRows is the number of rows that a new stream reads before it scores any.
// They start again if no channel had enough readings to learn from in them.
const WarmUpRows = 256

// Model names a member of the family.
type Model string

// The models.
const (
	ISFA Model = "isfa" // IBP prior, Gaussian sources
	IICA Model = "iica" // IBP prior, Laplace sources
	BPFA Model = "bpfa" // truncated beta process, Gaussian sources
	FA   Model = "fa"   // Gaussian sources that are always on
	PCA  Model = "pca"  // FA with isotropic noise
	ICA  Model = "ica"  // Laplace sources that are always on
)

// Noise is the form of the noise covariance Ψ.
type Noise = model.Noise

// The forms of noise.
const (
	Diagonal  = model.Diagonal  // one variance for each channel
	Isotropic = model.Isotropic // one variance for all
	PerRow    = model.PerRow    // one variance for each row
)

// Update says how often the shared parameters are redrawn.
type Update string

// The update modes.
const (
	Minibatch  Update = "minibatch"
	Sequential Update = "sequential"
)

// Priors holds the hyperparameters a to f, and the beta process's a and b.
// A zero field takes its value from [DefaultPriors].
type Priors = model.Priors

// DefaultPriors are weak on standardised channels.
func DefaultPriors() Priors {
	return Priors{A: 1, B: 0.01, C: 1, D: 0.1, E: 1, F: 1, BetaA: 1, BetaB: 1}
}

// Config chooses a model and how it learns. The zero value is the default throughout.
type Config struct {
	Model  Model  // default ISFA
	Noise  Noise  // default Isotropic for PCA, else Diagonal
	Update Update // default Minibatch
	Priors Priors
	// Plain gives exactly the model of the equations: no standardising, means,
	// forgetting, memory, robustness or noise floor.
	Plain bool
	// Sources is the number of sources for FA, PCA and ICA, which need it. It is
	// the truncation for BPFA and a cap otherwise, by default 128.
	Sources int
	Seed    uint64
	// HalfLife is the age, in rows, at which a row counts half. The default is
	// 20,000; +Inf forgets nothing.
	HalfLife float64
	// LearnRows stops learning after that many rows. Zero never stops.
	LearnRows int64
	// AlarmRate is the share of healthy rows that may be in alarm. The default is 0.001.
	AlarmRate float64
	// MinAlarmRows is how many odd rows in a row start an alarm. The default is 1.
	MinAlarmRows int
}

// ErrConfig is wrapped by every error about a [Config].
var ErrConfig = errors.New("bad setting")

// Resolved returns c with every default filled in, or an error that names the bad setting.
// Two configurations mean the same exactly when their resolved forms are equal.
func (c Config) Resolved() (Config, error) {
	c.Model = cmp.Or(c.Model, ISFA)
	c.Update = cmp.Or(c.Update, Minibatch)
	if c.Model == PCA {
		c.Noise = cmp.Or(c.Noise, Isotropic)
	}
	c.Noise = cmp.Or(c.Noise, Diagonal)
	if family[c.Model].Switching != model.AlwaysOn {
		c.Sources = cmp.Or(c.Sources, 128)
	}
	if c.Plain {
		c.HalfLife = cmp.Or(c.HalfLife, math.Inf(1))
	}
	c.HalfLife = cmp.Or(c.HalfLife, 20_000)
	c.AlarmRate = cmp.Or(c.AlarmRate, 0.001)
	c.MinAlarmRows = cmp.Or(c.MinAlarmRows, 1)
	p, d := c.Priors, DefaultPriors()
	c.Priors = Priors{
		A: cmp.Or(p.A, d.A), B: cmp.Or(p.B, d.B), C: cmp.Or(p.C, d.C), D: cmp.Or(p.D, d.D),
		E: cmp.Or(p.E, d.E), F: cmp.Or(p.F, d.F), BetaA: cmp.Or(p.BetaA, d.BetaA), BetaB: cmp.Or(p.BetaB, d.BetaB),
	}
	if problem := c.problem(); problem != "" {
		return c, fmt.Errorf("%w: %s", ErrConfig, problem)
	}
	return c, nil
}

func (c Config) problem() string {
	_, known := family[c.Model]
	switch {
	case !known:
		return fmt.Sprintf("model %q is not one of isfa, iica, bpfa, fa, pca and ica", c.Model)
	case c.Noise != Diagonal && c.Noise != Isotropic && c.Noise != PerRow:
		return fmt.Sprintf("noise %q is not one of diagonal, isotropic and row", c.Noise)
	case c.Update != Minibatch && c.Update != Sequential:
		return fmt.Sprintf("update %q is neither minibatch nor sequential", c.Update)
	case c.Sources == 0:
		return fmt.Sprintf("model %s needs the number of sources", c.Model)
	case c.Sources < 0 || c.Sources > MaxSources:
		return fmt.Sprintf("the number of sources is %d; it must be 1 to %d", c.Sources, MaxSources)
	case c.Model == BPFA && c.Sources < 2:
		return "bpfa needs a truncation of at least 2 sources"
	case !(c.HalfLife >= 100):
		return fmt.Sprintf("the half-life is %g rows; it must be at least 100", c.HalfLife)
	case c.Plain && !math.IsInf(c.HalfLife, 1):
		return "the plain model forgets nothing, so it takes no half-life"
	case c.LearnRows != 0 && c.LearnRows < WarmUpRows:
		return fmt.Sprintf("learning stops after %d rows, but warm-up alone takes %d", c.LearnRows, WarmUpRows)
	case !(c.AlarmRate > 0 && c.AlarmRate < 1):
		return fmt.Sprintf("the alarm rate is %g; it must lie between 0 and 1", c.AlarmRate)
	case c.MinAlarmRows < 1:
		return fmt.Sprintf("the shortest alarm is %d rows; it must be at least 1", c.MinAlarmRows)
	}
	p := c.Priors
	for _, value := range []float64{p.A, p.B, p.C, p.D, p.E, p.F, p.BetaA, p.BetaB} {
		if !(value > 0) || math.IsInf(value, 1) {
			return fmt.Sprintf("a hyperparameter is %g; each must be positive and finite", value)
		}
	}
	return ""
}

var family = map[Model]model.Spec{
	ISFA: {Switching: model.IBP, Slab: model.Gaussian},
	IICA: {Switching: model.IBP, Slab: model.Laplace},
	BPFA: {Switching: model.BetaProcess, Slab: model.Gaussian},
	FA:   {Switching: model.AlwaysOn, Slab: model.Gaussian},
	PCA:  {Switching: model.AlwaysOn, Slab: model.Gaussian},
	ICA:  {Switching: model.AlwaysOn, Slab: model.Laplace},
}

// spec states a resolved configuration as the samplers' three choices.
func (c Config) spec() model.Spec {
	spec := family[c.Model]
	spec.Noise, spec.Priors, spec.Sources, spec.Plain = c.Noise, c.Priors, c.Sources, c.Plain
	return spec
}

// Package flags defines each command-line flag once, for every command that takes it.
// Each flag also has a BUFFET_* environment variable.
package flags

import "github.com/buffet-io/buffet/online"

// Model chooses a member of the family. A flag that is left out takes its default,
// or the stored value when a feed is resumed.
type Model struct {
	Model   string  `group:"Model" env:"BUFFET_MODEL" placeholder:"NAME" help:"isfa (the default), iica, bpfa, fa, pca or ica."`
	Noise   string  `group:"Model" env:"BUFFET_NOISE" placeholder:"FORM" help:"The form of the noise: diagonal (the default), isotropic or row."`
	Plain   bool    `group:"Model" env:"BUFFET_PLAIN" help:"Exactly the model of the equations: no standardising, means, forgetting, memory, robustness or noise floor."`
	Sources int     `group:"Model" env:"BUFFET_SOURCES" placeholder:"N" help:"The number of sources for fa, pca and ica, the truncation for bpfa, and a cap otherwise."`
	Seed    *uint64 `group:"Model" env:"BUFFET_SEED" placeholder:"N" help:"The seed of the random numbers; 0 by default, so runs repeat."`

	PriorA Positive `group:"Priors" env:"BUFFET_PRIOR_A" placeholder:"X" help:"The shape of the noise variance's inverse gamma prior."`
	PriorB Positive `group:"Priors" env:"BUFFET_PRIOR_B" placeholder:"X" help:"The scale of the noise variance's inverse gamma prior."`
	PriorC Positive `group:"Priors" env:"BUFFET_PRIOR_C" placeholder:"X" help:"The shape of the gamma prior on a source's precision."`
	PriorD Positive `group:"Priors" env:"BUFFET_PRIOR_D" placeholder:"X" help:"The rate of the gamma prior on a source's precision."`
	PriorE Positive `group:"Priors" env:"BUFFET_PRIOR_E" placeholder:"X" help:"The shape of the gamma prior on the IBP's alpha."`
	PriorF Positive `group:"Priors" env:"BUFFET_PRIOR_F" placeholder:"X" help:"The rate of the gamma prior on the IBP's alpha."`
	BetaA  Positive `group:"Priors" env:"BUFFET_BETA_A" placeholder:"X" help:"The beta process's a, for bpfa."`
	BetaB  Positive `group:"Priors" env:"BUFFET_BETA_B" placeholder:"X" help:"The beta process's b, for bpfa."`
}

// Config returns the model as the engine takes it.
func (m Model) Config() online.Config {
	config := online.Config{
		Model: online.Model(m.Model), Noise: online.Noise(m.Noise), Plain: m.Plain, Sources: m.Sources,
		Priors: online.Priors{
			A: float64(m.PriorA), B: float64(m.PriorB), C: float64(m.PriorC), D: float64(m.PriorD),
			E: float64(m.PriorE), F: float64(m.PriorF), BetaA: float64(m.BetaA), BetaB: float64(m.BetaB),
		},
	}
	if m.Seed != nil {
		config.Seed = *m.Seed
	}
	return config
}

// Stream chooses a model, and how it learns from a feed and raises alarms.
type Stream struct {
	Model `embed:""`

	Update    string   `group:"Learning" env:"BUFFET_UPDATE" placeholder:"MODE" help:"How often the shared parameters are redrawn: minibatch (the default) or sequential."`
	HalfLife  Length   `group:"Learning" env:"BUFFET_HALF_LIFE" placeholder:"ROWS" help:"The age at which a row counts half: rows (20000 by default), a duration such as 12h or 30d, or inf."`
	LearnRows int64    `group:"Learning" env:"BUFFET_LEARN_ROWS" placeholder:"N" help:"Learn from the first N rows, then only score."`
	AlarmRate Positive `group:"Alarms" env:"BUFFET_ALARM_RATE" placeholder:"P" help:"The share of healthy rows that may be in alarm; 0.001 by default."`
	MinAlarm  Length   `group:"Alarms" env:"BUFFET_MIN_ALARM" placeholder:"ROWS" help:"How long rows must be odd before an alarm starts: rows (1 by default) or a duration."`
}

package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/schema"
)

// ErrContradiction says that a setting differs from the one that a feed has been modelled with.
var ErrContradiction = errors.New("a setting contradicts the stored model")

// reconcile returns the settings that a feed goes on with after its last entry. What is not asked
// for is kept. Only periods to keep out of learning may be added, and only ahead of the feed.
func reconcile(feed string, last *schema.Entry, asked schema.Settings) (schema.Settings, error) {
	stored := last.Settings
	problems := Contradictions(stored, asked)
	if asked.Origin != "" && asked.Origin != stored.Origin {
		problems = append(problems, "--from, but it did not start from that model")
	}
	for _, period := range asked.NoLearn {
		if slices.Contains(stored.NoLearn, period) {
			continue
		}
		if period.Timed && last.LatestTime != table.NoTime && period.From <= last.LatestTime || !period.Timed && max(period.From, 0) < last.Rows() {
			problems = append(problems, "a --no-learn period that starts among the rows it has already learned from")
		}
		stored.NoLearn = append(slices.Clip(stored.NoLearn), period)
	}
	if len(problems) > 0 {
		return stored, fmt.Errorf("%w: feed %s was given %s. Leave that out to go on, or start afresh under another --feed or --out",
			ErrContradiction, feed, strings.Join(problems, ", and "))
	}
	return stored, nil
}

// Contradictions describes each of the model's settings that is asked for and differs from the stored one.
func Contradictions(stored, asked schema.Settings) []string {
	s, a := stored.Config, asked.Config
	problems := []string{
		differs("model", s.Model, a.Model), differs("noise", s.Noise, a.Noise), differs("update", s.Update, a.Update),
		differs("plain", s.Plain, a.Plain), differs("sources", s.Sources, a.Sources),
		differs("half-life", s.HalfLife, a.HalfLife), differs("half-life", stored.HalfLife, asked.HalfLife),
		differs("learn-rows", s.LearnRows, a.LearnRows), differs("alarm-rate", s.AlarmRate, a.AlarmRate),
		differs("min-alarm", s.MinAlarmRows, a.MinAlarmRows), differs("min-alarm", stored.MinAlarm, asked.MinAlarm),
		differs("prior-a", s.Priors.A, a.Priors.A), differs("prior-b", s.Priors.B, a.Priors.B),
		differs("prior-c", s.Priors.C, a.Priors.C), differs("prior-d", s.Priors.D, a.Priors.D),
		differs("prior-e", s.Priors.E, a.Priors.E), differs("prior-f", s.Priors.F, a.Priors.F),
		differs("beta-a", s.Priors.BetaA, a.Priors.BetaA), differs("beta-b", s.Priors.BetaB, a.Priors.BetaB),
	}
	if (asked.SeedGiven || a.Seed != 0) && a.Seed != s.Seed {
		problems = append(problems, fmt.Sprintf("--seed %d, but it has %d", a.Seed, s.Seed))
	}
	return slices.DeleteFunc(problems, func(problem string) bool { return problem == "" })
}

func differs[T comparable](flag string, stored, asked T) string {
	var unset T
	switch {
	case asked == unset || asked == stored:
		return ""
	case stored == unset:
		return fmt.Sprintf("--%s=%v, but it was started without that", flag, asked)
	}
	return fmt.Sprintf("--%s=%v, but it has %v", flag, asked, stored)
}

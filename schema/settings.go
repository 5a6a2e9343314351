package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
)

// Settings says how a feed is modelled. They travel in the feed's log, so that every replay agrees.
type Settings struct {
	Config online.Config
	// SeedGiven tells a seed of 0 that was asked for from one that was left out.
	SeedGiven bool
	// HalfLife and MinAlarm are set if they were given as durations. Config then holds them in rows.
	HalfLife, MinAlarm time.Duration
	// NoLearn lists the periods that are scored but not learned from.
	NoLearn []Period
	// Origin names the feed whose stored model this one started from, if any.
	Origin string
}

// Period runs from one row to another, or from one time in Unix nanoseconds to another. It includes both.
type Period struct {
	Timed    bool
	From, To int64
}

// Holds reports whether the period includes a row with that number and time.
func (p Period) Holds(row, at int64) bool {
	if p.Timed {
		return at != table.NoTime && p.From <= at && at <= p.To
	}
	return p.From <= row && row <= p.To
}

// Resolved fills in the defaults, and turns durations into rows. The step is the time between rows;
// if it is zero, it is the median over the feed's first times.
func (s Settings) Resolved(step time.Duration, times []int64) (Settings, error) {
	step = cmp.Or(step, MedianStep(times))
	if step == 0 && (s.HalfLife != 0 || s.MinAlarm != 0) {
		return s, errors.New("a duration needs rows with rising times: give --half-life and --min-alarm in rows, or give --step")
	}
	if s.HalfLife != 0 {
		s.Config.HalfLife = float64(s.HalfLife) / float64(step)
	}
	if s.MinAlarm != 0 {
		s.Config.MinAlarmRows = int(min(math.Ceil(float64(s.MinAlarm)/float64(step)), math.MaxInt32))
	}
	var err error
	s.Config, err = s.Config.Resolved()
	return s, err
}

// MedianStep returns the usual time between the first rows, or 0 if their times never rise.
func MedianStep(times []int64) time.Duration {
	var steps []time.Duration
	for i := 1; i < min(len(times), online.WarmUpRows); i++ {
		if times[i-1] != table.NoTime && times[i] > times[i-1] {
			steps = append(steps, time.Duration(times[i]-times[i-1]))
		}
	}
	if len(steps) == 0 {
		return 0
	}
	slices.Sort(steps)
	return steps[len(steps)/2]
}

// settingsJSON sets the infinite half-life apart, since JSON has no such number.
type settingsJSON struct {
	bareSettings
	NeverForgets bool `json:",omitempty"`
}

type bareSettings Settings

// MarshalJSON implements [json.Marshaler].
func (s Settings) MarshalJSON() ([]byte, error) {
	wire := settingsJSON{bareSettings(s), math.IsInf(s.Config.HalfLife, 1)}
	if wire.NeverForgets {
		wire.Config.HalfLife = 0
	}
	return json.Marshal(wire)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Settings) UnmarshalJSON(data []byte) error {
	var wire settingsJSON
	err := json.Unmarshal(data, &wire)
	if *s = Settings(wire.bareSettings); wire.NeverForgets {
		s.Config.HalfLife = math.Inf(1)
	}
	return err
}

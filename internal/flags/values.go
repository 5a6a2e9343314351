package flags

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// Positive is a number above zero. The engine reads zero as "the default", so a typed 0 is refused here.
type Positive float64

// UnmarshalText parses a flag's value.
func (p *Positive) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(value > 0) {
		return fmt.Errorf("%q is not a number above zero", text)
	}
	*p = Positive(value)
	return nil
}

// Length is a stretch of a feed, as either rows or time.
type Length struct {
	Rows float64
	Time time.Duration
}

// UnmarshalText parses a number of rows, or a duration, which may also be in days.
func (l *Length) UnmarshalText(text []byte) error {
	var number Positive
	if number.UnmarshalText(text) == nil {
		*l = Length{Rows: float64(number)}
		return nil
	}
	duration, _ := time.ParseDuration(string(text))
	const day = float64(24 * time.Hour)
	if days, found := strings.CutSuffix(string(text), "d"); found && number.UnmarshalText([]byte(days)) == nil && number < Positive(math.MaxInt64/day) {
		duration = time.Duration(float64(number) * day)
	}
	if duration <= 0 {
		return fmt.Errorf("%q is neither a number of rows nor a duration such as 90s, 12h or 30d", text)
	}
	*l = Length{Time: duration}
	return nil
}

// Settings returns what the flags ask of a feed. What was left out is zero.
func (s Stream) Settings() schema.Settings {
	config := s.Config()
	config.Update, config.LearnRows, config.AlarmRate = online.Update(s.Update), s.LearnRows, float64(s.AlarmRate)
	config.HalfLife, config.MinAlarmRows = s.HalfLife.Rows, int(math.Ceil(min(s.MinAlarm.Rows, math.MaxInt32)))
	return schema.Settings{Config: config, SeedGiven: s.Seed != nil, HalfLife: s.HalfLife.Time, MinAlarm: s.MinAlarm.Time}
}

// ParsePeriod reads FROM..TO, where both ends are rows or both are times, and either may be left out.
func ParsePeriod(text string, zone *time.Location) (schema.Period, error) {
	from, to, found := strings.Cut(text, "..")
	if !found || from+to == "" {
		return schema.Period{}, errors.New("write FROM..TO, as in 500..900 or 2024-03-01..2024-03-02T12:00")
	}
	_, err := strconv.ParseUint(from+to, 10, 64)
	period := schema.Period{Timed: err != nil && !errors.Is(err, strconv.ErrRange), From: math.MinInt64, To: math.MaxInt64}
	if from != "" {
		if period.From, _, err = parseBound(from, period.Timed, zone); err != nil {
			return period, err
		}
	}
	if to != "" {
		if _, period.To, err = parseBound(to, period.Timed, zone); err != nil {
			return period, err
		}
	}
	if period.From > period.To {
		return period, errors.New("it ends before it starts")
	}
	return period, nil
}

// parseBound returns the first and last row or instant that text names. A date names its whole day.
func parseBound(text string, timed bool, zone *time.Location) (first, last int64, err error) {
	if !timed {
		first, err = strconv.ParseInt(text, 10, 64)
		return first, first, err
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
		return nanos(day), nanos(day.AddDate(0, 0, 1)) - 1, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return nanos(at), nanos(at), nil
		}
	}
	return 0, 0, fmt.Errorf("%q is not a time such as 2024-03-01 or 2024-03-01T12:00:00Z; give two rows or two times", text)
}

// nanos is UnixNano, except that a far year saturates instead of wrapping round.
func nanos(at time.Time) int64 { return max(int64(at.Sub(time.Unix(0, 0))), math.MinInt64+1) }

// Bytes is a size, such as 64MiB.
type Bytes int64

// UnmarshalText parses a flag's value.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size == 0 || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 64MiB or 4GiB", text)
	}
	*b = Bytes(size)
	return nil
}

package align

import (
	"math"
	"slices"
	"time"
)

// Grid places rows in time. Rows lie at Origin plus multiples of Step, and each takes the readings
// from Lead before its time until Lead before the next's.
type Grid struct{ Step, Origin, Lead time.Duration }

// slot numbers the row that takes a reading.
func (g Grid) slot(t int64) int64 {
	t += int64(g.Lead - g.Origin)
	slot := t / int64(g.Step)
	if t%int64(g.Step) < 0 {
		slot--
	}
	return slot
}

func (g Grid) time(slot int64) int64 { return slot*int64(g.Step) + int64(g.Origin) }

// RowTime returns the time of the row that takes a reading.
func (g Grid) RowTime(t int64) int64 { return g.time(g.slot(t)) }

// Survey learns from readings how they are spaced and ordered. The zero value has seen none.
type Survey struct {
	Readings int64
	// First and Last are the earliest and latest times.
	First, Last int64
	// Disorder is the furthest that a reading lay behind an earlier one.
	Disorder time.Duration
	times    [][]int64 // each channel's first few
}

const surveyedTimes = 128

// Add takes the next reading.
func (s *Survey) Add(r Reading) {
	if s.Readings++; s.Readings == 1 {
		s.First, s.Last = r.Time, r.Time
	}
	s.First, s.Last = min(s.First, r.Time), max(s.Last, r.Time)
	s.Disorder = max(s.Disorder, time.Duration(min(uint64(s.Last-r.Time), math.MaxInt64)))
	for len(s.times) <= r.Channel {
		s.times = append(s.times, nil)
	}
	if times := s.times[r.Channel]; len(times) < surveyedTimes && (len(times) == 0 || times[len(times)-1] != r.Time) {
		s.times[r.Channel] = append(times, r.Time)
	}
}

// Include adds the spacing that another survey has seen, of other channels.
func (s *Survey) Include(other *Survey) {
	s.times = append(s.times, other.times...)
	s.Disorder = max(s.Disorder, other.Disorder)
}

// Ready reports whether some channel has reported often enough to show its interval.
func (s *Survey) Ready() bool {
	return slices.ContainsFunc(s.times, func(times []int64) bool { return len(times) >= 4 })
}

// Grid returns a grid with the given step. A step of 0 means the usual interval: the median over
// the channels of each one's median, rounded if it jitters.
func (s *Survey) Grid(step time.Duration) Grid {
	usual := s.usualInterval()
	if step == 0 {
		step = usual
	}
	if step != usual {
		return Grid{Step: step, Lead: min(step, usual) / 2}
	}
	return Grid{Step: step, Origin: s.phase(step), Lead: step / 2}
}

func (s *Survey) usualInterval() time.Duration {
	var medians []time.Duration
	exact := true
	for _, times := range s.times {
		sorted := slices.Compact(slices.Sorted(slices.Values(times)))
		var gaps []time.Duration
		for i := 1; i < len(sorted); i++ {
			gaps = append(gaps, time.Duration(min(uint64(sorted[i]-sorted[i-1]), uint64(longestUsual))))
		}
		if n := len(gaps); n > 0 {
			slices.Sort(gaps)
			medians, exact = append(medians, gaps[(n-1)/2]), exact && n >= 4 && gaps[n/4] == gaps[n/2]
		}
	}
	if len(medians) == 0 {
		return time.Second
	}
	slices.Sort(medians)
	if median := medians[(len(medians)-1)/2]; !exact {
		return rounded(median)
	}
	return medians[(len(medians)-1)/2]
}

const longestUsual = 366 * 24 * time.Hour

// rounded returns the roundest duration within a twentieth of d.
func rounded(d time.Duration) time.Duration {
	units := []time.Duration{24 * time.Hour, time.Hour, 5 * time.Minute, time.Minute, 5 * time.Second}
	for unit := time.Second; unit > 1; unit /= 10 {
		units = append(units, unit)
	}
	for _, unit := range units {
		if round := d.Round(unit); (round - d).Abs() <= d/20 {
			return round
		}
	}
	return d
}

// phase puts the rows where the readings cluster, so that jitter does not split one sweep of the
// sensors between two rows.
func (s *Survey) phase(step time.Duration) time.Duration {
	var x, y, n float64
	var common time.Duration
	same := true
	for _, times := range s.times {
		for _, t := range times {
			phase := time.Duration(t) % step
			if n++; n == 1 {
				common = phase
			}
			same = same && phase == common
			sin, cos := math.Sincos(2 * math.Pi * float64(phase) / float64(step))
			x, y = x+cos, y+sin
		}
	}
	if same {
		return common
	}
	if math.Hypot(x, y) < n/4 {
		return 0
	}
	return time.Duration(math.Round(math.Atan2(y, x)/(2*math.Pi)*5)) * (step / 5)
}

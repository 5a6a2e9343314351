package fill

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// normal95 is the half-width of a normal law's 90% interval, in standard deviations.
const normal95 = 1.645

// survey keeps a few figures for every channel: enough to tell whether rows are
// independent, and to put an interval around what the sources expect.
type survey struct {
	Channels []surveyed
	Lessons  int64
	// How many sources there are, and how many are on in a typical row.
	Sources, Active float32
	// Hidden is the share of the sources' variance that a row's readings leave
	// unknown, when 0, 1/16, 2/16 and so on of them are missing.
	Hidden [17]float32
}

type surveyed struct {
	_ struct{} `cbor:",toarray"`

	Lessons  int64
	Mean     float32
	Noise    float32 // the variance that the sources leave
	Realised float32 // that, over the sampler's figure for it, which has a floor
	Signal   float32 // the variance that they explain
	HeldOut  float32 // the factor by which its residual would grow if the sources were fitted without it
	// Persistence is the correlation between neighbouring rows, of the readings and of the
	// residuals. It is a mean over lessons, so that no wild reading can swamp it.
	Persistence [2]float32
	// Adjacent is the recent share of its readings that have another in the next row.
	Adjacent float32
	Pairs    float32 // the pairs of readings that Persistence rests on
}

func (s *survey) widen(channels int) {
	s.Channels = append(s.Channels, slices.Repeat([]surveyed{{Noise: 1, Realised: 1, HeldOut: 1}}, channels-len(s.Channels))...)
}

func (s *survey) group(i int) []surveyed {
	return s.Channels[i*groupWidth : min((i+1)*groupWidth, len(s.Channels))]
}

// estimate puts an interval around the sources' expectation at each gap.
func (s *survey) estimate(rows *block.Rows, gaps []block.Cell, dst []Estimate) {
	channels := s.Channels
	noiseSD := rows.NoiseSD[:len(channels)]
	for len(gaps) > 0 {
		row, count := gaps[0].Row, 1
		for count < len(gaps) && gaps[count].Row == row {
			count++
		}
		values, hidden, estimates := rows.Values.Data[int(row)*rows.Values.Stride:][:len(channels)], s.hidden(count), dst[:count]
		for i, gap := range gaps[:count] {
			c, sd, value := &channels[gap.Channel], noiseSD[gap.Channel], values[gap.Channel]
			reach := float32(normal95 * kernel.Sqrt(float32(sd*sd*c.Realised)+float32(hidden*c.Signal)))
			estimates[i] = Estimate{value, value - reach, value + reach}
		}
		gaps, dst = gaps[count:], dst[count:]
	}
}

// hidden interpolates Hidden for a row with so many gaps.
func (s *survey) hidden(gaps int) float32 {
	const last = len(s.Hidden) - 1
	at := float32(gaps*last) / float32(len(s.Channels))
	below := min(int(at), last-1)
	return between(s.Hidden[below], s.Hidden[below+1], at-float32(below))
}

// findsMemory reports whether some channel of a group is clearly correlated from row to row.
func (s *survey) findsMemory(group int) bool {
	return slices.ContainsFunc(s.group(group), func(c surveyed) bool {
		return c.Pairs > 0 && c.persistence() > max(0.15, 5.5/kernel.Sqrt(c.Pairs))
	})
}

// findsIndependence is well short of the opposite of findsMemory, so that a group does not flap.
func (s *survey) findsIndependence(group int) bool {
	return !slices.ContainsFunc(s.group(group), func(c surveyed) bool { return c.persistence() > 0.08 })
}

// seldom reports whether a channel has given too little for lessons, out of so many.
func (c *surveyed) seldom(lessons int64) bool {
	return c.Lessons < min(lessons, firstLessons) || c.Adjacent < 0.05
}

func (c surveyed) persistence() float32 {
	return max(kernel.Abs(c.Persistence[0]), kernel.Abs(c.Persistence[1]))
}

func (s *survey) learn(w *window, rows *block.Rows, least float32, desk *desk) {
	for i := range w.Unseen {
		s.learnGroup(w, i, rows.NoiseSD[i*groupWidth:], least, desk)
	}
	s.Lessons++
	var active float32
	for _, count := range w.Active {
		active += count
	}
	s.Active, s.Sources = between(s.Active, float32(active/windowRows), gain(s.Lessons, 4, 0.25)), float32(rows.Loadings.Rows)
	if s.Lessons < 8 || s.Lessons%8 == 0 {
		s.solveHidden()
	}
}

func (s *survey) learnGroup(w *window, group int, noiseSD []float32, least float32, desk *desk) {
	channels := s.group(group)
	desk.reset(len(channels))
	values, residuals := columnsOf(w.Values, group), columnsOf(w.Residuals, group)
	seen, series, mean := w.seen(group, desk), desk.matrix(windowRows+1), desk.vector()
	these, next := rowsOf(series, 0, windowRows), rowsOf(series, 1, windowRows)
	clear(series.Padded(windowRows))

	copy(these.Data, seen.Data)
	count, pairs := desk.columnDots(seen, seen), desk.columnDots(these, next)
	kernel.Subtract(these, values, residuals)
	total := desk.columnDots(seen, these)
	var taught block.ChannelSet
	for d := range channels {
		c := &channels[d]
		if count[d] > 0 {
			c.Adjacent = between(c.Adjacent, pairs[d]/count[d], gain(c.Lessons+1, 1, 1.0/16))
		}
		if count[d] >= minReadings {
			taught |= 1 << d
			c.Lessons++
			c.Mean = between(c.Mean, total[d]/count[d], gain(c.Lessons, 2, least))
			mean[d], c.Pairs = c.Mean, min(c.Pairs+pairs[d], 2048)
		}
	}
	squares := func(m kernel.Matrix) []float32 {
		kernel.Multiply(these, m, seen)
		return desk.columnDots(these, these)
	}
	persist := func(which int, m kernel.Matrix) []float32 {
		square := squares(m)
		lagged := desk.columnDots(these, next)
		for d := range taught.All {
			if c := &channels[d]; square[d] > tiny && pairs[d] > 0 {
				correlation := min(max(lagged[d]/square[d]*count[d]/pairs[d], -1), 1)
				c.Persistence[which] = between(c.Persistence[which], correlation, pairs[d]/c.Pairs)
			}
		}
		return square
	}
	kernel.Subtract(these, these, kernel.Repeat(mean))
	signal := squares(these)
	for d := range taught.All {
		c := &channels[d]
		c.Signal = between(c.Signal, signal[d]/count[d], gain(c.Lessons, 2, least))
	}
	kernel.Subtract(these, values, kernel.Repeat(mean))
	persist(0, these)
	left := persist(1, residuals)
	for d := range taught.All {
		c, variance := &channels[d], max(noiseSD[d]*noiseSD[d], tiny)
		c.Realised = between(c.Realised, min(left[d]/count[d]/variance, 1.25), gain(c.Lessons+1, 2, 1.0/32))
		c.Noise = float32(variance*c.Realised) + tiny
	}
}

// solveHidden finds Hidden. For K Gaussian sources with unrelated loadings, seen through a
// share p of channels with signal S and noise ψ, the share u that stays unknown solves
//
//	1 = u + (p/K) Σ_d S_d u / (ψ_d + S_d u).
//
// The right side is concave and rises with u, so Newton's method climbs to the root from below.
func (s *survey) solveHidden() {
	const last = len(s.Hidden) - 1
	var u float32
	for level := range last {
		missing := float32(float32(level) / float32(last))
		// K counts more than the sources that are on, since it is not known which those are.
		weight := (1 - missing) / max(between(s.Active, s.Sources, between(0.15, 1, missing*missing)), 1)
		for range 16 {
			var sum, slope float32
			for _, c := range s.Channels {
				inverse := 1 / (c.Noise + float32(c.Signal*u))
				ratio := float32(c.Signal * inverse)
				sum += float32(ratio * u)
				slope += float32(float32(ratio*c.Noise) * inverse)
			}
			step := (1 - u - float32(weight*sum)) / (1 + float32(weight*slope))
			if u += step; step < 0.1*u {
				break
			}
		}
		s.Hidden[level] = u
	}
	s.Hidden[last] = 1
	for d, c := range s.Channels {
		s.Channels[d].HeldOut = 1 + float32(s.Hidden[0]*c.Signal)/c.Noise
	}
}

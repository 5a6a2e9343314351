// Package fill estimates what missing readings would have been.
//
// While rows are independent, the sources' expectation is the best fill, and only its
// interval is worked out here (survey.go). Where a row resembles the one before, a
// group of neighbouring channels gets a memory (group.go): a regression of each channel
// on the others (peers.go), and for several ages of a gap a regression on how the
// channel and its peers have moved (horizon.go). Both learn in lessons, from a window
// of recent rows (lesson.go). A channel too new or too sparse for lessons has a
// simpler rule (seldom.go).
//
// Products are converted explicitly wherever a sum follows, which keeps the compiler
// from fusing them, so that every processor gives the same bits.
package fill

import (
	"math"
	"slices"
	"sort"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// Estimate is a fill and its 90% interval, standardised.
type Estimate struct{ Value, Low, High float32 }

// around returns an interval. It allows for rounding, or it would miss a reading that repeats exactly.
func around(value, reach float32) Estimate {
	reach += float32(1e-6 * (1 + kernel.Abs(value)))
	return Estimate{value, value - reach, value + reach}
}

// Filler fills the gaps of one feed. Its exported fields are its whole state.
type Filler struct {
	HalfLife float64 // rows
	Lessons  int64   // since the feed last brought something new to learn
	LastGap  int64   // the last row that had one
	Window   window
	Survey   survey
	Groups   []*group // one for each groupWidth channels; nil while their rows are independent
	Seldom   []seldom // in order of channel

	marks marks
	desk  desk
}

// New returns a filler for which a row counts half after halfLife rows.
func New(halfLife float64) *Filler {
	return &Filler{HalfLife: halfLife, Window: window{End: windowRows}}
}

// Observe takes in the next rows, and appends to dst one estimate for each of
// their Gaps, in order. Gaps before row [block.WarmUp] get none.
func (f *Filler) Observe(rows *block.Rows, dst []Estimate) []Estimate {
	if rows.Values.Cols > f.Window.Values.Cols {
		f.widen(rows.Values.Cols)
	}
	start := len(dst)
	dst = slices.Grow(dst, len(rows.Gaps))[:start+len(rows.Gaps)]
	estimates := dst[start:]
	f.marks.stale = true
	for from := 0; from < rows.Values.Rows; {
		to := int(min(f.Window.nextEdge(rows.First+int64(from))-rows.First, int64(rows.Values.Rows)))
		f.observeRun(rows, from, to, estimates)
		if rows.First+int64(to) == f.Window.End {
			f.learn(rows)
		}
		from = to
	}
	if rows.First < block.WarmUp {
		dst = slices.Delete(dst, start, start+firstGap(rows.Gaps, int(block.WarmUp-rows.First)))
	}
	return dst
}

// observeRun handles rows that lie wholly inside the window or wholly before it.
func (f *Filler) observeRun(rows *block.Rows, from, to int, estimates []Estimate) {
	first, last := firstGap(rows.Gaps, from), firstGap(rows.Gaps, to)
	if last > first {
		f.wake(rows.First + int64(rows.Gaps[first].Row))
		f.LastGap = rows.First + int64(rows.Gaps[last-1].Row)
	}
	if slices.ContainsFunc(f.Groups, func(g *group) bool { return !g.ready() }) {
		f.Survey.estimate(rows, rows.Gaps[first:last], estimates[first:last])
	}
	if f.Window.holds(rows.First + int64(from)) {
		f.Window.record(rows, from, to, f.marks.of(rows))
	}
	r := run{rows: rows, from: from, to: to, window: &f.Window, survey: &f.Survey, estimates: estimates}
	for _, g := range f.Groups {
		if g != nil {
			r.marks = f.marks.of(rows)
			g.observe(&r, &f.desk)
		}
	}
	for i := range f.Seldom {
		r.marks = f.marks.of(rows)
		f.Seldom[i].observe(&r)
	}
}

// firstGap returns the index of the first gap in or after a row.
func firstGap(gaps []block.Cell, row int) int {
	return sort.Search(len(gaps), func(i int) bool { return int(gaps[i].Row) >= row })
}

func (f *Filler) widen(channels int) {
	for d := len(f.Survey.Channels); d < channels && f.Survey.Lessons > 0; d++ {
		f.Seldom = append(f.Seldom, seldom{Channel: d})
	}
	f.Window.widen(channels)
	f.Survey.widen(channels)
	for len(f.Groups)*groupWidth < channels {
		f.Groups = append(f.Groups, nil)
	}
	for _, g := range f.Groups {
		if g != nil {
			g.widen(channels)
		}
	}
}

// learn gives a lesson on the full window, and moves the window on.
func (f *Filler) learn(rows *block.Rows) {
	if f.Window.Learn>>leadRows == 0 {
		f.Window.advance(max(f.lessonSpacing(), windowRows)) // only a lesson prepares for an overlap
		return
	}
	f.Lessons++
	least := float32(min(float64(f.Window.Advance)*math.Ln2/f.HalfLife, 1.0/minLessonsKept))
	f.Survey.learn(&f.Window, rows, least, &f.desk)
	f.listSeldom()
	for i, g := range f.Groups {
		switch {
		case g == nil && f.Survey.findsMemory(i):
			g, f.Lessons = newGroup(i, &f.Window), 0
		case g != nil && f.Survey.findsIndependence(i):
			g = nil
		}
		if f.Groups[i] = g; g != nil && g.learn(&f.Window, &f.Survey, least, &f.desk) {
			f.Lessons = 0
		}
	}
	f.Window.advance(f.lessonSpacing())
}

// listSeldom brings Seldom into line with the survey.
func (f *Filler) listSeldom() {
	f.Seldom = slices.DeleteFunc(f.Seldom, func(s seldom) bool { return !f.Survey.Channels[s.Channel].seldom(f.Survey.Lessons) })
	at := 0
	for d := range f.Survey.Channels {
		if f.Survey.Channels[d].seldom(f.Survey.Lessons) {
			if at == len(f.Seldom) || f.Seldom[at].Channel != d {
				f.Seldom = slices.Insert(f.Seldom, at, seldom{Channel: d})
			}
			at++
		}
	}
}

// minLessonsKept bounds forgetting: a regression on fewer rows would be mostly noise.
const minLessonsKept = 16

// closeLessons is how many lessons follow one another without a break, in a feed with memory and gaps.
const closeLessons = 256

// idleRows is how long a feed must go without a gap for its lessons to become rare.
const idleRows = 1 << 15

// wake brings the next lesson forward, if a gap in some row ends an idle spell.
// The window then starts after the current block.
func (f *Filler) wake(row int64) {
	if w := &f.Window; row-f.LastGap > idleRows {
		sooner := max(w.start()-row-block.Span, 0) / lessonRows * lessonRows
		w.End, w.Advance = w.End-sooner, w.Advance-sooner
	}
}

// lessonSpacing thins the lessons as they add less and less. The spacing
// varies, so that it cannot lock on to a cycle in the feed.
func (f *Filler) lessonSpacing() int64 {
	var skipped int64 // on average
	switch {
	case !slices.ContainsFunc(f.Groups, func(g *group) bool { return g != nil }):
		skipped = min(f.Lessons/4, 64)
	case f.Window.End-f.LastGap > 4096: // it needs only to be ready for a gap
		skipped = min(f.Lessons/8, 64)
	default:
		skipped = min(max(f.Lessons-closeLessons, 0)/4, 16)
	}
	if quiet := f.Window.End - f.LastGap; quiet > idleRows {
		skipped = max(skipped, min(quiet/1024, 256))
	}
	return lessonRows * (1 + scatter(f.Lessons, 2*skipped+1))
}

// scatter spreads successive counts evenly over 0 to n−1, with no cycle.
func scatter(count, n int64) int64 {
	const goldenRatio = 0x9e3779b9
	return int64(uint32(count)*goldenRatio) * n >> 32
}

// gain is the weight of the nth lesson in a running mean. Until forgetting sets a least
// weight, lessons count in proportion to a power of n, so that a feed's first rows soon fade.
func gain(n int64, power, least float32) float32 { return max(power/(float32(n)+power-1), least) }

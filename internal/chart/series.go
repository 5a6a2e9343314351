package chart

import (
	"image/color"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/buffet-io/buffet/internal/store"
)

// band draws each bin from its least value to its greatest, so that one odd row in a million shows.
func (r Rows) band(bins []store.Bin, fill, edge color.Color) painter {
	return func(c draw.Canvas, x, y func(float64) vg.Length) {
		level := func(value float64) vg.Length {
			return max(c.Min.Y, min(c.Max.Y, y(max(-drawable, min(value, drawable)))))
		}
		style := draw.LineStyle{Color: edge, Width: 1.1}
		for start, end := range runs(bins) {
			var upper, lower []vg.Point
			for i := start; i < end; i++ {
				middle := x(float64(r.Times.From) + (float64(i)+0.5)*float64(r.Times.Step))
				upper = append(upper, vg.Point{X: middle, Y: level(bins[i].Max)})
				lower = append(lower, vg.Point{X: middle, Y: level(bins[i].Min)})
			}
			switch {
			case len(upper) == 1:
				c.FillPolygon(edge, box(lower[0].X-1.2, lower[0].Y-1.2, upper[0].X+1.2, upper[0].Y+1.2))
			case slices.Equal(upper, lower):
				c.StrokeLines(style, upper)
			default:
				slices.Reverse(lower)
				shape := slices.Concat(upper, lower, upper[:1])
				c.FillPolygon(fill, shape)
				c.StrokeLines(style, shape)
			}
		}
	}
}

// shade tints the full height of the bins that have a row in a hundred in alarm.
// Wide bins would otherwise all be tinted, by the false alarms that the alarm rate allows.
func (r Rows) shade(inAlarm []store.Bin) painter {
	inAlarm = slices.Clone(inAlarm)
	for i, bin := range inAlarm {
		if 100*bin.Count < r.Times.Step {
			inAlarm[i] = store.Bin{}
		}
	}
	return func(c draw.Canvas, x, _ func(float64) vg.Length) {
		edge := func(bin int) vg.Length { return x(float64(r.Times.From + int64(bin)*r.Times.Step)) }
		for start, end := range runs(inAlarm) {
			c.FillPolygon(tint(vermilion, 0.16), box(edge(start), c.Min.Y, max(edge(end), edge(start)+2), c.Max.Y))
		}
	}
}

// runs yields the start and end of each run of bins that hold values.
func runs(bins []store.Bin) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for end := range len(bins) + 1 {
			if end < len(bins) && bins[end].Count > 0 {
				continue
			}
			if end > start && !yield(start, end) {
				return
			}
			start = end + 1
		}
	}
}

func extent(lists ...[]store.Bin) (low, high float64) {
	var whole store.Bin
	for _, bin := range slices.Concat(lists...) {
		whole.Merge(bin)
	}
	if whole.Count == 0 {
		return 1, 0
	}
	return whole.Min, whole.Max
}

func (r Rows) render(p *plot.Plot, height vg.Length) Figure {
	return render(p, r.Width, height, leftMargin(r.Width))
}

// oddScore is the score above which a row is odd.
const oddScore = 1

var dashed = draw.LineStyle{Color: ink, Width: 1.1, Dashes: []vg.Length{5, 3}}

// Score draws the score, with the rows in alarm marked.
func (r Rows) Score(score, inAlarm store.Outline) Figure {
	p := r.plot("score")
	low, high := extent(score.Items[0])
	setRange(&p.Y, min(low, 0), max(high, oddScore))
	if low >= 0 {
		p.Y.Min = 0
	}
	if high > 20 && low >= 0 {
		p.Y.Scale, p.Y.Tick.Marker, p.Y.Label.Text, p.Y.Max = logScale{}, logScale{}, "score (log scale)", 1.4*min(high, drawable)
	}
	p.Add(r.shade(inAlarm.Items[0]))
	addGrid(p)
	p.Add(r.band(score.Items[0], tint(blue, 0.55), blue), r.band(inAlarm.Items[0], vermilion, vermilion))
	p.Add(painter(func(c draw.Canvas, _, y func(float64) vg.Length) {
		c.StrokeLine2(dashed, c.Min.X, y(oddScore), c.Max.X, y(oddScore))
	}))
	return r.render(p, 150)
}

// logScale is logarithmic in one more than the value, so that it takes zero.
type logScale struct{}

func (logScale) Normalize(_, high, value float64) float64 {
	return math.Log1p(value) / math.Log1p(high)
}

func (logScale) Ticks(_, high float64) []plot.Tick {
	ticks, stride := []plot.Tick{{Value: 0, Label: "0"}}, int(math.Log10(high))/5+1
	for power := stride; math.Pow10(power) <= high; power += stride {
		ticks = append(ticks, plot.Tick{Value: math.Pow10(power), Label: tickLabel(math.Pow10(power), 1)})
	}
	return ticks
}

// Channel is what is drawn of one channel.
type Channel struct {
	Unit                            string
	Readings, Fills, Bounds, Alarms []store.Bin
	// Expected, if it is finite, is drawn as a dot at the rows of During.
	Expected store.Number
	During   store.Span
}

// Channel draws a channel's readings, and its fills with their intervals.
func (r Rows) Channel(channel Channel, height int) Figure {
	label := "reading"
	if channel.Unit != "" {
		label += " (" + shorten(channel.Unit, 70) + ")"
	}
	p := r.plot(label)
	var expected []store.Bin
	if level := float64(channel.Expected); channel.Expected.Finite() {
		expected = []store.Bin{{Min: level, Max: level, Count: 1}}
	}
	low, high := extent(channel.Readings, channel.Bounds, expected)
	setRange(&p.Y, low, high)
	p.Add(r.shade(channel.Alarms))
	addGrid(p)
	p.Add(r.band(channel.Bounds, tint(orange, 0.35), tint(orange, 0.5)), r.band(channel.Readings, tint(blue, 0.55), blue),
		r.band(channel.Fills, orange, orange))
	if expected != nil {
		p.Add(painter(func(c draw.Canvas, x, y func(float64) vg.Length) {
			during, level := channel.During.Within(r.Times.Span), y(expected[0].Min)
			c.DrawGlyph(draw.GlyphStyle{Color: ink, Radius: 4, Shape: draw.CircleGlyph{}}, vg.Point{X: x(float64(during.From+during.To) / 2), Y: level})
		}))
	}
	return r.render(p, vg.Length(height))
}

// Activation draws a source's activation, which is zero in the rows where it is off.
func (r Rows) Activation(activation []store.Bin, inAlarm store.Outline, rows int64) Figure {
	bins := make([]store.Bin, r.Times.Rows()/r.Times.Step)
	copy(bins, activation)
	for i := range bins {
		if held := min(r.Times.Step, rows-r.Times.From-int64(i)*r.Times.Step); bins[i].Count < held {
			bins[i].Merge(store.Bin{Count: 1})
		}
	}
	p := r.plot("activation")
	low, high := extent(bins)
	setRange(&p.Y, low, high)
	p.Add(r.shade(inAlarm.Items[0]))
	addGrid(p)
	p.Add(r.band(bins, tint(blue, 0.55), blue))
	return r.render(p, 150)
}

// Level is a value that holds from a row on.
type Level struct {
	Row   int64
	Value float64
}

// Steps draws levels that are in row order, up to the end of the rows. Whole keeps the ticks to integers.
func (r Rows) Steps(label string, levels []Level, whole bool) Figure {
	bins, high := make([]store.Bin, r.Times.Rows()/r.Times.Step), 0.0
	var held store.Bin
	for i := range bins {
		start := r.Times.From + int64(i)*r.Times.Step
		for ; len(levels) > 0 && levels[0].Row < start+r.Times.Step; levels = levels[1:] {
			held = store.Bin{Min: levels[0].Value, Max: levels[0].Value, Count: 1}
		}
		bins[i], high = held, max(high, held.Max)
	}
	p := r.plot(label)
	if setRange(&p.Y, 0, max(high, 1)); whole {
		p.Y.Tick.Marker = roundTicks{3, true}
	}
	addGrid(p)
	p.Add(r.band(bins, green, green))
	return r.render(p, 70)
}

// Package chart draws the dashboard's figures as SVG. Lengths are in CSS pixels.
package chart

import (
	"html/template"
	"image/color"
	"math"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The colours are from Okabe and Ito's palette, which colour-blind readers can tell apart.
var (
	blue      = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	vermilion = color.NRGBA{0xd5, 0x5e, 0x00, 0xff}
	orange    = color.NRGBA{0xe6, 0x9f, 0x00, 0xff}
	green     = color.NRGBA{0x00, 0x9e, 0x73, 0xff}
	purple    = color.NRGBA{0xcc, 0x79, 0xa7, 0xff}
	sky       = color.NRGBA{0x56, 0xb4, 0xe9, 0xff}

	ink   = color.NRGBA{0x3b, 0x45, 0x50, 0xff}
	rule  = color.NRGBA{0xb4, 0xbc, 0xc4, 0xff}
	faint = color.NRGBA{0xea, 0xed, 0xf0, 0xff}
)

// tint mixes a colour with white: a strength of 0 is white and 1 is the colour.
func tint(c color.NRGBA, strength float64) color.NRGBA {
	mix := func(level uint8) uint8 { return uint8(255 - strength*float64(255-level)) }
	return color.NRGBA{mix(c.R), mix(c.G), mix(c.B), 0xff}
}

// Figure is a drawn chart.
type Figure struct {
	SVG template.HTML
	// Left and Right are the edges of the data, as shares of the width.
	Left, Right float64
}

const (
	fontSize    = 12
	rightMargin = 24
	narrowWidth = 600 // below it, a chart is on a phone
)

// leftMargin is the same for every chart of a width, so that those of the same rows line up.
func leftMargin(width int) vg.Length {
	if width < narrowWidth {
		return 84
	}
	return 140
}

// Bins returns about how many bins a chart of that width shows, each at least a pixel wide.
func Bins(width int) int { return max(50, (width-int(leftMargin(width))-rightMargin)*3/4) }

func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	sans := font.Font{Typeface: "Liberation", Variant: "Sans", Size: fontSize}
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans, sans
		axis.Label.TextStyle.Color, axis.Tick.Label.Color = ink, ink
		axis.Color, axis.Tick.Color, axis.Width, axis.Tick.Width = rule, rule, 1, 1
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 0, 5, 4
		axis.Tick.Marker = roundTicks{count: 4}
	}
	p.Legend.TextStyle.Font, p.Legend.TextStyle.Color, p.Legend.Padding = sans, ink, 4
	return p
}

func addGrid(p *plot.Plot) {
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = faint, faint
	grid.Horizontal.Width, grid.Vertical.Width = 1, 1
	p.Add(grid)
}

// painter draws straight on a plot's data area, given the functions that place a value.
type painter func(c draw.Canvas, x, y func(float64) vg.Length)

func (paint painter) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	paint(c, x, y)
}

func box(x0, y0, x1, y1 vg.Length) []vg.Point {
	return []vg.Point{{X: x0, Y: y0}, {X: x1, Y: y0}, {X: x1, Y: y1}, {X: x0, Y: y1}}
}

// render draws a plot whose data area is that high and starts no further left than left.
func render(p *plot.Plot, width int, height, left vg.Length) Figure {
	full := vg.Length(width)
	// The axes' sizes show only once they are laid out, so a trial finds what room they need.
	trial := draw.New(vgsvg.New(full, height+200))
	for range 2 {
		data := p.DataCanvas(trial)
		trial.Min.X = max(0, trial.Min.X+left-data.Min.X)
		trial.Max.X = min(full, trial.Max.X+full-rightMargin-data.Max.X)
	}
	data := p.DataCanvas(trial)
	tall := trial.Size().Y - data.Size().Y + height
	canvas := vgsvg.New(full, tall+4)
	p.Draw(draw.Crop(draw.New(canvas), trial.Min.X, trial.Max.X-full, 2, -2))
	var text strings.Builder
	_, _ = canvas.WriteTo(&text) // a Builder never fails
	_, body, _ := strings.Cut(text.String(), "<svg")
	// Heat maps are images of one pixel a cell, which must stretch to fill their place.
	body = strings.ReplaceAll(body, "<image ", `<image preserveAspectRatio="none" `)
	// The library escapes all text, so names cannot become markup.
	return Figure{template.HTML("<svg" + body), float64(data.Min.X / full), float64(data.Max.X / full)}
}

// shorten fits a user's text on one line of about that many pixels. It cuts from
// the middle, since the names of channels often differ only at their ends.
func shorten(text string, room vg.Length) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
	limit := max(4, int(room/(0.53*fontSize)))
	if len(runes) > limit {
		return string(runes[:limit-limit/3-1]) + "…" + string(runes[len(runes)-limit/3:])
	}
	return string(runes)
}

// roundTicks puts about count ticks at multiples of 1, 2 or 5 times a power of ten.
type roundTicks struct {
	count int
	whole bool // only at integers
}

func (r roundTicks) Ticks(low, high float64) (ticks []plot.Tick) {
	step := roundStep((high - low) / float64(r.count))
	if r.whole {
		step = max(step, 1)
	}
	first := math.Ceil(low / step)
	for i := range 3 * r.count {
		if value := (first + float64(i)) * step; value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: tickLabel(value, step)})
		}
	}
	return ticks
}

func roundStep(rough float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, multiple := range []float64{1, 2, 5} {
		if rough <= 1.4*multiple*power {
			return multiple * power
		}
	}
	return 10 * power
}

func tickLabel(value, step float64) string {
	switch {
	case value == 0:
		return "0"
	case step < 1e-5 || math.Abs(value) >= 1e10:
		return strconv.FormatFloat(value, 'g', max(0, int(math.Log10(math.Abs(value)/step)))+2, 64)
	case step >= 1:
		return Count(int64(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'f', int(math.Ceil(-math.Log10(step)-1e-9)), 64)
}

// Count writes an integer with commas between its thousands.
func Count(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// drawable is the largest size that an axis shows. Differences of larger values could overflow.
const drawable = 1e300

// setRange gives an axis a range with a little room around low and high.
func setRange(axis *plot.Axis, low, high float64) {
	if low > high {
		low, high = 0, 1
	}
	low, high = max(-drawable, min(low, drawable)), max(-drawable, min(high, drawable))
	room := 0.06 * (high - low)
	if room <= 1e-12*math.Abs(high) || room < 1/drawable {
		room = max(0.01*math.Abs(high), 0.5)
	}
	axis.Min, axis.Max = low-room, high+room
}

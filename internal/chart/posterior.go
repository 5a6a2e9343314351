package chart

import (
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/buffet-io/buffet/internal/store"
)

// Bar is a value with the half-width of its error bar.
type Bar struct {
	Label        string
	Value, Error float64
}

// Bars draws bars from zero, the first at the top.
func Bars(width int, label string, bars []Bar) Figure {
	p := newPlot(label, "")
	var (
		ticks     []plot.Tick
		low, high float64
	)
	middle := func(i int) float64 { return float64(len(bars)-i) - 0.5 }
	for i, bar := range bars {
		ticks = append(ticks, plot.Tick{Value: middle(i), Label: shorten(bar.Label, leftMargin(width)-10)})
		low, high = min(low, bar.Value-bar.Error), max(high, bar.Value+bar.Error)
	}
	setRange(&p.X, low, high)
	p.X.Tick.Marker = roundTicks{count: max(3, width/150)}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0, float64(len(bars)), plot.ConstantTicks(ticks)
	addGrid(p)
	p.Add(painter(func(c draw.Canvas, x, y func(float64) vg.Length) {
		line := draw.LineStyle{Color: ink, Width: 1.2}
		for i, bar := range bars {
			hue, level := vermilion, y(middle(i))
			if bar.Value < 0 {
				hue = blue
			}
			c.FillPolygon(tint(hue, 0.6), box(x(0), level-7, x(bar.Value), level+7))
			if from, to := x(bar.Value-bar.Error), x(bar.Value+bar.Error); bar.Error > 0 {
				c.StrokeLine2(line, from, level, to, level)
				c.StrokeLine2(line, from, level-4, from, level+4)
				c.StrokeLine2(line, to, level-4, to, level+4)
			}
		}
		c.StrokeLine2(draw.LineStyle{Color: rule, Width: 1}, x(0), c.Min.Y, x(0), c.Max.Y)
	}))
	return render(p, width, vg.Length(22*len(bars)), leftMargin(width))
}

var chainColours = []color.NRGBA{blue, orange, green, purple, sky, vermilion}

// Traces draws one value of each draw, with a line for each chain.
func Traces(width int, label string, points []store.TracePoint, value func(store.TracePoint) store.Number) Figure {
	var chains []plotter.XYs
	low, high, draws := math.Inf(1), math.Inf(-1), 1
	for _, point := range points {
		for len(chains) <= point.Chain {
			chains = append(chains, nil)
		}
		if y := float64(value(point)); value(point).Finite() {
			chains[point.Chain] = append(chains[point.Chain], plotter.XY{X: float64(point.Draw), Y: y})
			low, high, draws = min(low, y), max(high, y), max(draws, point.Draw)
		}
	}
	p := newPlot("draw", label)
	addGrid(p)
	for i, chain := range chains {
		line := &plotter.Line{XYs: chain, LineStyle: draw.LineStyle{Color: chainColours[i%len(chainColours)], Width: 0.9}}
		if p.Add(line); i < len(chainColours) && width >= narrowWidth {
			p.Legend.Add("chain "+strconv.Itoa(i), line)
		}
	}
	p.Legend.Top, p.X.Tick.Marker, p.X.Min, p.X.Max = true, roundTicks{max(3, width/150), true}, 0, float64(draws)
	if width >= narrowWidth {
		p.X.Max *= 1 + 100/float64(width) // room for the legend
	}
	setRange(&p.Y, low, high)
	return render(p, width, 120, leftMargin(width))
}

package chart

import (
	"image"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/buffet-io/buffet/internal/store"
)

// Lane is a source's line in a chart of all the sources.
type Lane struct {
	ID    int
	Label string
	Fault bool
	// Loading is in each channel's standard deviations.
	Loading []float64
}

// addLanes draws a grid of coloured cells with a labelled line for each lane, and returns its height.
func addLanes(p *plot.Plot, width int, lanes []Lane, columns int, cell func(lane Lane, column int) color.NRGBA) vg.Length {
	cells := image.NewNRGBA(image.Rect(0, 0, columns, len(lanes)))
	var ticks []plot.Tick
	for i, lane := range lanes {
		for column := range columns {
			cells.SetNRGBA(column, i, cell(lane, column))
		}
		ticks = append(ticks, plot.Tick{Value: float64(len(lanes)-i) - 0.5, Label: shorten(lane.Label, leftMargin(width)-12)})
	}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker = 0, float64(len(lanes)), plot.ConstantTicks(ticks)
	p.Add(painter(func(c draw.Canvas, _, y func(float64) vg.Length) {
		c.DrawImage(c.Rectangle, cells)
		for i := 1; i < len(lanes); i++ {
			c.StrokeLine2(draw.LineStyle{Color: color.White, Width: 2}, c.Min.X, y(float64(i)), c.Max.X, y(float64(i)))
		}
	}))
	return vg.Length(len(lanes) * max(14, min(22, 320/len(lanes))))
}

// Activity draws which sources were on when. A bin is darker the more of its rows a source is on
// in, and the stronger it is then, so that a source that is always on still shows its course.
func (r Rows) Activity(lanes []Lane, activations store.Outline) Figure {
	p, strong := r.plot(""), map[int]float64{}
	size := func(bin store.Bin) float64 { return max(-bin.Min, bin.Max, 1/drawable) }
	for id, bins := range activations.Items {
		var sizes []float64
		for _, bin := range bins {
			if bin.Count > 0 {
				sizes = append(sizes, size(bin))
			}
		}
		if slices.Sort(sizes); len(sizes) > 0 {
			strong[id] = sizes[len(sizes)*9/10]
		}
	}
	height := addLanes(p, r.Width, lanes, int(r.Times.Rows()/r.Times.Step), func(lane Lane, column int) color.NRGBA {
		bins, hue := activations.Items[lane.ID], blue
		if bins == nil || bins[column].Count == 0 {
			return tint(faint, 0.55)
		}
		if lane.Fault {
			hue = vermilion
		}
		share := float64(bins[column].Count) / float64(r.Times.Step)
		return tint(hue, 0.15+0.85*share*min(1, size(bins[column])/strong[lane.ID]))
	})
	return r.render(p, height)
}

// Loadings draws a heat map of sources against channels. The full colour is half a standard
// deviation, or the source's largest loading if that is more.
// Where channels outnumber pixels, a column shows the strongest of its channels.
func Loadings(width int, lanes []Lane, channels []string) Figure {
	room := width - int(leftMargin(width)) - rightMargin
	group := (len(channels) + room - 1) / room
	columns, peaks := (len(channels)+group-1)/group, map[int]float64{}
	for _, lane := range lanes {
		peaks[lane.ID] = math.Abs(strongest(lane.Loading))
	}
	p := newPlot("channel", "")
	height := addLanes(p, width, lanes, columns, func(lane Lane, column int) color.NRGBA {
		value := strongest(lane.Loading[column*group:min(len(channels), (column+1)*group)]) / max(peaks[lane.ID], 0.5)
		if value < 0 {
			return tint(blue, -value)
		}
		return tint(vermilion, value)
	})
	var ticks []plot.Tick
	for i := 0; i < len(channels); i += (len(channels)*(fontSize+3) + room - 1) / room {
		ticks = append(ticks, plot.Tick{Value: float64(i) + 0.5, Label: shorten(channels[i], 150) + "\u00a0"})
	}
	p.X.Min, p.X.Max, p.X.Tick.Marker = 0, float64(columns*group), plot.ConstantTicks(ticks)
	p.X.Tick.Label.Rotation, p.X.Tick.Label.XAlign, p.X.Tick.Label.YAlign = math.Pi/2, draw.XRight, draw.YCenter
	if room/len(ticks) >= 30 {
		p.X.Tick.Label.Rotation = math.Pi / 4
	}
	return render(p, width, height, leftMargin(width))
}

func strongest(values []float64) (peak float64) {
	for _, value := range values {
		if math.Abs(value) > math.Abs(peak) {
			peak = value
		}
	}
	return peak
}

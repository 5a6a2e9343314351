package fill

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// group is the memory of up to groupWidth neighbouring channels.
type group struct {
	Index    int
	Wide     bool // the feed had other groups when this one began; only the sources can tell of them
	Channels []channel
	Peers    peers
	Horizons [forever + 1]horizon

	Trail       kernel.Matrix // one row for each of [kernel.TrailParts]
	WindowTrail kernel.Matrix // Trail as it was before the window's first row
	Doubt       []float32     // the summed error variance of the fills in the lesson's rows
	// Absurd is one row, with a size for each channel that is many times its range.
	Absurd    kernel.Matrix
	Explained []float32        // the sources' prediction of the last row, if Wide
	Open      block.ChannelSet // the channels whose last value is a fill
	Gaps      []gap            // by channel; current for those that are Open
	// Stretch widens the intervals in rows that lack up to a quarter of the readings, up to half, and so on.
	Stretch [4]float32
}

// newGroup starts a memory from a full window.
func newGroup(index int, w *window) *group {
	g, values := &group{Index: index, Wide: w.Values.Cols > groupWidth, Stretch: [4]float32{1, 1, 1, 1}}, columnsOf(w.Values, index)
	g.widen(w.Values.Cols)
	for _, part := range []int{kernel.Latest, kernel.Fast, kernel.Slow} {
		copy(g.WindowTrail.Row(part), values.Row(0))
	}
	kernel.Follow(kernel.Repeat(g.Trail.Data), g.WindowTrail.Data, values)
	return g
}

func (g *group) widen(feedWidth int) {
	width := min(groupWidth, feedWidth-g.Index*groupWidth)
	added := width - len(g.Channels)
	g.Channels = append(g.Channels, make([]channel, added)...)
	g.Gaps = append(g.Gaps, make([]gap, added)...)
	g.Doubt = append(g.Doubt, make([]float32, added)...)
	g.Explained = append(g.Explained, make([]float32, added)...)
	g.Trail, g.WindowTrail = g.Trail.Resized(kernel.TrailParts, width), g.WindowTrail.Resized(kernel.TrailParts, width)
	g.Absurd = g.Absurd.Resized(1, width)
	kernel.Fill(g.Absurd.Row(0)[width-added:], math.MaxFloat32)
	g.Peers.widen(width)
	for i := range g.Horizons {
		g.Horizons[i].widen(width, g.Wide)
	}
}

// ready reports whether the group has learned enough to do better than the sources.
func (g *group) ready() bool { return g != nil && g.Peers.Lessons >= firstLessons }

// run is some rows of a block, wholly inside the window or wholly before it.
type run struct {
	rows      *block.Rows
	from, to  int
	marks     *marks
	window    *window
	survey    *survey
	estimates []Estimate // one for each of the block's gaps

	// The current group's part of the rows with its fills in place, and how many its trail has taken in.
	filled   kernel.Matrix
	followed int
}

// inWindow returns where a row of the block lies in the window. It is negative before it.
func (r *run) inWindow(row int) int { return int(r.rows.First + int64(row) - r.window.start()) }

// observe follows the rows, filling their gaps.
func (g *group) observe(r *run, desk *desk) {
	values, marks := rowsOf(columnsOf(r.rows.Values, g.Index), r.from, r.to-r.from), r.marks.group(g.Index)[r.from:r.to]
	if r.inWindow(r.from) == 0 {
		copy(g.WindowTrail.Data, g.Trail.Data)
	}
	g.markAbsurd(values, marks, desk)
	r.filled, r.followed = values, 0
	p, width, copied := &desk.row, kernel.Pad(values.Cols), false
	for i := range marks {
		if marks[i].gaps|marks[i].wild == 0 {
			g.Open = 0
			continue
		}
		if !copied {
			desk.fills.Reshape(values.Rows, values.Cols)
			kernel.Subtract(desk.fills, values, kernel.Repeat(zeros[:]))
			r.filled, copied = desk.fills, true
		}
		p.at, p.readings, p.filled = i, values.Data[i*values.Stride:][:width], r.filled.Data[i*width:][:width]
		g.fillRow(r, p, &marks[i], desk)
	}
	g.follow(r, len(marks))
}

var zeros [groupWidth]float32

// follow brings Trail and Explained up to the start of the run's row i. Only a gap
// that opens needs them, so most rows are followed many at a time.
func (g *group) follow(r *run, i int) {
	if i == r.followed {
		return
	}
	kernel.Follow(kernel.Repeat(g.Trail.Data), g.Trail.Data, rowsOf(r.filled, r.followed, i-r.followed))
	if r.followed = i; g.Wide {
		values, residuals := columnsOf(r.rows.Values, g.Index).Row(r.from+i-1), columnsOf(r.rows.Residuals, g.Index).Row(r.from+i-1)
		channels := r.survey.group(g.Index)
		for d := range channels {
			g.Explained[d] = values[d] - float32(residuals[d]*channels[d].HeldOut)
		}
	}
}

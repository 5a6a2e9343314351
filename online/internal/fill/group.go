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
	// Absurd is one row: the size past which a reading is wild even if the sources, which look
	// for one wild reading at a time, have accepted it.
	Absurd    kernel.Matrix
	Explained []float32  // the sources' prediction of the last row, if Wide
	Open      channelSet // the channels whose last value is a fill
	Gaps      []gap      // by channel; current for those that are Open
	// Stretch widens the intervals in rows that lack up to a quarter of the readings, up to half, and so on.
	Stretch [4]float32
}

// channel is what lessons have shown of one channel.
type channel struct {
	_ struct{} `cbor:",toarray"`

	Lessons   int64
	Mean      float32
	PeersMean float32 // its peers' prediction when all are at their means
	Unrest    float32 // the usual size of its steps
	Low, High float32 // its extreme readings
	// The lessons in which it has come back to exactly Low, and High.
	AtLow, AtHigh int64
}

// extend takes a channel's seen values in a lesson into its range.
func (c *channel) extend(values, seen kernel.Matrix, d int) {
	var atLow, atHigh int64
	for i := range values.Rows {
		value := values.Data[i*values.Stride+d]
		if value > c.Low && value < c.High || seen.Data[i*seen.Stride+d] == 0 {
			continue
		}
		if value < c.Low {
			c.Low, c.AtLow = value, 0
		} else if value > c.High {
			c.High, c.AtHigh = value, 0
		}
		if value == c.Low {
			atLow = 1
		}
		if value == c.High {
			atHigh = 1
		}
	}
	c.AtLow, c.AtHigh = c.AtLow+atLow, c.AtHigh+atHigh
}

// confine keeps a fill near what the channel has read, and within a limit that it keeps
// resting on, such as a light's zero. last is the reading before the gap.
func (c *channel) confine(value, last float32) float32 {
	const rests = 4
	low, high, margin := kernel.Min(c.Low, last), kernel.Max(c.High, last), float32((c.High-c.Low)/16)
	if c.AtLow < rests || low < c.Low {
		low -= margin
	}
	if c.AtHigh < rests || high > c.High {
		high += margin
	}
	return kernel.Min(kernel.Max(value, low), high)
}

// calmShare of a channel's usual unrest is added to its recent unrest, so that no
// calm spell narrows an interval to nothing.
const calmShare = 0.5

func (c *channel) unrestFloor() float32 { return float32(calmShare*c.Unrest) + tiny }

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
}

// inWindow returns where a row of the block lies in the window. It is negative before it.
func (r *run) inWindow(row int) int { return int(r.rows.First + int64(row) - r.window.start()) }

// observe follows the rows, filling their gaps.
func (g *group) observe(r *run, desk *desk) {
	values, marks, trail := columnsOf(r.rows.Values, g.Index), r.marks.group(g.Index), kernel.Repeat(g.Trail.Data)
	if r.inWindow(r.from) == 0 {
		copy(g.WindowTrail.Data, g.Trail.Data)
	}
	for _, cell := range desk.finder.Beyond(rowsOf(values, r.from, r.to-r.from), kernel.Repeat(g.Absurd.Data)) {
		if mark := &marks[r.from+int(cell.Row)]; !mark.gaps.has(int(cell.Col)) {
			mark.wild |= 1 << cell.Col
		}
	}
	for row := r.from; row < r.to; {
		whole := 0
		for row+whole < r.to && marks[row+whole].gaps|marks[row+whole].wild == 0 {
			whole++
		}
		if whole > 0 {
			g.Open = 0
			kernel.Follow(trail, trail.Data, rowsOf(values, row, whole))
			row += whole
		} else {
			kernel.Follow(trail, trail.Data, kernel.Repeat(g.fillRow(r, row, values.Padded(row), marks[row], desk)))
			row++
		}
		if g.Wide {
			residuals := columnsOf(r.rows.Residuals, g.Index).Row(row - 1)
			for d, c := range r.survey.group(g.Index) {
				g.Explained[d] = values.Row(row - 1)[d] - float32(residuals[d]*c.HeldOut)
			}
		}
	}
}

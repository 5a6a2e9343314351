package fill

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// markAbsurd adds to the wild readings those that the sources, which look for one at a time, may
// have accepted: any that is far past Absurd, and a whole row if half of it is past.
func (g *group) markAbsurd(values kernel.Matrix, marks []mark, desk *desk) {
	for cells := desk.finder.Beyond(values, kernel.Repeat(g.Absurd.Data)); len(cells) > 0; {
		var past, far block.ChannelSet
		row := cells[0].Row
		for ; len(cells) > 0 && cells[0].Row == row; cells = cells[1:] {
			d := cells[0].Col
			if past |= 1 << d; kernel.Abs(values.Row(int(row))[d]) > 8*g.Absurd.Data[d] {
				far |= 1 << d
			}
		}
		mark := &marks[row]
		if past &^= mark.gaps; past != 0 && 2*past.Count() >= len(g.Channels)-mark.gaps.Count() {
			far = block.FirstChannels(len(g.Channels))
		}
		mark.wild |= far &^ mark.gaps
	}
}

// doubts reports whether to treat as missing a reading that was found wild. Most such
// readings are real, so it must be a sudden jump, or stay far outside all that the channel
// has ever read. Even that is believed in the end.
func (g *group) doubts(d int, reading float32) bool {
	const jump, patience = 30, 256
	c, doubted := &g.Channels[d], int32(0)
	if g.Open.Has(d) {
		doubted = g.Gaps[d].Doubted
	}
	if far := float32(3*(c.High-c.Low)) + 10; c.Lessons > 0 && (reading < c.Low-far || reading > c.High+far) {
		return doubted < patience
	}
	step := kernel.Abs(reading - g.Trail.Row(kernel.Latest)[d])
	return !g.Open.Has(d) && step > jump*(g.Trail.Row(kernel.Unrest)[d]+c.unrestFloor())
}

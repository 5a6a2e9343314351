package fill

import "github.com/buffet-io/buffet/internal/kernel"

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

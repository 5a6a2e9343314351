package online

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"
)

const (
	// largestReading bounds what can be standardised without overflow.
	largestReading = 1e150
	// absurdDeviations is how far from its centre a reading is taken for a fault of the logger, and masked.
	absurdDeviations = 1e9
	// mostDeviations is where other readings are cut off, to stay within float32's digits.
	mostDeviations = 1e6
	// readingsForSlot is how many readings a channel needs before the model takes it in.
	readingsForSlot = 8
)

// channels lists the channels in order of appearance. Those that have had enough
// readings to be standardised also have a slot: a column of the model.
type channels struct {
	Names  []string
	States []channelState
	Slots  []slot
}

type channelState struct {
	Slot            int       // −1 until it has one
	Early           []float64 // its readings until then
	Missing, Masked int64
}

// slot says how a channel is standardised: reading = Centre + Scale·y. Scale is zero for as
// long as the channel has been constant. Both are then fixed, unless the channel outgrows them.
type slot struct {
	Channel       int
	Centre, Scale float64
	Beyond        []float64 // this tick's readings that were too far out for them
}

func (s slot) reading(y float32) float64 { return s.Centre + s.Scale*float64(y) }

// shown is the reading without the digits that float32 made up, so that 72.8 does not come back as 72.799999976.
func (s slot) shown(y float32) float64 {
	reading, doubt := s.reading(y), 4e-7*s.Scale*math.Abs(float64(y))
	if doubt == 0 || !usable(reading) {
		return reading
	}
	unit := math.Pow10(-int(math.Ceil(math.Log10(doubt))))
	units := math.Round(reading * unit)
	if units == 0 {
		return 0 // and never −0
	}
	reading, _ = strconv.ParseFloat(strconv.FormatFloat(units/unit, 'g', 15, 64), 64)
	return reading
}

func usable(reading float64) bool { return math.Abs(reading) < largestReading }

func (c *channels) add(name string, missing int64) int {
	c.Names, c.States = append(c.Names, name), append(c.States, channelState{Slot: -1, Missing: missing})
	return len(c.Names) - 1
}

// count notes a reading that cannot be used.
func (c *channelState) count(reading float64) {
	if math.IsNaN(reading) {
		c.Missing++
	} else {
		c.Masked++
	}
}

// admit gives a slot to each channel that has had enough readings, and returns their names.
func (c *channels) admit(plain bool) (names []string) {
	for i := range c.States {
		if state := &c.States[i]; state.Slot < 0 && len(state.Early) >= readingsForSlot {
			added := slot{Channel: i, Scale: 1}
			if !plain {
				added.Centre, added.Scale = locate(state.Early)
			}
			state.Slot, state.Early = len(c.Slots), nil
			c.Slots, names = append(c.Slots, added), append(names, c.Names[i])
		}
	}
	return names
}

// locate sorts the readings, and returns their median and a standard deviation that a few wild ones do not sway.
func locate(readings []float64) (centre, scale float64) {
	slices.Sort(readings)
	n := len(readings)
	centre = readings[n/2]
	trim := (n + 40) / 48
	reach := 2 * (readings[n-1-trim] - readings[trim])
	if reach == 0 { // nearly constant: go by its smallest step
		for _, reading := range readings {
			if step := math.Abs(reading - centre); step > 0 && (reach == 0 || step < reach) {
				reach = step
			}
		}
		return centre, firstScale(centre, centre+reach)
	}
	for i, reading := range readings {
		readings[i] = min(max((reading-centre)/reach, -1), 1)
	}
	return centre, reach * stat.PopStdDev(readings, nil)
}

// firstScale is the scale of a channel that has been constant until this reading, or zero
// if the reading is no use for that. It errs small, since the reading may be a glitch.
func firstScale(centre, reading float64) float64 {
	const absurdStep = 1e15
	if step := math.Abs(reading - centre); step > 1/largestReading && step < absurdStep*math.Max(1, math.Abs(centre)) {
		return min(step, max(math.Abs(centre), step/64))
	}
	return 0
}

func (c *channels) nameOf(slot int) string { return c.Names[c.Slots[slot].Channel] }

package online

import (
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// rescale standardises afresh each channel that has outgrown its scale in the last tick, such as
// that of a pump which was off in the warm-up. Its readings would otherwise be masked for good.
func (s *Stream) rescale(results *Results) {
	st := &s.state
	for d := range st.Channels.Slots {
		slot := &st.Channels.Slots[d]
		if st.Config.Plain || !varied(slot.Beyond) || len(slot.Beyond) < s.withinRange(d) {
			continue
		}
		level := slot.reading(st.Chain.Mean.Row(st.Chain.K())[d])
		slot.Centre, slot.Scale = locate(slot.Beyond)
		s.binding.arrange(&st.Channels)
		s.hasten()
		results.Events = append(results.Events, Event{Row: st.Rows - 1, Kind: LevelShifted, Blame: []Blame{{st.Channels.nameOf(d), slot.Centre, level}}})
	}
	st.Channels.forgetBeyond()
}

// varied tells a sensor's readings from a logger's codes for an error, which repeat.
func varied(readings []float64) bool {
	return len(readings) >= readingsForSlot && len(slices.Compact(slices.Sorted(slices.Values(readings)))) >= readingsForSlot
}

// withinRange counts a slot's readings in the last tick that were neither masked nor cut off.
func (s *Stream) withinRange(d int) (count int) {
	st := &s.state
	for row := st.Rows - tickRows; row < st.Rows; row++ {
		if kernel.Abs(st.Recent.Row(int(row % recentRows))[d]) < mostDeviations {
			count++
		}
	}
	return count
}

// keepBeyond keeps a reading that is out of range, unless no sensor could have given it.
func (s *slot) keepBeyond(reading float64) {
	if firstScale(s.Centre, reading) > 0 {
		s.Beyond = append(s.Beyond, reading)
	}
}

func (c *channels) forgetBeyond() {
	for d := range c.Slots {
		c.Slots[d].Beyond = nil
	}
}

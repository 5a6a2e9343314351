package watch

import (
	"slices"

	"github.com/buffet-io/buffet/online/internal/block"
)

const (
	lookRows      = 32 // how often repeated readings are looked for
	stuckRows     = 24 // the shortest rest that can be a stuck sensor
	stuckFactor   = 4  // how many times longer than any earlier rest it must be
	familiarRows  = 6  // a rest this long makes its value familiar
	familiarCount = 4  // how many resting values a channel remembers
	roundingSteps = 4  // how many rests must end before the smallest step is taken for rounding
)

// rest is what is known of one channel's runs of equal readings.
type rest struct {
	_        struct{} `cbor:",toarray"`
	Value    float32
	Rows     int32 // the length of the run so far, or 0 if none is being followed
	Stuck    bool
	Longest  int32      // of the healthy runs that have ended away from familiar values
	Familiar []familiar // the values at which it has rested longest
	Step     float32    // the smallest step that has ended a run
	Steps    int32
}

type familiar struct {
	_     struct{} `cbor:",toarray"`
	Value float32
	Rows  int32
}

// rounding returns the variance that rounding adds to the channel's readings.
func (r *rest) rounding() float64 {
	if r.Steps < roundingSteps {
		return 0
	}
	return float64(r.Step) * float64(r.Step) / 12
}

func (r *rest) atFamiliar() int {
	return slices.IndexFunc(r.Familiar, func(f familiar) bool { return f.Value == r.Value })
}

// remember makes the current run's value familiar, in place of the briefest.
func (r *rest) remember() {
	if i := r.atFamiliar(); i >= 0 {
		r.Familiar[i].Rows = max(r.Familiar[i].Rows, r.Rows)
		return
	}
	r.Familiar = append(r.Familiar, familiar{Value: r.Value, Rows: r.Rows})
	slices.SortStableFunc(r.Familiar, func(a, b familiar) int { return int(b.Rows - a.Rows) })
	r.Familiar = r.Familiar[:min(len(r.Familiar), familiarCount)]
}

// learn takes in a run that a different reading has ended.
func (r *rest) learn(next float32) {
	if step := max(next-r.Value, r.Value-next); r.Steps == 0 || step < r.Step {
		r.Step = step
	}
	r.Steps = min(r.Steps+1, roundingSteps)
	if r.atFamiliar() < 0 {
		// A stuck run teaches only as much as it took to call it stuck.
		r.Longest = max(r.Longest, min(r.Rows, r.patience()/2))
	}
	if r.Rows >= familiarRows {
		r.remember()
	}
}

func (r *rest) patience() int32 { return max(stuckRows, stuckFactor*min(r.Longest, 1<<28)) }

// rests finds stuck sensors. It looks for a repeated reading only now and then, and
// follows just those channels row by row, so a feed that always moves costs nothing.
type rests struct {
	Channels []rest
	Followed []int32 // in order
}

// find adds the cells of stuck sensors to a run's absent ones. last is the row before the run.
func (r *rests) find(run *run, last []float32) {
	later := run.gaps
	for i := 0; i < run.values.Rows; i++ {
		untilLook := int(^(run.first + int64(i)) & (lookRows - 1))
		if len(r.Followed) == 0 {
			if i, untilLook = i+untilLook, 0; i >= run.values.Rows {
				break
			}
		}
		if len(later) > 0 && int(later[0].Row) < i {
			later = later[cellsBefore(later, int32(i)):]
		}
		count := 0
		for count < len(later) && int(later[count].Row) == i {
			count++
		}
		gaps := later[:count]
		later = later[count:]
		r.follow(run, int32(i), gaps)
		if untilLook == 0 {
			if i > 0 {
				last = run.values.Row(i - 1)
			}
			r.look(run.values.Row(i), last, gaps)
		}
	}
	run.mergeAbsent()
}

// look starts to follow the channels whose reading in a row repeats the one before.
func (r *rests) look(now, before []float32, gaps []block.Cell) {
	before = before[:len(now)]
	followed := len(r.Followed)
	for d, value := range now {
		if value != before[d] {
			continue
		}
		if c := &r.Channels[d]; c.Rows == 0 && !hasChannel(gaps, int32(d)) {
			c.Value, c.Rows = value, 2
			r.Followed = append(r.Followed, int32(d))
		}
	}
	if len(r.Followed) > followed {
		slices.Sort(r.Followed)
	}
}

// follow takes in row i of a run, whose gaps are given. It appends the cells of stuck
// sensors to the run's absent ones, and notes each change of state.
func (r *rests) follow(run *run, i int32, gaps []block.Cell) {
	values, followed := run.values.Row(int(i)), r.Followed[:0]
	for _, d := range r.Followed {
		c, cell := &r.Channels[d], block.Cell{Row: i, Channel: d}
		for len(gaps) > 0 && gaps[0].Channel < d {
			gaps = gaps[1:]
		}
		switch {
		case len(gaps) > 0 && gaps[0].Channel == d:
		case values[d] != c.Value:
			if run.learn {
				c.learn(values[d])
			}
			if c.Stuck {
				run.changes = append(run.changes, change{cell, ChannelFreed})
			}
			c.Rows, c.Stuck = 0, false
			continue
		default:
			c.Rows = min(c.Rows+1, 1<<30)
			if !c.Stuck && c.Rows > c.patience() && c.atFamiliar() < 0 {
				// What rests before much is known of the channel is taken to be at home.
				if c.Stuck = run.judged(d); c.Stuck {
					run.changes = append(run.changes, change{cell, ChannelStuck})
				} else {
					c.remember()
				}
			}
			if c.Stuck {
				run.added = append(run.added, cell)
			}
		}
		followed = append(followed, d)
	}
	r.Followed = followed
}

// change is a sensor sticking or coming free.
type change struct {
	block.Cell
	kind Kind
}

func hasChannel(cells []block.Cell, channel int32) bool {
	_, found := slices.BinarySearchFunc(cells, channel, func(c block.Cell, d int32) int { return int(c.Channel - d) })
	return found
}

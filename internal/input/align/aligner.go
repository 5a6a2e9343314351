// Package align turns readings, each with a time of its own, into rows at a fixed step.
package align

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/buffet-io/buffet/internal/table"
)

// Channel says how a channel's readings become rows.
type Channel struct {
	Name, Unit string
	// Hold is how long its last reading stands in for rows that have none.
	Hold time.Duration
	// Counter is set if its readings only count up, and their rate is wanted.
	Counter bool
}

// Reading is one value of one channel.
type Reading struct {
	Time    int64
	Value   float64
	Channel int
}

// Last is a channel's latest reading, if it has had one.
type Last struct {
	Time  int64
	Value float64
	Seen  bool
}

// Rate takes a counter's next reading and returns its rise per second, or per reading if there are
// no times. The rate is NaN for the first reading, if the time has not moved on, and at a reset.
func (l *Last) Rate(t int64, value float64) (rate float64, reset bool) {
	before := *l
	*l = Last{t, value, true}
	switch {
	case !before.Seen || value < before.Value:
		return math.NaN(), before.Seen
	case t == table.NoTime && before.Time == table.NoTime:
		return value - before.Value, false
	case t <= before.Time || before.Time == table.NoTime:
		return math.NaN(), false
	}
	return (value - before.Value) / (float64(t-before.Time) / 1e9), false
}

// Aligner gathers readings into rows. A row takes the mean of each channel's readings, or a
// counter's rate up to its last. A step with no reading and nothing held makes no row. The rows
// depend only on the order of the calls to Add and Close, never on when Rows is called.
type Aligner struct {
	state state
	index map[string]int
	// recent says where each channel's last reading went, so that the next can join it.
	recent []place
	sums   []cell
	spare  [][]cell
	batch  table.Batch
}

const stateVersion = 1

type state struct {
	Version  int
	Grid     Grid
	Channels []Channel
	Last     []Last
	// Shown is how many of the channels the rows have so far.
	Shown int
	// Open holds the rows that have readings and are not yet handed out, in order.
	Open []row
	// Slots before Closed take no more readings, and those before Next have been handed out.
	Closed, Next int64
	// HeldUntil is the last time at which any channel still holds a value.
	HeldUntil     int64
	Taken, Resets int64
}

type row struct {
	Slot  int64
	Cells []cell
}

type cell struct {
	_              struct{} `cbor:",toarray"`
	Channel, Count int
	Sum, Last      float64
	Time           int64
}

type place struct {
	slot int64
	cell int // from 1
}

// New returns an aligner with no channels.
func New(grid Grid) *Aligner {
	return &Aligner{state: state{Version: stateVersion, Grid: grid, Closed: math.MinInt64, Next: math.MinInt64, HeldUntil: math.MinInt64}, index: map[string]int{}}
}

// Grid returns the aligner's grid.
func (a *Aligner) Grid() Grid { return a.state.Grid }

// Channels returns the channels, which a Reading refers to by index.
func (a *Aligner) Channels() []Channel { return a.state.Channels }

// Channel returns the index of the channel with this name, adding it if it is new. It joins the
// rows with its first reading.
func (a *Aligner) Channel(channel Channel) int {
	c, known := a.index[channel.Name]
	if !known {
		c = len(a.state.Channels)
		a.index[channel.Name] = c
		a.state.Channels, a.state.Last, a.recent = append(a.state.Channels, channel), append(a.state.Last, Last{}), append(a.recent, place{})
	}
	return c
}

// ShowAll puts the channels known so far in every row from now on.
func (a *Aligner) ShowAll() { a.state.Shown = len(a.state.Channels) }

// Last returns a channel's latest reading in the rows handed out. Setting it before the first row
// carries a counter or a held value over from earlier input.
func (a *Aligner) Last(channel int) *Last { return &a.state.Last[channel] }

// Add takes a finite reading. It reports false if the reading is late, as its row is closed.
func (a *Aligner) Add(r Reading) bool {
	s := &a.state
	slot := s.Grid.slot(r.Time)
	if slot < s.Closed {
		return false
	}
	i, found := len(s.Open)-1, true
	if i < 0 || s.Open[i].Slot != slot {
		i, found = slices.BinarySearchFunc(s.Open, slot, func(r row, slot int64) int { return cmp.Compare(r.Slot, slot) })
	}
	if !found {
		fresh := row{Slot: slot}
		if n := len(a.spare); n > 0 {
			fresh.Cells, a.spare = a.spare[n-1], a.spare[:n-1]
		}
		s.Open = slices.Insert(s.Open, i, fresh)
	}
	open, one := &s.Open[i], cell{Channel: r.Channel, Count: 1, Sum: r.Value, Last: r.Value, Time: r.Time}
	if recent := a.recent[r.Channel]; recent.cell > 0 && recent.slot == slot {
		open.Cells[recent.cell-1].add(one)
	} else {
		open.Cells = append(open.Cells, one)
		a.recent[r.Channel] = place{slot, len(open.Cells)}
	}
	return true
}

func (c *cell) add(other cell) {
	if c.Count == 0 || other.Time >= c.Time {
		c.Last, c.Time = other.Last, other.Time
	}
	c.Count, c.Sum = c.Count+other.Count, c.Sum+other.Sum
}

// Close closes the rows before the one that would take a reading at time t.
func (a *Aligner) Close(t int64) { a.state.Closed = max(a.state.Closed, a.state.Grid.slot(t)) }

// CloseAll closes every row up to the last that has a reading.
func (a *Aligner) CloseAll() {
	if n := len(a.state.Open); n > 0 {
		a.state.Closed = max(a.state.Closed, a.state.Open[n-1].Slot+1)
	}
}

// Waiting returns the number of rows that have readings and are not yet handed out.
func (a *Aligner) Waiting() int { return len(a.state.Open) }

// Taken returns the number of readings in the rows handed out.
func (a *Aligner) Taken() int64 { return a.state.Taken }

// Resets returns how often a counter has fallen.
func (a *Aligner) Resets() int64 { return a.state.Resets }

// Rows hands out closed rows of up to maxCells cells in all, or one row, with times up to and
// including until. The batch is empty if there are none, and is lent until the next call.
func (a *Aligner) Rows(maxCells int, until int64) table.Batch {
	s := &a.state
	a.batch.Times = a.batch.Times[:0]
	for c := range a.batch.Columns {
		a.batch.Columns[c] = a.batch.Columns[c][:0]
	}
	for n := 0; n == 0 || (n+1)*s.Shown <= maxCells; n++ {
		next := row{Slot: s.Next}
		if held := s.Next != math.MinInt64 && s.Grid.time(s.Next) <= s.HeldUntil; len(s.Open) > 0 && (!held || s.Open[0].Slot == s.Next) {
			next = s.Open[0]
		} else if !held {
			break
		}
		shown := s.Shown
		for _, c := range next.Cells {
			shown = max(shown, c.Channel+1)
		}
		if next.Slot >= s.Closed || s.Grid.time(next.Slot) > until || shown > s.Shown && n > 0 {
			break
		}
		s.Shown = shown
		a.emit(next)
		if s.Next = next.Slot + 1; next.Cells != nil {
			s.Open, a.spare = s.Open[1:], append(a.spare, next.Cells[:0])
		}
	}
	return a.batch
}

func (a *Aligner) emit(r row) {
	s := &a.state
	for _, channel := range s.Channels[len(a.sums):s.Shown] {
		a.sums, a.batch.Columns = append(a.sums, cell{}), append(a.batch.Columns, nil)
		a.batch.Channels, a.batch.Units = append(a.batch.Channels, channel.Name), append(a.batch.Units, channel.Unit)
	}
	for _, c := range r.Cells {
		a.sums[c.Channel].add(c)
		s.Taken += int64(c.Count)
	}
	t := s.Grid.time(r.Slot)
	a.batch.Times = append(a.batch.Times, t)
	for c := range a.sums {
		sum, channel, last, value := &a.sums[c], &s.Channels[c], &s.Last[c], math.NaN()
		switch {
		case sum.Count > 0 && channel.Counter:
			var reset bool
			if value, reset = last.Rate(sum.Time, sum.Last); reset {
				s.Resets++
			}
		case sum.Count > 0:
			value, *last = sum.Sum/float64(sum.Count), Last{sum.Time, sum.Last, true}
		case last.Seen && !channel.Counter && t >= last.Time && t-last.Time <= int64(channel.Hold):
			value = last.Value
		}
		if channel.Hold > 0 && !channel.Counter && !math.IsNaN(value) {
			s.HeldUntil = max(s.HeldUntil, last.Time+int64(channel.Hold))
		}
		a.batch.Columns[c], sum.Count, sum.Sum = append(a.batch.Columns[c], value), 0, 0
	}
}

// MarshalBinary saves the aligner with its open rows, in a versioned form.
func (a *Aligner) MarshalBinary() ([]byte, error) {
	return cbor.Marshal(saved{a.state, recentPlaces(a.recent)})
}

// saved holds recent as well, as the order in which readings are summed shows in the last bit.
type saved struct {
	State  state
	Recent [][2]int64
}

func recentPlaces(places []place) [][2]int64 {
	pairs := make([][2]int64, len(places))
	for c, p := range places {
		pairs[c] = [2]int64{p.slot, int64(p.cell)}
	}
	return pairs
}

// UnmarshalBinary restores a saved aligner, also into a zero Aligner.
func (a *Aligner) UnmarshalBinary(data []byte) error {
	decoder, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode()
	if err != nil {
		return err
	}
	var in saved
	if err := decoder.Unmarshal(data, &in); err != nil {
		return fmt.Errorf("saved aligner: %w", err)
	}
	if in.State.Version != stateVersion {
		return fmt.Errorf("the saved aligner has version %d, and this Buffet reads version %d", in.State.Version, stateVersion)
	}
	*a = Aligner{state: in.State, index: map[string]int{}}
	for c, pair := range in.Recent {
		a.index[in.State.Channels[c].Name], a.recent = c, append(a.recent, place{pair[0], int(pair[1])})
	}
	return nil
}

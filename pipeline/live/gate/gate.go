// Package gate decides when a live feed's readings become rows, and which never do. It has no
// clock and does no input or output, so its caller says what time it is.
//
// A feed starts undecided, and its first readings show what it is. If each record holds all that
// the feed has at that time, the records are its rows, as in a wide file. Otherwise readings are
// aligned to a step. A row closes once no channel is expected to add to it, or after a timeout.
package gate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/table"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// Options holds what the user has asked for. Zero takes the default.
type Options struct {
	// Step is the time between rows. By default it is the history's, or the feed's usual interval.
	Step time.Duration
	// Wait is how long a row waits for a missing reading: by default [DefaultWait] and one step.
	Wait time.Duration
	// Quiet is how long a channel may be silent. By default that follows its own pace.
	Quiet time.Duration
}

const (
	// DefaultWait is longer than the 10 seconds for which Telegraf gathers before it sends.
	DefaultWait = 15 * time.Second
	// firstWait lets the senders of a new feed all show themselves before any row closes.
	firstWait = 2 * time.Second
	// finestStamp is the least step that is taken from times of receipt, which bunch up in a backlog.
	finestStamp = 10 * time.Millisecond
	// doubtedReadings is how many of each channel must show a step of a year, which a few wrong times would also give.
	doubtedReadings = 16
	// maxPending bounds the readings that wait. Beyond it the oldest rows close early.
	maxPending = 1 << 21
)

// Now is the caller's time.
type Now struct {
	// Wall is a time, in Unix nanoseconds, before which every reading received has been added.
	Wall int64
	// Listened is a clock that stands still while readings cannot get through. Timeouts run on it.
	Listened time.Duration
	// CutOff is the last time, on that clock, that a broker was out of reach. It may hold the rest of a row, which waits afresh.
	CutOff time.Duration
	// Pressed says that the raw stream takes no more. Timeouts cannot free it then, so the gate must let go of it.
	Pressed bool
}

// History is what another input has already put in the feed's log.
type History struct {
	Rows       int64
	LatestTime int64
	Step       time.Duration
}

// Reason says why a reading is in no row.
type Reason string

// The reasons.
const (
	Late            Reason = "late"
	Future          Reason = "future"
	TooManyChannels Reason = "too_many_channels"
)

// Refused is a reading that is in no row.
type Refused struct {
	Reason  Reason
	Channel string
	Time    int64
	Value   float64
}

type reading struct {
	_       struct{} `cbor:",toarray"`
	Time    int64
	Value   float64
	Channel int32
	Stamped bool
	// sequence is its message's in the raw stream, or 0 if that would not give it again.
	sequence uint64
	arrived  time.Duration
}

// Gate holds one feed's open rows. It is not safe for concurrent use.
type Gate struct {
	state
	options Options
	index   map[string]int32
	aligner *align.Aligner // nil unless the shape is aligned
	survey  align.Survey   // while the shape is undecided

	// pending holds the readings of open rows. The first sorted of them are in time order.
	pending []reading
	sorted  int
	// ahead holds the readings that leap past the feed's time, in order of arrival.
	ahead []reading
	// advancedAt is when Front last moved, if it has since the gate was made.
	advancedAt time.Duration
	advanced   bool
	// records and rowsSplit number what a channel was last seen in.
	records, rowsSplit uint64
	// unsavedSince is when the gate last began to hold what a saved one does not.
	unsavedSince time.Duration

	// ready is how many of pending are closed but not yet handed out.
	ready   int
	refused []Refused
	notices []online.Event
	heard   time.Duration
}

type shape uint8

const (
	undecided shape = iota
	whole
	aligned
)

// New returns the gate of a feed that has had no live readings.
func New(options Options, history History, now Now) *Gate {
	g := &Gate{options: options, index: map[string]int32{}, heard: now.Listened, advancedAt: now.Listened}
	g.state = state{Version: version, From: 1, Closed: math.MinInt64, Front: table.NoTime}
	g.follow(history)
	return g
}

// follow moves the gate past the rows that another input has added.
func (g *Gate) follow(history History) {
	if history.Rows == g.Rows {
		return
	}
	g.Rows, g.HistoryStep = history.Rows, history.Step
	if history.LatestTime != table.NoTime {
		g.Front, g.Closed = max(g.Front, history.LatestTime), max(g.Closed, g.rowEnd(history.LatestTime))
	}
}

// rowStart returns the earliest time in the row that takes a reading at t, and rowEnd that of the next row.
func (g *Gate) rowStart(t int64) int64 {
	if g.Shape != aligned {
		return t
	}
	return g.Grid.RowTime(t) - int64(g.Grid.Lead)
}

func (g *Gate) rowEnd(t int64) int64 {
	if g.Shape != aligned {
		return t + 1
	}
	return g.rowStart(t) + int64(g.Grid.Step)
}

func (g *Gate) wait() time.Duration { return cmp.Or(g.options.Wait, DefaultWait+g.Grid.Step) }

// Add takes a part of the raw message with that sequence. Give each message's parts together,
// in the stream's order, and from [Gate.From] on after [Restore].
func (g *Gate) Add(part *schema.Readings, sequence uint64, now Now) {
	if sequence < g.From {
		return
	}
	again := sequence <= g.restoredThrough
	if g.Through < g.From {
		g.unsavedSince = now.Listened
	}
	g.Through, g.restoring = max(g.Through, sequence), sequence < g.restoredThrough
	channels := make([]int32, len(part.Channels))
	for i, spec := range part.Channels {
		channels[i] = g.channel(spec, now)
	}
	at := 0
	for r, record := range part.Records {
		start := len(g.pending)
		for i := at; i < at+record.Count; i++ {
			c := channels[part.Channel[i]]
			if reason := impossible(c, record.Time); reason == "" {
				g.pending = append(g.pending, reading{Time: record.Time, Value: part.Values[i], Channel: c, Stamped: record.Stamped, sequence: sequence, arrived: now.Listened})
			} else if !again {
				g.refused = append(g.refused, Refused{reason, part.Channels[part.Channel[i]].Name, record.Time, part.Values[i]})
			}
		}
		if at += record.Count; start < len(g.pending) {
			g.take(start, again, r == 0, now)
		}
	}
	if !again {
		g.hear(channels, now)
	}
}

// farthest bounds times, to the years 1824 to 2116, so that no sum or difference of them overflows.
const farthest = 1<<62 - 1

// impossible returns why a reading can be in no row, whatever the feed has seen, or "".
func impossible(channel int32, t int64) Reason {
	switch {
	case channel < 0:
		return TooManyChannels
	case t > farthest:
		return Future
	case t < -farthest:
		return Late
	}
	return ""
}

// take judges the record that ends pending and starts at an index. A record that comes again after
// a restart was counted the first time.
func (g *Gate) take(start int, again, first bool, now Now) {
	record := g.pending[start:]
	if !again {
		g.noteShape(record)
	}
	if g.Shape == undecided {
		if first || !record[0].Stamped { // a message's records are stamped nanoseconds apart
			g.surveyRecord(record)
		}
		return
	}
	if g.Shape == whole && g.Mixed {
		g.alignTo(g.Grid)
	}
	if t := record[0].Time; again && (g.late(t) || record[0].Stamped && t < g.Closed) {
		g.pending = g.pending[:start]
		return
	}
	g.admit(start, now)
}

func (g *Gate) surveyRecord(record []reading) {
	for _, r := range record {
		g.survey.Add(align.Reading{Time: r.Time, Channel: int(r.Channel)})
	}
}

// noteShape finds out that records are not rows: one shares no channel with the one before, or a channel needs the aligner.
func (g *Gate) noteShape(record []reading) {
	if g.Mixed {
		return
	}
	shares := g.records == 0
	for _, r := range record {
		c := &g.Channels[r.Channel]
		shares, g.Mixed = shares || c.record == g.records, g.Mixed || c.Spec.Hold > 0 || c.Spec.Counter
		c.record = g.records + 1
	}
	g.records++
	g.Mixed = g.Mixed || !shares
}

// decide settles the shape once the first readings show it, and then judges them.
func (g *Gate) decide(now Now, hurry bool) {
	if len(g.pending) == 0 {
		return
	}
	waited, step := now.Listened-g.pending[0].arrived, cmp.Or(g.options.Step, g.HistoryStep)
	hurry = hurry || now.Pressed || len(g.pending) > maxPending
	if !hurry && waited < min(firstWait, g.wait()) || !g.survey.Ready() && (step == 0 || !hurry && waited < g.wait()) && len(g.pending) <= maxPending {
		return
	}
	usual := g.survey.Grid(0).Step
	if step == 0 && usual >= longestGap && len(g.pending) < min(doubtedReadings*len(g.Channels), maxPending) {
		return
	}
	if g.pending[0].Stamped {
		usual = max(usual, finestStamp)
	}
	g.Shape, g.Grid = whole, g.survey.Grid(cmp.Or(step, usual))
	if g.Mixed || g.options.Step != 0 || step != 0 && (!g.survey.Ready() || 2*max(usual, step) > 3*min(usual, step)) {
		g.alignTo(g.Grid)
	}
	g.sort()
	first := g.pending
	g.pending, g.sorted, g.survey = nil, 0, align.Survey{}
	g.readmit(first, now)
}

// alignTo starts aligning, after the row that holds the last closed time.
func (g *Gate) alignTo(grid align.Grid) {
	g.Shape, g.Grid, g.aligner, g.Recent = aligned, grid, align.New(grid), nil
	if g.Closed != math.MinInt64 {
		g.Closed = g.rowEnd(g.Closed - 1)
	}
}

func byTime(a, b reading) int { return cmp.Compare(a.Time, b.Time) }

// sort orders pending, at a cost that grows only with what the new readings overlap.
func (g *Gate) sort() {
	if g.sorted == len(g.pending) {
		return
	}
	earliest := slices.MinFunc(g.pending[g.sorted:], byTime).Time
	if tail := g.pending[firstAt(g.pending[:g.sorted], earliest+1):]; !slices.IsSortedFunc(tail, byTime) {
		sortByTime(tail)
	}
	g.sorted = len(g.pending)
}

// sortByTime is stable. It sorts keys, as moving whole readings in place takes several times as long.
func sortByTime(readings []reading) {
	type key struct {
		time  int64
		index int
	}
	keys, unsorted := make([]key, len(readings)), slices.Clone(readings)
	for i := range keys {
		keys[i] = key{readings[i].Time, i}
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Or(cmp.Compare(a.time, b.time), a.index-b.index) })
	for i, k := range keys {
		readings[i] = unsorted[k.index]
	}
}

// firstAt returns the index of the first of some sorted readings at or after t.
func firstAt(readings []reading, t int64) int {
	i, _ := slices.BinarySearchFunc(readings, t, func(r reading, t int64) int { return cmp.Compare(r.Time, t) })
	return i
}

// Refused hands over the readings that have been refused since the last call.
func (g *Gate) Refused() []Refused {
	refused := g.refused
	g.refused = nil
	return refused
}

// Notices hands over the events of silence since the last call.
func (g *Gate) Notices() []online.Event {
	notices := g.notices
	g.notices = nil
	return notices
}

// Open returns the number of readings that wait for their rows.
func (g *Gate) Open() int { return len(g.pending) + len(g.ahead) }

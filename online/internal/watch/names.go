package watch

import (
	"cmp"
	"errors"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

const (
	traceRows  = 32  // how much of an alarm's start makes up its look
	lookMarks  = 8   // the most channels in a look
	pastAlarms = 256 // how many alarms are remembered for naming
	mostSigned = 32  // how many of those keep a signature
	mostNames  = 256
	alike      = 0.8 // the cosine at which two looks are the same alarm
)

// trace sums the standardised errors of an episode's first rows.
type trace struct {
	Rows         int
	Sum, Squares []float32
	Values       []float32 // Σ of the readings
}

func (t *trace) grow(channels int) {
	added := make([]float32, channels-len(t.Sum))
	t.Sum, t.Squares = append(t.Sum, added...), append(t.Squares, added...)
	t.Values = append(t.Values, added...)
}

func (t *trace) reset() {
	t.Rows = 0
	clear(t.Sum)
	clear(t.Squares)
	clear(t.Values)
}

// mark is one channel's part in a look.
type mark struct {
	_       struct{} `cbor:",toarray"`
	Channel int32
	Size    float32 // how much more than usual its errors were
	Lean    float32 // from −1 if they were all low to 1 if all high
}

// look is what an alarm looked like: the channels that stood out, most first.
type look []mark

func (t *trace) look() look {
	var marks [lookMarks + 1]mark
	found, rows := 0, float32(t.Rows)
	// Healthy errors stay under these, in their mean square and their squared mean.
	usual, usualMean := 1+float32(4*kernel.Sqrt(2/rows)), 9/rows
	for d, squares := range t.Squares {
		square, mean := squares/rows, t.Sum[d]/rows
		excess := max(square-usual, float32(mean*mean)-usualMean)
		if excess <= 0 {
			continue
		}
		marks[found] = mark{Channel: int32(d), Size: kernel.Sqrt(excess), Lean: mean / kernel.Sqrt(square)}
		slices.SortStableFunc(marks[:found+1], func(a, b mark) int { return cmp.Compare(b.Size, a.Size) })
		found = min(found+1, lookMarks)
	}
	return slices.Clone(marks[:found])
}

// likeness is the cosine between two looks. A channel that leans opposite ways counts against.
func (l look) likeness(other look) float32 {
	var product, own, theirs float32
	for _, a := range l {
		own += float32(a.Size * a.Size)
		for _, b := range other {
			if a.Channel == b.Channel {
				product += float32(a.Size * b.Size * (1 + float32(2*min(a.Lean*b.Lean, 0))))
			}
		}
	}
	for _, b := range other {
		theirs += float32(b.Size * b.Size)
	}
	if product <= 0 {
		return 0
	}
	return product / kernel.Sqrt(own) / kernel.Sqrt(theirs)
}

type pastAlarm struct {
	_          struct{} `cbor:",toarray"`
	Start, End int64
	Peak       float32
	Look       look
	Signature  *signature // nil for a short or faint alarm
}

type namedAlarm struct {
	Alarm pastAlarm
	Name  string
	Fault bool
}

// archive remembers alarms so that they can be named, and the names.
type archive struct {
	Alarms []pastAlarm
	Names  []namedAlarm
}

// add remembers an alarm. To make room it forgets the slightest of the older half.
func (a *archive) add(alarm pastAlarm) {
	if len(a.Alarms) == pastAlarms {
		slightest := 0
		weight := func(p *pastAlarm) float32 { return (p.Peak - 1) * float32(p.End-p.Start) }
		for i := range pastAlarms / 2 {
			if weight(&a.Alarms[i]) < weight(&a.Alarms[slightest]) {
				slightest = i
			}
		}
		a.Alarms = slices.Delete(a.Alarms, slightest, slightest+1)
	}
	a.Alarms = append(a.Alarms, alarm)
	for i, signed := len(a.Alarms)-1, 0; i >= 0 && alarm.Signature != nil; i-- {
		if a.Alarms[i].Signature != nil {
			if signed++; signed > mostSigned {
				a.Alarms[i].Signature = nil
			}
		}
	}
}

// recognise adds a row to the episode's trace, and says whether the episode has just got a name.
func (m *Monitor) recognise(r *run, v *verdict) bool {
	e := &m.Episode
	tracing := e.Trace.Rows < traceRows
	if tracing {
		e.Trace.Rows++
		for d, err := range r.errors.Row(int(v.i)) {
			z := m.Scales.standardised(int32(d), err)
			e.Trace.Sum[d] += z
			e.Trace.Squares[d] += float32(z * z)
		}
		addScaled(e.Trace.Values, r.values.Row(int(v.i)), 1)
		if e.Trace.Rows == traceRows {
			e.Signature = m.sign(r)
		}
	}
	if v.fault != nil && e.Source == 0 {
		e.Name, e.Source, e.Fault = v.fault.Name, v.fault.Source, true
		return true
	}
	if known := r.knownAt(v.i); known != nil && !e.Fault {
		e.Name, e.Fault = known.Name, true
		return true
	}
	if !tracing || e.Name != "" || len(m.Past.Names) == 0 {
		return false
	}
	now, best := e.Trace.look(), float32(alike)
	for _, named := range m.Past.Names {
		// The end of the opposite fault looks the same, but leaves the readings healthy.
		if s := named.Alarm.Signature; s != nil && s.amount(r, v.i) < 0.25 {
			continue
		}
		if likeness := now.likeness(named.Alarm.Look); likeness >= best {
			best, e.Name, e.Fault = likeness, named.Name, named.Fault
		}
	}
	return e.Name != ""
}

// Errors from [Monitor.Name].
var (
	ErrNoAlarm      = errors.New("no remembered alarm covers that row")
	ErrTooManyNames = errors.New("too many alarms have names")
)

// Name names the alarm that covers a row, and returns its first row. Later alarms
// that look like it carry the name, and if it is a fault they are never learned as
// normal. An empty name removes one. After an error the monitor is as it was.
func (m *Monitor) Name(row int64, name string, fault bool) (start int64, err error) {
	a, e := &m.Past, &m.Episode
	covers := func(p pastAlarm) bool { return p.Start <= row && row < p.End }
	named := slices.IndexFunc(a.Names, func(n namedAlarm) bool { return covers(n.Alarm) })
	past, open := slices.IndexFunc(a.Alarms, covers), e.Open && e.Start <= row && row < m.Rows
	var alarm pastAlarm
	switch {
	case open:
		alarm = e.past(m.Rows)
	case past >= 0:
		alarm = a.Alarms[past]
	case named >= 0:
		alarm = a.Names[named].Alarm
	default:
		return 0, ErrNoAlarm
	}
	names := slices.DeleteFunc(slices.Clone(a.Names), func(n namedAlarm) bool { return n.Alarm.Start == alarm.Start })
	if len(names) >= mostNames {
		return 0, ErrTooManyNames
	}
	if alarm.Signature != nil { // it is about to gain a state of its own
		own := *alarm.Signature
		alarm.Signature = &own
	}
	if a.Names = names; name != "" {
		a.Names = append(a.Names, namedAlarm{alarm, name, fault})
	}
	if open {
		e.Name, e.Fault = name, fault
	}
	if fault && len(alarm.Look) > 0 {
		m.Scales.Channels[alarm.Look[0].Channel].Tail = 1
	}
	return alarm.Start, nil
}

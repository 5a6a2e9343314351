package gate

import (
	"math"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/table"
)

const (
	// clockSlack is how far a sender's clock may lag ours and still agree with it.
	clockSlack = int64(time.Minute)
	// leapWitnesses is how many different times show that a feed has leapt, rather than glitched.
	leapWitnesses = 3
)

// admit judges the record that ends pending: it stays, is refused as late, or waits in ahead.
func (g *Gate) admit(start int, now Now) {
	record := g.pending[start:]
	if g.late(record[0].Time) && g.clockWasPutRight(record[0].Time, now) {
		record = slices.Clone(record)
		g.rewind(start)
		start, g.pending = 0, append(g.pending, record...)
		record = g.pending
	}
	if record[0].Stamped && g.late(record[0].Time) { // by another process's clock, or on its way while the row closed
		for i := range record {
			record[i].Time, record[i].sequence = g.Closed, 0
		}
	}
	switch t := record[0].Time; {
	case g.late(t):
		g.refuse(Late, record)
		g.pending = g.pending[:start]
	case record[0].Stamped || g.plausible(t, now):
		g.accept(record, now)
	default:
		g.ahead, g.pending = append(g.ahead, record...), g.pending[:start]
		if t <= now.Wall && g.witnessed(g.ahead[max(len(g.ahead)-leapWitnesses*len(g.Channels), 0):], now.Wall) {
			g.leap(now.Wall, now)
		}
	}
}

// late reports whether a time's row is closed. Whole rows may share a time, as a coarse clock makes them.
func (g *Gate) late(t int64) bool {
	return t < g.Closed && (len(g.Recent) == 0 || t != g.Closed-1)
}

// plausible reports whether a time follows on from the feed's, or agrees with our clock.
func (g *Gate) plausible(t int64, now Now) bool {
	if g.Front == table.NoTime {
		return t <= now.Wall+clockSlack
	}
	reach := 5*g.Grid.Step/2 + now.Listened - g.advancedAt
	return t <= g.Front || uint64(t-g.Front) <= uint64(reach) || t > now.Wall-clockSlack && t <= now.Wall+int64(time.Second)
}

func (g *Gate) accept(record []reading, now Now) {
	t := record[0].Time
	if t > g.Front {
		g.Front, g.advancedAt, g.advanced = t, now.Listened, true
	}
	for _, r := range record {
		g.Channels[r.Channel].saw(t, r.Stamped)
	}
}

func (g *Gate) refuse(reason Reason, readings []reading) {
	for _, r := range readings {
		g.refused = append(g.refused, Refused{reason, g.Channels[r.Channel].Spec.Name, r.Time, r.Value})
	}
}

// witnessed reports whether enough different times up to a limit are among the readings that have come since the feed last moved.
func (g *Gate) witnessed(readings []reading, limit int64) bool {
	var times []int64
	for _, r := range readings {
		if r.Time <= limit && r.arrived >= g.advancedAt && !slices.Contains(times, r.Time) {
			if times = append(times, r.Time); len(times) == leapWitnesses {
				return true
			}
		}
	}
	return false
}

// leap moves the feed's time to the earliest reading that is ahead, if that is within a limit.
func (g *Gate) leap(limit int64, now Now) {
	ahead := g.ahead
	if sortByTime(ahead); ahead[0].Time > limit {
		return
	}
	g.Front, g.advancedAt, g.ahead = max(g.Front, ahead[0].Time), now.Listened, nil
	g.readmit(ahead, now)
}

// readmit judges readings that are in time order.
func (g *Gate) readmit(readings []reading, now Now) {
	for len(readings) > 0 {
		n, start := firstAt(readings, readings[0].Time+1), len(g.pending)
		g.pending, readings = append(g.pending, readings[:n]...), readings[n:]
		g.admit(start, now)
	}
}

// reviewAhead settles the readings that have been ahead for a whole wait. If the feed has gone on
// without them they were wrong. If it has not, it has leapt, though into our future only with witnesses.
func (g *Gate) reviewAhead(now Now, hurry bool) {
	if len(g.ahead) == 0 {
		return
	}
	var waiting, reached []reading
	for i, r := range g.ahead {
		switch overdue := now.Listened-r.arrived >= g.wait() || len(g.ahead)-i > maxPending; {
		case r.Time <= g.Front:
			reached = append(reached, r)
		case overdue && (g.advancedAt > r.arrived || len(g.ahead)-i > maxPending):
			g.refuse(Future, g.ahead[i:i+1])
		default:
			waiting = append(waiting, r)
		}
	}
	g.ahead = waiting
	sortByTime(reached)
	g.readmit(reached, now)
	if len(g.ahead) > 0 && g.advancedAt <= g.ahead[0].arrived && (hurry || now.Listened-g.ahead[0].arrived >= g.wait()) {
		if g.witnessed(g.ahead, math.MaxInt64) {
			g.leap(math.MaxInt64, now)
		} else if !hurry {
			g.leap(now.Wall, now)
		}
	}
}

// clockWasPutRight reports whether the feed stands still in our future, while a late time agrees with our clock.
func (g *Gate) clockWasPutRight(t int64, now Now) bool {
	return g.Closed > now.Wall+clockSlack && t > now.Wall-clockSlack && t < now.Wall+clockSlack &&
		(!g.advanced || now.Listened-g.advancedAt >= g.wait())
}

// rewind forgets the feed's time, and refuses the first n pending readings, which still had it.
func (g *Gate) rewind(n int) {
	g.refuse(Future, g.pending[:n])
	g.pending, g.sorted, g.Closed, g.Front, g.Recent = nil, 0, math.MinInt64, table.NoTime, nil
	for c := range g.Channels {
		g.Channels[c].Last = table.NoTime
	}
	if g.Shape == aligned {
		g.alignTo(g.Grid)
	}
}

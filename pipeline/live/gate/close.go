package gate

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/table"
)

// never is later than any timeout, with room to add to.
const never = time.Duration(math.MaxInt64 / 2)

// Close closes the rows that are complete or have waited long enough, and raises the events of
// silence. Take all of [Gate.NextRows] before anything else is added. It returns how long it is until it
// may have more to do without new readings. With hurry, as at a shutdown, a new feed waits for no more senders.
func (g *Gate) Close(now Now, hurry bool) time.Duration {
	if g.restoring {
		return never
	}
	if g.Shape == undecided {
		g.decide(now, hurry)
	}
	if g.Shape == undecided {
		if len(g.pending) == 0 {
			return never
		}
		return min(max(now.Listened-g.pending[0].arrived, firstWait/4)/4, firstWait)
	}
	g.reviewAhead(now, hurry)
	g.sort()
	next := g.noticeSilence(now) - now.Listened
	if len(g.ahead) > 0 {
		next = min(next, max(g.ahead[0].arrived+g.wait()-now.Listened, time.Second))
	}
	if len(g.pending) == 0 {
		return next
	}
	horizon := min(g.complete(now), g.rowEnd(g.Front))
	if over := len(g.pending) - maxPending; over > 0 {
		horizon = max(horizon, g.rowEnd(g.pending[over].Time))
	}
	g.ready = firstAt(g.pending, horizon)
	for g.ready < len(g.pending) {
		horizon := g.rowEnd(g.pending[g.ready].Time)
		row := g.pending[g.ready:firstAt(g.pending, horizon)]
		opened := slices.MinFunc(row, func(a, b reading) int { return int(a.arrived - b.arrived) }).arrived
		if left := max(opened, now.CutOff) + g.wait() - now.Listened; left > 0 {
			if next = min(next, left); row[0].Stamped && horizon > now.Wall {
				next = min(next, time.Duration(horizon-now.Wall))
			}
			break
		}
		g.ready += len(row)
	}
	return next
}

// complete returns the start of the first row that some channel may still add to.
func (g *Gate) complete(now Now) int64 {
	if g.Shape == whole {
		if slices.ContainsFunc(g.Channels, func(c channel) bool { return !c.Quiet && c.Last < g.Front }) {
			return g.Front // the rest of the last record may be in the next message
		}
		return g.Front + 1
	}
	until := g.rowEnd(g.Front)
	for c := range g.Channels {
		until = min(until, g.Channels[c].doneUntil(now))
	}
	return g.rowStart(until)
}

// NextRows hands out closed rows of about maxCells cells, and lends them until the next call. It
// returns no rows once there are none left. The gate can be saved after each call.
func (g *Gate) NextRows(maxCells int) table.Batch {
	var batch table.Batch
	switch {
	case g.restoring:
	case g.Shape == whole:
		batch = g.wholeRows(maxCells)
	case g.Shape == aligned:
		batch = g.alignedRows(maxCells)
	}
	if batch.Rows() == 0 {
		return table.Batch{}
	}
	g.Rows += int64(batch.Rows())
	return batch
}

// pop takes the first n pending readings, and closes their rows.
func (g *Gate) pop(n int) []reading {
	taken := g.pending[:n]
	g.pending, g.ready, g.sorted = g.pending[n:], g.ready-n, g.sorted-n
	if len(g.pending) == 0 {
		g.pending = nil // so that a quiet feed does not keep a burst's memory
	}
	g.Closed = max(g.Closed, g.rowEnd(taken[n-1].Time))
	return taken
}

func (g *Gate) alignedRows(maxCells int) table.Batch {
	batch := g.aligner.Rows(maxCells, math.MaxInt64)
	for batch.Rows() == 0 && g.ready > 0 {
		last := g.pending[min(g.ready, maxCells/2)-1].Time
		for _, r := range g.pop(firstAt(g.pending[:g.ready], g.rowEnd(last))) {
			c := &g.Channels[r.Channel]
			if c.closed.Time == r.Time && c.closed.Value == r.Value && !r.Stamped && r.Time != 0 {
				continue // delivered twice
			}
			c.closed = r
			g.aligner.Add(align.Reading{Time: r.Time, Value: r.Value, Channel: g.alignerChannel(r.Channel)})
		}
		g.aligner.Close(g.Closed)
		batch = g.aligner.Rows(maxCells, math.MaxInt64)
	}
	return batch
}

// alignerChannel gives the aligner the gate's channels up to c, under the same indices.
func (g *Gate) alignerChannel(c int32) int {
	for known := len(g.aligner.Channels()); known <= int(c); known++ {
		g.aligner.Channel(align.Channel{Name: g.Channels[known].Spec.Name})
	}
	spec := &g.Channels[c].Spec
	g.aligner.Channels()[c] = align.Channel{Name: spec.Name, Unit: spec.Unit, Hold: spec.Hold, Counter: spec.Counter}
	return int(c)
}

// recentRows bounds the rows of one time that are remembered.
const recentRows = 1000

func (g *Gate) wholeRows(maxCells int) table.Batch {
	if g.ready == 0 {
		return table.Batch{}
	}
	b := table.Batch{Columns: make([][]float64, len(g.Channels))}
	for _, c := range g.Channels {
		b.Channels, b.Units = append(b.Channels, c.Spec.Name), append(b.Units, c.Spec.Unit)
	}
	for g.ready > 0 && (len(b.Times) == 0 || len(b.Times)*(len(g.Channels)+1) < maxCells) {
		t := g.pending[0].Time
		if t >= g.Closed {
			g.Recent = g.Recent[:0]
		}
		for rest := g.pop(firstAt(g.pending[:g.ready], t+1)); len(rest) > 0; {
			row := rest[:g.rowLength(rest)]
			rest = rest[len(row):]
			sum := checksum(row)
			if slices.Contains(g.Recent, sum) && !row[0].Stamped {
				continue // delivered twice
			}
			if len(g.Recent) < recentRows {
				g.Recent = append(g.Recent, sum)
			}
			for _, r := range row {
				b.Columns[r.Channel] = append(table.Pad(b.Columns[r.Channel], len(b.Times), math.NaN()), r.Value)
			}
			b.Times = append(b.Times, t)
		}
	}
	for c, column := range b.Columns {
		b.Columns[c] = table.Pad(column, len(b.Times), math.NaN())
	}
	return b
}

// rowLength returns how many readings of one time come before a channel repeats.
func (g *Gate) rowLength(readings []reading) int {
	g.rowsSplit++
	for i, r := range readings {
		c := &g.Channels[r.Channel]
		if c.row == g.rowsSplit {
			return i
		}
		c.row = g.rowsSplit
	}
	return len(readings)
}

func checksum(row []reading) uint64 {
	var sum uint64
	for _, r := range row {
		var cell [12]byte
		binary.LittleEndian.PutUint64(cell[:], math.Float64bits(r.Value))
		binary.LittleEndian.PutUint32(cell[8:], uint32(r.Channel))
		sum += xxhash.Sum64(cell[:])
	}
	return sum
}

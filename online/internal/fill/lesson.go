package fill

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// lesson is a group's view of a full window. Its matrices have a row for each of the window's.
type lesson struct {
	window *window
	desk   *desk
	least  float32 // the least weight that forgetting gives it

	seen       kernel.Matrix
	own, peer  [kernel.TrailParts]kernel.Matrix // the trail of each channel, and of its peers' prediction
	explained  kernel.Matrix                    // the sources' prediction, if the feed is wide
	transposed kernel.Matrix                    // the peers' weights

	// By channel. The means are from before the lesson, so that no term gives its target away.
	mean, peersMean, unrest []float32
	// By channel, the lesson's weight in the moments, one less that, and its weight in the mean error.
	share, keep, errorShare []float32
	// lastingShare is errorShare for an endless gap, whose interval must hold long after the last lesson.
	lastingShare []float32
}

// now and before return the lesson's own rows of m, and those so many rows earlier.
func now(m kernel.Matrix) kernel.Matrix             { return before(m, 0) }
func before(m kernel.Matrix, age int) kernel.Matrix { return rowsOf(m, leadRows-age, lessonRows) }

// learn gives the group a lesson. It reports whether a channel had its first.
func (g *group) learn(w *window, s *survey, least float32, desk *desk) (newcomer bool) {
	desk.reset(len(g.Channels))
	l := lesson{window: w, desk: desk, least: least, seen: w.seen(g.Index, desk)}
	g.retrace(&l)
	if g.Wide {
		g.explain(&l, s)
	}
	newcomer = g.measureChannels(&l)
	g.rehearseGaps(&l)
	g.Peers.learn(g.departures(&l), g.Doubt, least, desk)
	clear(g.Doubt)
	if newcomer || g.Peers.Lessons < closeLessons || g.Peers.Lessons%4 == 0 {
		g.solve(s, least, desk)
	}
	if newcomer {
		// The covariance says that the new channel has no peers, so it must fade as quickly as at the start.
		g.Peers.Lessons = min(g.Peers.Lessons, 8)
	}
	return newcomer
}

// retrace works out the trails through the window, under the peers' weights as they were before it.
func (g *group) retrace(l *lesson) {
	width := len(g.Channels)
	trace := l.desk.sized(windowRows, len(g.Trail.Data))
	kernel.Follow(trace, g.WindowTrail.Data, columnsOf(l.window.Values, g.Index))
	copy(g.WindowTrail.Data, trace.Row(lessonRows-1)) // in case the next window overlaps this one
	l.transposed = l.desk.matrix(width)
	kernel.Transpose(l.transposed, g.Peers.Weights)
	for part := range l.own {
		l.own[part] = trace.Columns(part*g.Trail.Stride, part*g.Trail.Stride+width)
		if part != kernel.Unrest {
			l.peer[part] = l.desk.matrix(windowRows)
			kernel.Mul(l.peer[part], l.own[part], l.transposed)
		}
	}
}

// explain works out what the sources would have expected of each reading, had it been missing.
func (g *group) explain(l *lesson, s *survey) {
	heldOut := l.desk.vector()
	for d, c := range s.group(g.Index) {
		heldOut[d] = c.HeldOut
	}
	l.explained = l.desk.matrix(windowRows)
	kernel.Multiply(l.explained, columnsOf(l.window.Residuals, g.Index), kernel.Repeat(heldOut))
	kernel.Subtract(l.explained, l.own[kernel.Latest], l.explained)
}

// measureChannels updates Channels. It reports whether one had its first lesson.
func (g *group) measureChannels(l *lesson) (newcomer bool) {
	desk, seen, values := l.desk, now(l.seen), now(l.own[kernel.Latest])
	counts, totals, steps := desk.columnDots(seen, seen), desk.columnDots(seen, values), desk.columnDots(seen, now(l.own[kernel.Unrest]))
	l.mean, l.peersMean, l.unrest = desk.vector(), desk.vector(), desk.filled(1)
	l.share, l.keep, l.errorShare, l.lastingShare = desk.vector(), desk.filled(1), desk.vector(), desk.vector()
	floors := desk.vector() // negated
	for d := range g.Channels {
		c := &g.Channels[d]
		old := *c
		if counts[d] >= minReadings {
			c.Lessons++
			share := gain(c.Lessons, 2, l.least)
			c.Mean, c.Unrest = between(c.Mean, totals[d]/counts[d], share), between(c.Unrest, steps[d]/counts[d], share)
			if c.Lessons == 1 {
				newcomer, c.Low, c.High = true, c.Mean, c.Mean
				old = *c
			}
			c.extend(values, seen, d)
			g.Absurd.Data[d] = max(-c.Low, c.High) + float32(12*max(c.High-c.Low, 1))
			l.share[d] = gain(c.Lessons, 2.5, l.least)
			l.keep[d], l.errorShare[d] = 1-l.share[d], gain(c.Lessons, 8, 1.0/16)
			l.lastingShare[d] = gain(c.Lessons, 5, 1.0/128)
		}
		l.mean[d], l.peersMean[d], l.unrest[d], floors[d] = old.Mean, old.PeersMean, c.Unrest+tiny, -old.unrestFloor()
	}
	kernel.Subtract(l.own[kernel.Unrest], l.own[kernel.Unrest], kernel.Repeat(floors))
	return newcomer
}

// departures returns the lesson's rows less a blend of their slow average and their mean.
// Channels that merely drifted at the same time then do not pass for peers.
func (g *group) departures(l *lesson) kernel.Matrix {
	departures, drift := l.desk.matrix(lessonRows), l.desk.matrix(lessonRows)
	slow := before(l.own[kernel.Slow], 1)
	kernel.Subtract(departures, now(l.own[kernel.Latest]), slow)
	kernel.Subtract(drift, slow, kernel.Repeat(l.mean))
	kernel.AddProducts(departures, drift, kernel.Repeat(l.desk.filled(0.1)))
	for row := range lessonRows {
		if !l.window.learns(leadRows + row) {
			clear(departures.Row(row))
		}
	}
	return departures
}

// absentRows is the age of gap at which a channel stops serving as a predictor.
const absentRows = 128

// solve refits the peers and the horizons.
func (g *group) solve(s *survey, least float32, desk *desk) {
	var predictors block.ChannelSet
	mean, scarcity := desk.vector(), desk.vector()
	for d, c := range g.Channels {
		if c.Lessons > 0 && !s.group(g.Index)[d].seldom(0) && (!g.Open.Has(d) || g.Gaps[d].Age < absentRows) {
			predictors |= 1 << d
		}
		mean[d], scarcity[d] = c.Mean, gain(max(c.Lessons, 1), 1, least)/lessonRows
	}
	// An open gap keeps the distance that its peers have moved, under the old weights.
	latest := g.Trail.Padded(kernel.Latest)
	for d := range g.Open.All {
		g.Gaps[d].Peers -= g.Peers.predict(d, latest)
	}
	g.Peers.solve(predictors, least, desk)
	for d := range g.Channels {
		g.Channels[d].PeersMean = g.Peers.predict(d, mean)
	}
	for i := range g.Horizons {
		// Gaps of one age overlap, so that only one example in that many is fresh evidence.
		used, ridge := desk.used, desk.filled(1e-5)
		overlap := desk.filled(float32(ages[min(i, forever-1)]) / 2)
		kernel.AddProducts(kernel.Repeat(ridge), kernel.Repeat(scarcity), kernel.Repeat(overlap))
		g.Horizons[i].solve(ridge, desk)
		desk.used = used
	}
	for d := range g.Open.All {
		g.Gaps[d].Peers += g.Peers.predict(d, latest)
		g.aim(d)
	}
}

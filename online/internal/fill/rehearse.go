package fill

import "github.com/buffet-io/buffet/internal/kernel"

// rehearseGaps teaches each horizon, on gaps of its age that end in each of the lesson's cells.
func (g *group) rehearseGaps(l *lesson) {
	_, terms := countTerms(g.Wide)
	stack, valid := l.desk.matrix((terms+1)*windowRows), l.desk.matrix(lessonRows)
	term := func(i int) kernel.Matrix { return rowsOf(stack, i*windowRows, windowRows) }
	zeros, mean := kernel.Repeat(l.desk.vector()), kernel.Repeat(l.mean)
	y, m := l.own[kernel.Latest], l.peer[kernel.Latest]
	kernel.Subtract(term(ownMean), mean, y)
	kernel.Subtract(term(ownSlope), l.own[kernel.Slope], zeros)
	kernel.Subtract(term(ownFast), l.own[kernel.Fast], y)
	kernel.Subtract(term(ownSlow), l.own[kernel.Slow], y)
	kernel.Subtract(term(peersOffset), m, y)
	kernel.Subtract(term(peersSlope), l.peer[kernel.Slope], zeros)
	kernel.Subtract(term(peersFast), l.peer[kernel.Fast], m)
	kernel.Subtract(term(peersSlow), l.peer[kernel.Slow], m)
	if g.Wide {
		kernel.Subtract(term(sourcesOffset), l.explained, y)
	}
	starts, ends := g.trust(l)
	teach := func(horizon int, e examples, ys, ms, es kernel.Matrix) {
		if g.Peers.Lessons > closeLessons && (g.Peers.Lessons+int64(horizon))%2 == 0 {
			return // they are the bulk of a lesson's cost, and by now change slowly
		}
		used := l.desk.used
		if g.Wide {
			kernel.Subtract(e.term(sourcesMove), now(l.explained), es)
		}
		kernel.Subtract(e.term(terms-1), now(m), ms)
		kernel.Subtract(e.term(terms), now(y), ys)
		g.Horizons[horizon].learn(&e, l)
		l.desk.used = used
	}
	for i, rows := range ages {
		// A horizon stands for the ages around its own, where a short cycle would be in another phase.
		youngest, oldest := int64(rows-rows/4), int64(min(rows+rows/4, leadRows))
		age := int(youngest + scatter(g.Peers.Lessons, oldest-youngest+1))
		kernel.Multiply(valid, ends, before(starts, age))
		e := examples{before(stack, age), before(l.own[kernel.Unrest], age), valid, l.errorShare}
		teach(i, e, before(y, age), before(m, age), before(l.explained, age))
	}
	// A gap without a start is one that started with everything at its mean.
	clear(stack.Data)
	teach(forever, examples{stack, kernel.Repeat(l.unrest), ends, l.lastingShare}, mean, kernel.Repeat(l.peersMean), mean)
}

// trust returns how much each cell of the window counts as the start of a gap, and each
// of the lesson's own as its end.
func (g *group) trust(l *lesson) (starts, ends kernel.Matrix) {
	// Peers that predict far outside the channel's range are extrapolating, and a few
	// such rows would discredit them for long after they have learned better.
	desk := l.desk
	middle, half := desk.vector(), desk.filled(1)
	for d, c := range g.Channels {
		middle[d], half[d] = between(c.Low, c.High, 0.5), float32((c.High-c.Low)/2)+tiny
	}
	starts = desk.matrix(windowRows)
	kernel.Subtract(starts, l.peer[kernel.Latest], kernel.Repeat(middle))
	within := desk.matrix(windowRows)
	copy(within.Data, starts.Data)
	kernel.Clip(within, kernel.Repeat(half))
	kernel.Subtract(starts, starts, within)
	kernel.Grade(starts, kernel.Repeat(half), l.seen, kernel.Repeat(desk.filled(0.4)), desk.matrix(3))

	// A close peer that was itself filled in only echoes the reading, and would make it look
	// easy to predict. The echo of d in j is about W_dj·W_jd.
	ones, unseen, echoes := kernel.Repeat(desk.filled(1)), desk.matrix(lessonRows), desk.matrix(len(g.Channels))
	ends = desk.matrix(lessonRows)
	kernel.Multiply(echoes, l.transposed, g.Peers.Weights)
	kernel.Subtract(unseen, ones, now(l.seen))
	kernel.Mul(ends, unseen, echoes)
	kernel.Grade(ends, ones, now(starts), kernel.Repeat(desk.filled(0.2)), desk.matrix(3))
	return starts, ends
}

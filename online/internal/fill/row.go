package fill

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// unknown is one value to be found in the current row.
type unknown struct {
	line
	channel int
	// The correction to Alone once all the row's unknowns agree, and the factor
	// by which their being unknown too raises its error variance.
	correction, inflation float32
}

// partRow is a group's part of one row.
type partRow struct {
	at       int       // its place in the run
	readings []float32 // padded; at a gap, what the sources expect
	filled   []float32 // the same, with a guess and then a fill at each unknown
	unseen   block.ChannelSet
	unknowns []unknown // in any order
	blind    bool      // too little was read for other channels to help
}

// fillRow fills the gaps in the group's part of a row, and writes their estimates.
func (g *group) fillRow(r *run, p *partRow, mark *mark, desk *desk) {
	row, readings, unseen := r.from+p.at, p.readings, mark.gaps
	inLesson := r.inWindow(row) >= leadRows && r.rows.Learn
	if inLesson || mark.wild|unseen&^g.Open != 0 {
		g.follow(r, p.at)
	}
	p.unseen, p.unknowns = 0, desk.unknowns[:0]
	for d := range mark.wild.All {
		if g.doubts(d, readings[d]) {
			unseen |= 1 << d
		}
	}
	if unseen == 0 {
		g.finishRow(r, row, p)
		return
	}
	for d := range unseen.All {
		g.guess(p, d)
	}
	p.blind = g.Wide && r.survey.hidden(r.marks.gapsIn(row)) > 0.25
	stretch := float32(1)
	if len(p.unknowns) > 1 {
		stretch = *g.stretch(p)
	}
	if inLesson && g.ready() {
		g.probe(*p, int((r.rows.First+int64(row))%int64(len(g.Channels))), desk)
	}
	g.reconcile(p, desk)

	estimates := r.estimates[mark.firstGap:]
	for i := range p.unknowns {
		d := p.unknowns[i].channel
		value, reach := g.settle(&p.unknowns[i], stretch)
		p.filled[d] = value
		if inLesson {
			g.Doubt[d] += float32(float32(reach*reach) * (1 / (normal95 * normal95)))
		}
		switch gap := &g.Gaps[d]; {
		case !mark.gaps.Has(d):
			if gap.Doubted++; gap.Doubted > 1 {
				gap.Offset = readings[d] - value
			}
		case g.ready():
			if gap.Doubted > 1 { // the longer a departure has lasted, the longer it is expected to
				gap.Offset = float32(gap.Offset * (1 - 1/float32(gap.Doubted*gap.Doubted)))
			}
			estimates[0], estimates = around(value+gap.Offset, reach), estimates[1:]
		}
	}
	g.finishRow(r, row, p)
}

func (g *group) finishRow(r *run, row int, p *partRow) {
	g.Open = p.unseen
	if at := r.inWindow(row); at >= 0 {
		copy(columnsOf(r.window.Values, g.Index).Row(at), p.filled)
		r.window.Unseen[g.Index][at] = p.unseen
	}
}

// guess makes a channel one of the row's unknowns, with a first guess from the past alone.
func (g *group) guess(p *partRow, d int) {
	if !g.Open.Has(d) {
		g.open(d)
	}
	p.unknowns = p.unknowns[:len(p.unknowns)+1]
	u := &p.unknowns[len(p.unknowns)-1]
	g.age(&u.line, d)
	u.channel, p.filled[d] = d, u.Alone
	p.unseen |= 1 << d
}

func (g *group) stretch(p *partRow) *float32 {
	return &g.Stretch[(len(p.unknowns)-1)*len(g.Stretch)/len(g.Channels)]
}

// probe hides one more reading, fills it, and adjusts Stretch by whether the interval held it.
// A lesson cannot see all that several gaps at once cost, since its rows were filled in
// with the very readings that it then pretends not to know. Stretch never narrows:
// it is shared, and a constant channel, which is never missed, would narrow the others.
func (g *group) probe(p partRow, d int, desk *desk) {
	if p.unseen.Has(d) || g.Wide || len(p.unknowns)+1 == len(g.Channels) {
		return
	}
	saved := g.Gaps[d]
	g.guess(&p, d)
	g.reconcile(&p, desk)
	stretch := g.stretch(&p)
	value, reach := g.settle(&p.unknowns[len(p.unknowns)-1], *stretch)
	step := float32(-missRate)
	if e := around(value, reach); p.readings[d] < e.Low || p.readings[d] > e.High {
		step++
	}
	*stretch = min(max(*stretch*(1+float32(0.03*step)), 1), 4)
	g.Gaps[d], p.filled[d] = saved, p.readings[d]
}

// reconcile solves for the unknowns together, since each is among the others' peers. With C
// their coefficients on their peers and W the peers' weights among them, the corrections
// solve (I − CW)δ = what each line gives for the first guesses, less its own guess.
func (g *group) reconcile(p *partRow, desk *desk) {
	unknowns, n := p.unknowns, len(p.unknowns)
	if p.blind || n == len(g.Channels) && !g.Wide {
		for i := range unknowns {
			unknowns[i].correction, unknowns[i].inflation = 0, 1/tiny
		}
		return
	}
	kernel.RowDots(desk.dots[:], &g.Peers.Weights, uint64(p.unseen), p.filled)
	coupled := 0
	for i := range unknowns {
		u := &unknowns[i]
		peers := desk.dots[(p.unseen & (1<<(u.channel&63) - 1)).Count()]
		u.correction, u.inflation = u.Base-u.Alone+float32(u.Peers*peers)+float32(u.Sources*p.readings[u.channel]), 1
		if g.Peers.Predictors.Has(u.channel) {
			desk.coupled[coupled], desk.channels[coupled] = uint8(i), uint8(u.channel)
			coupled++
		}
	}
	if coupled > 1 {
		g.solveCoupled(unknowns, coupled, desk)
	}
	if coupled == 0 || coupled == n {
		return
	}
	// The others are nobody's peers, so they only follow.
	for i := range unknowns {
		if u := &unknowns[i]; !g.Peers.Predictors.Has(u.channel) {
			weights, moved := g.Peers.Weights.Data[u.channel*g.Peers.Weights.Stride:], float32(0)
			for _, j := range desk.coupled[:coupled] {
				moved += float32(weights[unknowns[j].channel] * unknowns[j].correction)
			}
			u.correction += float32(u.Peers * moved)
		}
	}
}

// solveCoupled solves for the n unknowns that are listed on the desk.
func (g *group) solveCoupled(unknowns []unknown, n int, desk *desk) {
	desk.reset(0)
	stride, channels := kernel.Pad(n+1), desk.channels[:n]
	system := desk.borrow(n * stride)
	for i, at := range desk.coupled[:n] {
		u := &unknowns[at]
		weights, equation, coupling := g.Peers.Weights.Data[u.channel*g.Peers.Weights.Stride:], system[i*stride:][:stride], -u.Peers
		*(*[kernel.Lanes]float32)(equation[stride-kernel.Lanes:]) = [kernel.Lanes]float32{} // stale padding could be subnormal, and slow
		for j, d := range channels {
			equation[j] = coupling * weights[d]
		}
		equation[i], equation[n] = 1, u.correction
	}
	kernel.Invert(system, n, stride)
	for i, at := range desk.coupled[:n] {
		unknowns[at].correction, unknowns[at].inflation = system[i*stride+n], kernel.Max(system[i*stride+i], 1)
	}
}

// settle returns an unknown's fill and half the width of its interval. As other gaps take
// away what its peers could have told, both move towards those from the past alone.
func (g *group) settle(u *unknown, stretch float32) (value, reach float32) {
	helped, alone := float32(u.Reach*u.Reach), float32(u.AloneReach*u.AloneReach)
	worth := kernel.Max(alone-helped, 0)
	lost := kernel.Min(float32(kernel.Max(helped, 2*float32(worth*g.Peers.Unexplained[u.channel]))*(u.inflation-1)), worth)
	share := lost / (worth + tiny*tiny)
	value = g.Channels[u.channel].confine(u.Alone+float32((1-float32(share*share/2))*u.correction), g.Gaps[u.channel].Value)
	return value, kernel.Min(stretch*kernel.Sqrt(helped+lost), kernel.Max(u.Reach*stretch, u.AloneReach))
}

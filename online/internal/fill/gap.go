package fill

import "github.com/buffet-io/buffet/internal/kernel"

// gap is a run of rows in which one channel has had no reading to believe.
type gap struct {
	_ struct{} `cbor:",toarray"`

	Age int32 // rows so far
	// What was known in the row before it.
	Value, Peers, Sources, Unrest float32
	Past                          [sourcesMove]float32

	Horizon   int     // the first whose age is at least Age
	Near, Far line    // the predictions of the horizon before that, and of that one
	Memory    float32 // beyond the last age, the weight still given to Near
	Fading    float32 // the factor by which Memory falls in each row

	Doubted int32   // how many wild readings it has passed over
	Offset  float32 // how far the last of them lay from its fill, once there has been more than one
}

// line is a horizon's prediction for one gap: Base + Peers·m + Sources·e, or Alone without m and e.
// The reaches are half the widths of their intervals.
type line struct {
	_ struct{} `cbor:",toarray"`

	Base, Peers, Sources, Reach float32
	Alone, AloneReach           float32
}

// open starts a gap after the last row followed.
func (g *group) open(d int) {
	var peer [kernel.Unrest]float32
	kernel.RowDots(peer[:], &g.Trail, 1<<len(peer)-1, g.Peers.Weights.Padded(d))
	own, stride, c, gap := g.Trail.Data[d:], g.Trail.Stride, &g.Channels[d], &g.Gaps[d]
	y, m := own[kernel.Latest*stride], peer[kernel.Latest]
	gap.Age, gap.Horizon, gap.Memory, gap.Doubted, gap.Offset = 0, 0, 1, 0, 0
	gap.Value, gap.Peers, gap.Sources, gap.Unrest = y, m, g.Explained[d], own[kernel.Unrest*stride]+c.unrestFloor()
	past := &gap.Past
	past[ownMean], past[ownSlope] = c.Mean-y, own[kernel.Slope*stride]
	past[ownFast], past[ownSlow] = own[kernel.Fast*stride]-y, own[kernel.Slow*stride]-y
	past[peersOffset], past[peersSlope] = m-y, peer[kernel.Slope]
	past[peersFast], past[peersSlow] = peer[kernel.Fast]-m, peer[kernel.Slow]-m
	past[sourcesOffset] = gap.Sources - y
	g.Horizons[0].predict(&gap.Far, gap, d)
}

func (h *horizon) predict(l *line, gap *gap, d int) {
	past, terms, stride := h.Alone.Coefficients.Rows, h.Helped.Coefficients.Rows, h.Helped.Coefficients.Stride
	alone, helped := h.Alone.Coefficients.Data[d:], h.Helped.Coefficients.Data[d:]
	var base, own, sources float32
	for i, term := range gap.Past[:past] {
		own += float32(term * alone[i*stride])
		base += float32(term * helped[i*stride])
	}
	if terms > sourcesMove {
		sources = helped[sourcesMove*stride]
	}
	l.Peers, l.Sources = helped[(terms-1)*stride], sources
	l.Base = base + (gap.Value - float32(l.Peers*gap.Peers) - float32(sources*gap.Sources))
	l.Alone = own + gap.Value
	l.Reach, l.AloneReach = h.Helped.reach(d)*gap.Unrest, h.Alone.reach(d)*gap.Unrest
}

// aim sets a gap's lines from the current regressions.
func (g *group) aim(d int) {
	open := &g.Gaps[d]
	g.Horizons[max(open.Horizon-1, 0)].predict(&open.Near, open, d)
	if open.Horizon < forever {
		g.Horizons[open.Horizon].predict(&open.Far, open, d)
		return
	}
	c := &g.Channels[d]
	g.Horizons[forever].predict(&open.Far, &gap{Value: c.Mean, Peers: c.PeersMean, Sources: c.Mean, Unrest: c.Unrest}, d)
	// At age h, the error variance of an autoregression is 1 − φ^2h of its limit.
	share := g.Horizons[forever-1].Helped.Error[d] * (1 + calmShare) / (g.Horizons[forever].Helped.Error[d] + tiny)
	open.Fading = min(kernel.Exp(kernel.Log(max(1-float32(share*share), 0.01))/(2*leadRows)), 0.9995)
}

// age moves a gap on by a row, and sets l to its prediction, which lies between those of two horizons.
func (g *group) age(l *line, d int) {
	gap := &g.Gaps[d]
	gap.Age = min(gap.Age+1, 1<<30)
	if gap.Horizon < forever && gap.Age > ages[gap.Horizon] {
		gap.Horizon++
		g.aim(d)
	}
	var share, reachShare float32
	switch {
	case gap.Horizon == forever:
		if gap.Memory = float32(gap.Memory * gap.Fading); gap.Memory < 1e-4 {
			gap.Memory = 0
			*l = gap.Far
			return
		}
		share, reachShare = 1-gap.Memory, kernel.Sqrt(1-float32(gap.Memory*gap.Memory))
	case gap.Age == ages[gap.Horizon]:
		*l = gap.Far
		return
	default:
		share = float32(gap.Age)/float32(ages[gap.Horizon-1]) - 1
		reachShare = share
	}
	near, far := &gap.Near, &gap.Far
	l.Base, l.Peers, l.Sources = between(near.Base, far.Base, share), between(near.Peers, far.Peers, share), between(near.Sources, far.Sources, share)
	l.Alone = between(near.Alone, far.Alone, share)
	l.Reach, l.AloneReach = between(near.Reach, far.Reach, reachShare), between(near.AloneReach, far.AloneReach, reachShare)
}

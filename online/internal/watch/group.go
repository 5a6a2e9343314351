package watch

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// groupSize is the most channels that predict one another. It keeps the cost of a
// wide feed linear in its channels.
const groupSize = 64

// member is a channel of a group.
type member struct {
	_       struct{} `cbor:",toarray"`
	Weight  float64  // readings in the covariance, less those forgotten
	Lacking float64  // the weight of the pending rows that lacked it
	Fitted  bool     // it was being read at the last fit, and is predicted
}

// group is a Gaussian model of some channels' readings in one row and the row before.
// With x the centred variables and P their inverse covariance, (Px)_j/√P_jj is the
// standardised error of predicting x_j from all the rest.
//
// In Covariance, variable 2d is channel d now and 2d+1 is channel d a row ago, so that
// a new channel only appends. Vectors and matrices hold variables at their [group.place].
type group struct {
	Members    []member
	Mean       kernel.Matrix // one row
	Covariance triangle
	Weight     float64

	Precision kernel.Matrix    // P times Honesty; zero for channels that are not fitted
	Predicted block.ChannelSet // the members that are
	Honesty   float64          // allows for the fit being surer than new rows will bear out
	Roots     kernel.Matrix    // one row: 1/√P_jj for each channel's reading now
	Levels    kernel.Matrix    // turns a centred row into standardised errors without the row before

	// What has been learned since the last fit.
	Pending float64       // Σ w
	Sum     kernel.Matrix // one row: Σ w·x
	Scatter kernel.Matrix // Σ w·x·xᵀ
	Recent  kernel.Matrix // √w·x, for rows that are not yet in those sums
	Queued  []float32     // their √w

	Thinning thinning

	Missed []int32 // the channels that the last row lacked, those missing longest first
	Wild   []wild  // the last row's wild readings

	// The variables last integrated out, and the factor of the first so many: see [kernel.Eliminate].
	pivots   [2 * groupSize]kernel.Pivot
	factor   kernel.Matrix
	factored int
}

const (
	recentRows  = 32
	absenceRows = 128 // how long a channel must go unread to be left out of a fit
)

// lag is the place of the first channel's reading a row ago.
func (g *group) lag() int { return kernel.Pad(len(g.Members)) }

// place returns where a variable of Covariance lies in a vector: the readings now
// come first, padded, and then those a row ago.
func (g *group) place(variable int) int { return variable/2 + variable%2*g.lag() }

func (g *group) missedSet() (missed block.ChannelSet) {
	for _, d := range g.Missed {
		missed |= 1 << d
	}
	return missed
}

func (g *group) grow(channels int) {
	known, oldLag := len(g.Members), g.lag()
	g.factored = 0
	for d := known; d < channels; d++ {
		g.Members, g.Missed = append(g.Members, member{Lacking: g.Pending}), append(g.Missed, int32(d))
	}
	g.Covariance = append(g.Covariance, make(triangle, triangleSize(2*channels)-len(g.Covariance))...)
	g.Roots, g.Levels = g.Roots.Resized(1, channels), g.Levels.Resized(channels, channels)
	widened := func(m kernel.Matrix, rows int) kernel.Matrix {
		out := kernel.NewMatrix(rows, 2*g.lag())
		for i := range m.Rows {
			copy(out.Row(i), m.Row(i)[:oldLag])
			copy(out.Row(i)[g.lag():], m.Row(i)[oldLag:])
		}
		return out
	}
	g.Mean, g.Sum, g.Recent = widened(g.Mean, 1), widened(g.Sum, 1), widened(g.Recent, recentRows)
	for _, square := range []*kernel.Matrix{&g.Precision, &g.Scatter} {
		*square = widened(widened(*square, square.Rows).Transposed(), 2*g.lag()).Transposed()
	}
}

// learn adds a centred row.
func (g *group) learn(x []float32, missing block.ChannelSet, weight float32) {
	row, root := g.Recent.Row(len(g.Queued)), float32(1)
	if weight == 1 {
		copy(row, x)
	} else {
		root = kernel.Sqrt(weight)
		kernel.Scale(row, x, root)
	}
	g.Pending += float64(weight)
	for d := range missing.All {
		g.Members[d].Lacking += float64(weight)
	}
	if g.Queued = append(g.Queued, root); len(g.Queued) == recentRows {
		g.flush()
	}
}

func (g *group) flush() {
	if n := len(g.Queued); n > 0 {
		recent := g.Recent.Slice(0, n)
		for _, first := range [...]int{0, g.lag()} {
			kernel.TransMulAdd(g.Scatter.Slice(first, first+len(g.Members)), columns(recent, first, len(g.Members)), recent)
		}
		kernel.MulAdd(g.Sum, kernel.Matrix{Rows: 1, Cols: n, Stride: n, Data: g.Queued}, recent)
		g.Queued = g.Queued[:0]
	}
}

// due says whether enough has been learned to fit again: an eighth more than some
// channel had, so that fits become rare, or some thousands of rows, more for a costly fit.
func (g *group) due(halfLife float64) bool {
	for i := range g.Members {
		m := &g.Members[i]
		fresh := g.Pending - m.Lacking
		if g.Thinning.Seasoned.Has(i) {
			continue
		}
		if m.Fitted && fresh >= 2*tickRows && 8*fresh >= m.Weight || !m.Fitted && fresh >= tickRows && m.Weight+fresh >= 2*minReadings {
			return true
		}
	}
	fitted := g.Predicted.Count()
	return g.Pending >= min(float64(max(4096, 3*fitted*fitted)), halfLife/2)
}

// merge moves what is pending into the mean and covariance. Each channel learns at
// its own rate, so that a newcomer catches up; scaling by the rates' roots keeps the
// covariance positive definite.
func (g *group) merge(halfLife float64) {
	g.flush()
	if g.Pending == 0 {
		return
	}
	n, decay := 2*len(g.Members), kept(g.Pending, halfLife)
	work := make([]float64, 4*n)
	old, fresh, sums, jump := work[:n], work[n:2*n], work[2*n:3*n], work[3*n:]
	for d := range g.Members {
		m := &g.Members[d]
		read, share, rows := g.Pending-m.Lacking, 0.0, g.Pending
		if read > 0 {
			m.Weight = float64(m.Weight*kept(read, halfLife)) + read
			share = read / m.Weight
			if !m.Fitted { // nothing stood in for its missing readings
				rows = read
			}
		}
		for j := 2 * d; j < 2*d+2; j++ {
			sum := float64(g.Sum.Data[g.place(j)])
			old[j], fresh[j] = math.Sqrt(1-share), math.Sqrt(share/rows)
			sums[j], jump[j] = sum/math.Sqrt(g.Pending), sum/rows*math.Sqrt(share*(1-share))
			g.Mean.Data[g.place(j)] += float32(share * sum / rows)
		}
		m.Fitted = m.Weight >= minReadings && (read > 0 || m.Fitted && g.Pending < absenceRows)
		m.Lacking = 0
	}
	for i := range n {
		row, scatter := g.Covariance.row(i), g.Scatter.Row(g.place(i))
		for j := range row {
			within := float64(scatter[g.place(j)]) - float64(sums[i]*sums[j])
			row[j] = float64(old[i]*old[j]*row[j]) + float64(fresh[i]*fresh[j]*within) + float64(jump[i]*jump[j])
		}
	}
	g.Weight, g.Pending = float64(g.Weight*decay)+g.Pending, 0
	clear(g.Sum.Data)
	clear(g.Scatter.Data)
}

// fit works out the precision from the covariance.
func (g *group) fit(rests []rest, work *[]float64) {
	var fitted []int
	g.Predicted, g.factored = 0, 0
	for d := range g.Members {
		if g.Members[d].Fitted {
			fitted, g.Predicted = append(fitted, d), g.Predicted|1<<d
		}
	}
	n := len(fitted)
	variable := func(i int) int { return 2*fitted[i/2] + i%2 }
	joint, level := make(triangle, triangleSize(2*n)), make(triangle, triangleSize(n))
	crowding := g.crowding()
	for loosening := 1.0 / 256; ; loosening *= 4 {
		for i := range 2 * n {
			row, whole := joint.row(i), g.Covariance.row(variable(i))
			for j := range row {
				row[j] = whole[variable(j)]
			}
			row[i] = max(row[i], 0) + g.addedNoise(fitted[i/2], crowding) + rests[fitted[i/2]].rounding()
			for j := 0; i%2 == 0 && j <= i; j += 2 {
				level.row(i / 2)[j/2] = row[j]
			}
		}
		if joint.invert(2*n, work) && level.invert(n, work) {
			break
		}
		// Rounding on absurd readings has spoilt the covariance. At 1 this leaves it diagonal.
		for i := range 2 * len(g.Members) {
			for j := range i {
				g.Covariance.row(i)[j] *= 1 - loosening
			}
		}
	}

	// Errors on new rows exceed those on the rows fitted by about 1/(1 − crowding).
	g.Honesty = (1 - crowding) * (1 - crowding)
	clear(g.Precision.Data)
	clear(g.Roots.Data)
	clear(g.Levels.Data)
	for i := range 2 * n {
		a := g.place(variable(i))
		for j, value := range joint.row(i) {
			b, p := g.place(variable(j)), float32(value*g.Honesty)
			g.Precision.Data[a*g.Precision.Stride+b], g.Precision.Data[b*g.Precision.Stride+a] = p, p
		}
	}
	for a, d := range fitted {
		g.Roots.Data[d] = 1 / kernel.Sqrt(g.Precision.Row(d)[d])
		scale := 1 / math.Sqrt(level.at(a, a))
		for b, e := range fitted {
			g.Levels.Data[e*g.Levels.Stride+d] = float32(level.at(a, b) * scale)
		}
	}
}

// crowding is the number of coefficients for each row learned.
func (g *group) crowding() float64 { return min(float64(2*g.Predicted.Count())/max(g.Weight, 1), 0.7) }

// addedNoise is the variance that a channel is taken to have on top of what was seen.
// It tames constant channels, duplicated ones, and a fit to few rows, in that order.
func (g *group) addedNoise(d int, crowding float64) float64 {
	variance := max(g.Covariance.at(2*d, 2*d), 0)
	change := max(variance+g.Covariance.at(2*d+1, 2*d+1)-float64(2*g.Covariance.at(2*d, 2*d+1)), 0)
	return 2e-5 + float64(5e-4*variance) + float64(0.3*crowding*crowding*min(variance, change))
}

// shift moves the mean by a jump. The level along that direction is then held more
// loosely, so that a plant that moves between the two stays familiar, unless that
// would swamp what is known of a channel.
func (g *group) shift(jump []float32) {
	const mostWidening = 25
	moves, doubt := make([]float64, 2*len(g.Members)), 0.1
	for j := range moves {
		if g.Members[j/2].Fitted && jump[j/2] != 0 {
			moves[j] = float64(jump[j/2])
			doubt = min(doubt, mostWidening*max(g.Covariance.at(j, j), 1)/(moves[j]*moves[j]))
		}
	}
	for i, move := range moves {
		addScaled(g.Covariance.row(i), moves[:i+1], doubt*move)
		g.Mean.Data[g.place(i)] += float32(move)
	}
}

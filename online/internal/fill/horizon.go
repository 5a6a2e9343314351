package fill

import "github.com/buffet-io/buffet/internal/kernel"

// ages are the lengths of gap, in rows, that have a regression of their own.
var ages = [...]int32{1, 2, 4, 8, 16, leadRows}

// forever indexes one more regression, for a gap so long that its start no longer matters.
const forever = len(ages)

// The terms of a regression. With y a channel, m its peers' prediction and e the sources',
// s the last row seen and t the row to fill, the target is y_t − y_s. The last
// term is always m_t − m_s; only a wide feed has the sources' two before it.
const (
	ownMean       = iota // mean(y) − y_s
	ownSlope             // y_s − y_{s−1}
	ownFast              // fast(y)_s − y_s
	ownSlow              // slow(y)_s − y_s
	peersOffset          // m_s − y_s
	peersSlope           // m_s − m_{s−1}
	peersFast            // fast(m)_s − m_s
	peersSlow            // slow(m)_s − m_s
	sourcesOffset        // e_s − y_s
	sourcesMove          // e_t − e_s
)

// countTerms returns how many terms are known when a gap opens, and how many there are in all.
func countTerms(wide bool) (past, all int) {
	if wide {
		return sourcesMove, sourcesMove + 2
	}
	return sourcesOffset, sourcesOffset + 1
}

// horizon is one age's regression, for every channel of a group.
type horizon struct {
	// Moments has, for each term in turn, its mean products with itself, the later terms and the target.
	Moments kernel.Matrix
	// Alone predicts from the past terms only, and Helped from all of them.
	Alone, Helped predictor
}

// predictor is a linear prediction of the target, and the size of its errors.
type predictor struct {
	Coefficients kernel.Matrix // terms × channels
	// Error is the mean absolute error in units of the channel's unrest, and
	// Tail the multiple of that which one error in ten exceeds.
	Error, Tail []float32
}

func (h *horizon) widen(width int, wide bool) {
	past, all := countTerms(wide)
	h.Moments = h.Moments.Resized(all*(all+3)/2, width)
	h.Alone.widen(past, width)
	h.Helped.widen(all, width)
}

func (p *predictor) widen(terms, width int) {
	const normalTail = 2.06
	p.Coefficients = p.Coefficients.Resized(terms, width)
	for len(p.Error) < width {
		p.Error, p.Tail = append(p.Error, 1), append(p.Tail, normalTail)
	}
}

func (p *predictor) reach(d int) float32 { return p.Error[d] * p.Tail[d] }

// moments returns the products of term i with itself and all that follows it.
func (h *horizon) moments(i int) kernel.Matrix {
	size := h.Helped.Coefficients.Rows + 1
	return rowsOf(h.Moments, i*size-i*(i-1)/2, size-i)
}

// examples are made-up gaps of one age, one for each cell of a lesson.
type examples struct {
	stack  kernel.Matrix // each term and then the target, windowRows apart
	unrest kernel.Matrix // when the gap opened
	valid  kernel.Matrix // how much each counts, from 0 to 1
	share  []float32     // their weight in the mean error, by channel
}

func (e *examples) term(i int) kernel.Matrix { return rowsOf(e.stack, i*windowRows, lessonRows) }

// learn measures the predictors on the examples, and only then adds these to the moments.
func (h *horizon) learn(e *examples, l *lesson) {
	terms := h.Helped.Coefficients.Rows
	h.Alone.calibrate(e, e.term(terms), l)
	weights, weighted := h.Helped.calibrate(e, e.term(terms), l), l.desk.matrix(lessonRows)
	kernel.Multiply(weights, weights, kernel.Repeat(l.share))
	kernel.Multiply(h.Moments, h.Moments, kernel.Repeat(l.keep))
	for i := range terms {
		kernel.Multiply(weighted, e.term(i), weights)
		kernel.AddColumnDots(h.moments(i), weighted, e.term(i), windowRows)
	}
}

const (
	// missRate is the share of readings that an interval should miss.
	missRate = 0.1
	// wildReach is the error, in reaches, at which an example counts half.
	wildReach = 6
)

// calibrate updates Error and Tail. It returns weights under which no example far
// outside the interval can sway the regression.
func (p *predictor) calibrate(e *examples, target kernel.Matrix, l *lesson) kernel.Matrix {
	errors, bounds, sums := l.desk.matrix(lessonRows), l.desk.matrix(2), l.desk.matrix(3)
	kernel.Subtract(errors, kernel.Repeat(l.desk.vector()), target)
	for i := range p.Coefficients.Rows {
		kernel.AddProducts(errors, e.term(i), kernel.Repeat(p.Coefficients.Padded(i)))
	}
	kernel.Fill(bounds.Data, 1)
	reaches, limits := bounds.Row(0), bounds.Row(1)
	for d := range reaches {
		reaches[d] = p.reach(d)
		limits[d] = wildReach * kernel.Min(kernel.Max(reaches[d], 1), 1e5)
	}
	kernel.Grade(errors, e.unrest, e.valid, bounds, sums)
	totals, misses := sums.Row(1), sums.Row(2)
	for d, count := range sums.Row(0) {
		each := 1 / kernel.Max(count, lessonRows/4)
		p.Error[d] += float32(e.share[d] * each * (totals[d] - float32(count*p.Error[d])))
		excess := misses[d] - float32(missRate*count)
		p.Tail[d] = kernel.Min(kernel.Max(p.Tail[d]*(1+float32(excess*each*kernel.Min(6*e.share[d], 0.4))), 0.2), 8)
	}
	return errors
}

// solve refits every channel, adding a share of each term's own square to it as a ridge.
// The past terms come first, so one Cholesky factor serves both predictors.
func (h *horizon) solve(ridgeShare []float32, desk *desk) {
	terms := h.Helped.Coefficients.Rows
	gram, factor := desk.matrix(terms*terms), desk.matrix(terms*terms)
	ridge, alone, helped := desk.matrix(terms), desk.matrix(terms), h.Helped.Coefficients
	kernel.Fill(ridge.Data, tiny)
	for i := range terms {
		moments := h.moments(i)
		copy(gram.Slice(i*terms+i, (i+1)*terms).Data, moments.Data)
		copy(helped.Padded(i), moments.Padded(terms-i))
		kernel.AddProducts(rowsOf(ridge, i, 1), rowsOf(moments, 0, 1), kernel.Repeat(ridgeShare))
	}
	kernel.Factor(factor, gram, ridge)
	kernel.SolveLower(helped, factor)

	clear(alone.Data)
	copy(alone.Data, helped.Data[:len(h.Alone.Coefficients.Data)])
	kernel.SolveUpper(alone, factor)
	copy(h.Alone.Coefficients.Data, alone.Data)

	confineMoves(helped, factor, terms-h.Alone.Coefficients.Rows)
	kernel.SolveUpper(helped, factor)
}

// confineMoves changes a half-solved x so that the coefficients of its last one or two terms
// come out between 0 and 1. With more on their peers, channels that are missing together would drive
// each other without bound; with more on the sources, any trace of the reading in e would be amplified.
func confineMoves(x, factor kernel.Matrix, moves int) {
	unit := func(c float32) float32 { return kernel.Min(kernel.Max(c, 0), 1) }
	n := x.Rows
	for d := range x.Cols {
		last, own := &x.Row(n - 1)[d], 1/factor.Row(n*n - 1)[d]
		peers := unit(*last / own)
		if moves > 1 {
			// Least squares in the box, one coefficient at a time.
			next, shared, other := &x.Row(n - 2)[d], factor.Row(n*n - 2)[d], 1/factor.Row(n*n - n - 2)[d]
			sources := unit((*next - float32(shared*peers)) / other)
			peers = unit((float32(shared*(*next-float32(other*sources))) + float32(own**last)) / (float32(shared*shared) + float32(own*own)))
			sources = unit((*next - float32(shared*peers)) / other)
			*next = float32(other*sources) + float32(shared*peers)
		}
		*last = own * peers
	}
}

package gibbs

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// Batch sums the rows since the last shared step, in row order.
type Batch struct {
	Rows    int
	Gram    kernel.Matrix // Σ x̃ᵀx̃
	Cross   kernel.Matrix // Σ x̃ᵀr
	Squares []float32     // Σ r², by channel
	Gaps    []int32       // by channel
	Wild    []int32       // by channel
	// Unseen is −Σ x̃ᵀx̃ over each channel's gaps, one row a channel. It is empty until there is a gap.
	Unseen kernel.Matrix
	On     []float32 // Σ z, by feature
	Energy []float32 // Σ x², or Σ |x| for Laplace sources
	// Signs is Σ x̃ᵀsign(x̃), for Laplace sources that are always on.
	Signs kernel.Matrix

	gapRows         [][]int32
	spare           []float32
	terms, weighted kernel.Matrix
}

func (b *Batch) reset(terms, channels int) {
	b.Rows = 0
	b.Gram.Reshape(terms, terms)
	b.Signs.Reshape(terms, terms)
	b.Cross.Reshape(terms, channels)
	b.Unseen.Reshape(0, 0)
	b.Squares, b.On, b.Energy = sized(b.Squares, kernel.Pad(channels)), sized(b.On, kernel.Pad(terms)), sized(b.Energy, kernel.Pad(terms))
	b.Gaps, b.Wild = slices.Grow(b.Gaps[:0], channels)[:channels], slices.Grow(b.Wild[:0], channels)[:channels]
	for _, sums := range [...][]float32{b.Gram.Data, b.Signs.Data, b.Cross.Data, b.Squares, b.On, b.Energy} {
		clear(sums)
	}
	clear(b.Gaps)
	clear(b.Wild)
}

// Add takes the rows of a local step into the batch.
func (c *Chain) Add(l *Local) { c.add(l, l.Residuals) }

func (c *Chain) add(l *Local, residuals kernel.Matrix) {
	b, spec := &c.Batch, &c.Spec
	b.Rows += l.X.Rows
	terms, doubted := l.X, len(l.Trust) > 0
	if doubted {
		terms, residuals = weigh(&b.terms, terms, l.Trust), weigh(&b.weighted, residuals, l.Trust)
	}
	kernel.AddProducts(kernel.Repeat(b.Squares), residuals, residuals)
	kernel.CountNonzero(b.On, l.X)
	if spec.Slab == model.Laplace {
		for row := range terms.Rows {
			for k, x := range terms.Row(row) {
				b.Energy[k] += kernel.Abs(x)
			}
		}
	} else {
		kernel.AddProducts(kernel.Repeat(b.Energy), terms, terms)
	}
	if spec.Slab == model.Laplace && spec.Switching == model.AlwaysOn {
		kernel.TransMulAdd(b.Signs, terms, b.signsOf(terms))
	}
	if doubted || spec.Noise == model.PerRow { // the loadings trust a doubted row less again
		b.spare = sized(b.spare, terms.Rows)
		for row := range b.spare {
			b.spare[row] = kernel.Sqrt(l.weights[row]) * l.trust(row)
		}
		terms, residuals = weigh(&b.terms, terms, b.spare), weigh(&b.weighted, residuals, b.spare)
	}
	kernel.TransMulAdd(b.Gram, terms, terms)
	if c.Start.Sparse {
		l.byTerm.Reshape(terms.Cols, terms.Rows)
		kernel.Transpose(l.byTerm, terms)
		l.finder.SparseMulAdd(b.Cross, l.byTerm, residuals)
	} else {
		kernel.TransMulAdd(b.Cross, terms, residuals)
	}
	for _, cell := range l.Wild {
		b.Wild[cell.Col]++
	}
	if len(l.Gaps) > 0 {
		b.addGaps(terms, l.Gaps)
	}
}

// signsOf magnifies x until all but a negligible share is clipped to ±1.
func (b *Batch) signsOf(x kernel.Matrix) kernel.Matrix {
	b.terms.Reshape(x.Rows, x.Cols)
	b.spare = sized(b.spare, x.Stride)
	kernel.Fill(b.spare, 1e12)
	kernel.Multiply(b.terms, x, kernel.Repeat(b.spare))
	kernel.Fill(b.spare, 1)
	kernel.Clip(b.terms, kernel.Repeat(b.spare))
	return b.terms
}

// weigh returns m with each row multiplied by its factor, in dst's memory. m may be there already.
func weigh(dst *kernel.Matrix, m kernel.Matrix, factors []float32) kernel.Matrix {
	dst.Reshape(m.Rows, m.Cols)
	copy(dst.Data, m.Data)
	kernel.ScaleRows(*dst, factors)
	return *dst
}

func (b *Batch) addGaps(terms kernel.Matrix, gaps []kernel.Cell) {
	channels, size := len(b.Gaps), terms.Cols*terms.Cols
	if b.Unseen.Rows == 0 {
		b.Unseen.Reshape(channels, size+kernel.Lanes)
		clear(b.Unseen.Data)
	}
	if len(b.gapRows) < channels {
		b.gapRows = make([][]int32, channels)
	}
	for _, gap := range gaps {
		b.gapRows[gap.Col] = append(b.gapRows[gap.Col], gap.Row)
	}
	b.spare = sized(b.spare, size+kernel.Lanes)
	for d, rows := range b.gapRows[:channels] {
		if len(rows) > 0 {
			kernel.Downdate(b.spare, b.Unseen.Row(d), terms, rows)
			copy(b.Unseen.Row(d), b.spare[:size])
			b.Gaps[d] += int32(len(rows))
			b.gapRows[d] = rows[:0]
		}
	}
}

// merge adds the batch to the chain's statistics.
func (c *Chain) merge() {
	b, terms := &c.Batch, c.K()+1
	var shared kernel.Matrix
	for group := range c.GappyGram {
		from, to := c.group(group)
		gappy := slices.Max(b.Gaps[from:to]) > 0
		if !gappy && c.GappyGram[group].Rows == 0 {
			continue
		}
		if shared.Rows == 0 {
			kernel.Share(&shared, b.Gram)
		}
		seen := shared
		if gappy {
			// The two sums cancel before they meet the larger one.
			seen = b.Unseen.Slice(from, to).Columns(0, terms*terms).Transposed()
			kernel.Add(seen, seen, shared)
		}
		gram := c.ownGram(group)
		kernel.Add(gram, gram, seen)
	}
	kernel.Add(c.Gram, c.Gram, b.Gram)
	kernel.Add(c.Cross, c.Cross, b.Cross)
	c.Rows += float64(b.Rows)
	for k := range c.Features {
		c.Features[k].On, c.Features[k].Energy = c.featureSums(k)
	}
	for d := range c.Channels {
		c.Channels[d].Seen, c.Channels[d].Squares = c.channelSums(d)
	}
}

func (c *Chain) group(group int) (from, to int) {
	return group * kernel.Lanes, min(c.D(), (group+1)*kernel.Lanes)
}

// featureSums returns Σ z and Σ x²/v, the batch included. For Laplace sources E[x²/v | x] = |x|·√(2/λ).
func (c *Chain) featureSums(k int) (on, energy float64) {
	f, added := c.Features[k], float64(c.Batch.Energy[k])
	if c.Spec.Slab == model.Laplace {
		added *= math.Sqrt(2 / f.Lambda)
	}
	return f.On + float64(c.Batch.On[k]), f.Energy + added
}

// channelSums returns the count and Σ r² of a channel's readings, the batch included.
// A few wild readings count for nothing. Many count as if they lay at the limit, so
// that a channel which has changed for good is taken in by degrees.
func (c *Chain) channelSums(d int) (seen, squares float64) {
	const fewWild, rareShare = 4, 0.03
	channel, b := c.Channels[d], &c.Batch
	seen, squares = float64(b.Rows-int(b.Gaps[d])), float64(b.Squares[d])
	if wild := float64(b.Wild[d]); wild > math.Max(fewWild, rareShare*seen) {
		squares += wild * wildDeviations * wildDeviations * channel.Psi
	} else {
		seen -= wild
	}
	return channel.Seen + seen, channel.Squares + squares
}

// Misfit returns Σ r²/ψ over the batch, with each wild reading at the limit, and its number of readings.
func (c *Chain) Misfit() (sum, readings float64) {
	b := &c.Batch
	for d, w := range c.current().whitener[:c.D()] {
		if w > 0 {
			sum += float64(b.Squares[d]*w*w + float32(b.Wild[d]*wildDeviations*wildDeviations))
			readings += float64(b.Rows - int(b.Gaps[d]))
		}
	}
	return sum, readings
}

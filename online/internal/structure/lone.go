package structure

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/model"
)

// sparse says whether the feed is one of brief, rare events: few features are on at a
// time, and a row says little about the next. Only such a feed can show more
// sources than it has directions.
func (r *review) sparse() bool {
	c, active := r.chain, 0.0
	for _, f := range c.Features {
		active += f.Weight
	}
	return c.Spec.Switching != model.AlwaysOn && r.leastEffect() == 0 && c.K() > 0 && active <= math.Min(5, 0.6*float64(c.K()))
}

// crowded says whether features come on together more than independent ones would.
func (r *review) crowded() bool {
	k, n := r.chain.K(), float64(r.x.Rows)
	on := make([]float64, k)
	var sum, squares, expected float64
	for row := range r.x.Rows {
		count := 0.0
		for j, x := range r.x.Row(row)[:k] {
			if x != 0 {
				on[j], count = on[j]+1, count+1
			}
		}
		sum, squares = sum+count/n, squares+count*count/n
	}
	for _, m := range on {
		expected += m / n * (1 - m/n)
	}
	return squares-sum*sum > expected*(1+4*math.Sqrt(2/n))
}

// addLone looks for directions that explain, alone, rows which now take several
// features. It finds sources that the others span, which leave no residual.
func (r *review) addLone() bool {
	const candidates = 128
	c := r.chain
	if c.K() >= c.Spec.Sources || !r.sparse() || c.K() < identifiable(c.D()) && !r.crowded() {
		return false
	}
	costs := r.costs(c)
	rows := r.departures()
	typical := slices.Sorted(slices.Values(costs))[len(costs)/2]
	var costly []int
	for _, row := range r.rng.Perm(rows.Rows) {
		if costs[row] > typical && len(costly) < candidates {
			costly = append(costly, row)
		}
	}
	// A row's gain from a lone feature is its projection²/2, less this.
	hurdles := rowEnergies(rows)
	for row, energy := range hurdles {
		hurdles[row] = energy/2 + 4.5 + kernel.Log(1+energy)/2 - costs[row]
	}
	directions := pick(rows, costly)
	var gains kernel.Matrix
	for range 3 {
		gains = refineLone(directions, rows, hurdles)
	}
	grown, known, least := c, c.Whitened(), 0.0
	for grown.K() < c.Spec.Sources && gains.Rows > 0 {
		worth, support := make([]float64, gains.Rows), make([]float64, gains.Rows)
		for i := range worth {
			for _, gain := range gains.Row(i) {
				if gain > 0 {
					worth[i], support[i] = worth[i]+float64(gain), support[i]+1
				}
			}
			worth[i] -= price(c, support[i])
		}
		best := floats.MaxIdx(worth)
		if worth[best] <= least {
			break
		}
		direction, taken := directions.Row(best), slices.Clone(gains.Row(best))
		for row, gain := range taken {
			taken[row] = max(gain, 0)
		}
		for i := range gains.Rows {
			blas32.Axpy(-1, vector(taken), vector(gains.Row(i)))
		}
		if support[best] >= 6 && !resembles(direction, known) {
			// Slight gains wait for a later round, so that they do not sink the great ones.
			grown, least = grown.Grown(1), math.Max(least, worth[best]/4)
			loading, size := make([]float32, c.D()), loneSize(direction, rows, taken)
			for d, v := range direction {
				loading[d] = v * size * c.NoiseSD()[d]
			}
			grown.Place(grown.K()-1, loading)
			grown.Features[grown.K()-1].Weight = math.Min(0.5, 2*support[best]/float64(rows.Rows))
		}
	}
	return grown != c && r.adoptIfBetter(grown, 4, float64(c.D()))
}

// departures returns each row's whitened departure from the channel means. It follows [sample.costs].
func (r *review) departures() kernel.Matrix {
	c := r.chain
	rows, loadings := r.whitened(c, c.NoiseSD(), 5).Clone(), c.Whitened()
	for k := range c.Features {
		blas32.Scal(float32(1/c.Typical(k)), vector(loadings.Row(k)))
	}
	kernel.MulAdd(rows, r.x.Columns(0, c.K()), loadings)
	return rows
}

// refineLone returns each direction's gain on each row, and moves it to fit the rows that gain.
func refineLone(directions, rows kernel.Matrix, hurdles []float32) kernel.Matrix {
	normaliseRows(directions)
	scores := times(directions, rows.Transposed())
	gains := kernel.NewMatrix(scores.Rows, scores.Cols)
	for i := range scores.Rows {
		projections, gain := scores.Row(i), gains.Row(i)
		for row, projection := range projections {
			if gain[row] = projection*projection/2 - hurdles[row]; gain[row] <= 0 {
				projections[row] = 0
			}
		}
	}
	kernel.Mul(directions, scores, rows)
	normaliseRows(directions)
	return gains
}

func normaliseRows(m kernel.Matrix) {
	for i := range m.Rows {
		orthonormalise(m.Slice(i, i+1))
	}
}

// loneSize is the root mean square of the projections of the rows that gain.
func loneSize(direction []float32, rows kernel.Matrix, gains []float32) float32 {
	var sum, count float32
	for row, gain := range gains {
		if gain > 0 {
			projection := kernel.Dot(direction, rows.Row(row))
			sum, count = sum+projection*projection, count+1
		}
	}
	return kernel.Sqrt(sum / count)
}

// resembles says whether a direction is all but one of the loadings, or a single channel.
func resembles(direction []float32, loadings kernel.Matrix) bool {
	for k := range loadings.Rows {
		if math.Abs(Cosine(direction, loadings.Row(k))) > 0.99 {
			return true
		}
	}
	return slices.ContainsFunc(direction, func(v float32) bool { return v*v > 0.9 })
}

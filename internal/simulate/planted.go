// Package simulate makes up feeds whose truth is known: tables drawn from the
// model itself, for tests and benchmarks, and a small plant, for people.
package simulate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
)

// Recipe describes a table drawn from Y = (X ⊙ Z) G + E. With no option set, G and
// X are standard normal, each source is on in 5% to 30% of the rows, and each
// channel's noise has a standard deviation between 0.2 and 0.5. Options combine.
type Recipe struct {
	Seed                    uint64
	Rows, Channels, Sources int

	Laplace      bool    // activations are Laplace, with unit variance
	AlwaysOn     bool    // every source is on in every row
	Slow         bool    // sources switch about every 50 rows; values and noise are autocorrelated at 0.95
	Glitches     bool    // noise is Student's t with 4 degrees of freedom, and one cell in 2,000 is wild
	Late         bool    // the last source first comes on at [Recipe.LateRow]
	Overcomplete bool    // rarer sources and less noise, so that sources may outnumber channels
	Local        bool    // each source moves a sixth of the channels
	Alike        bool    // loadings share a direction, at a cosine of about 0.5
	Together     bool    // sources tend to be on in pairs
	Missing      float64 // the share of readings that are NaN
}

// LateRow is where a late source starts: three quarters of the way through.
func (r Recipe) LateRow() int { return r.Rows * 3 / 4 }

// Feed is a planted table and its truth.
type Feed struct {
	Truth
	Columns     [][]float64 // one for each channel; NaN is a missing reading
	Complete    [][]float64 // Columns before any reading was hidden; the same slices if none was
	Activations [][]float64 // X ⊙ Z, one column for each source
}

// Slice returns views of rows from to to−1 of the columns.
func (f Feed) Slice(from, to int) [][]float64 {
	columns := make([][]float64, len(f.Columns))
	for d, column := range f.Columns {
		columns[d] = column[from:to]
	}
	return columns
}

// Planted draws the table that the recipe describes. Channels are named c0, c1 and so on.
func Planted(recipe Recipe) Feed {
	random := rand.New(rand.NewPCG(recipe.Seed, uint64(recipe.Channels)<<32|uint64(recipe.Sources)))
	feed := Feed{Truth: Truth{Loadings: recipe.loadings(random)}}
	for d := range recipe.Channels {
		feed.Names = append(feed.Names, "c"+strconv.Itoa(d))
		if recipe.Overcomplete {
			feed.NoiseSD = append(feed.NoiseSD, uniform(random, 0.1, 0.2))
		} else {
			feed.NoiseSD = append(feed.NoiseSD, uniform(random, 0.2, 0.5))
		}
	}
	feed.Activations = recipe.activations(random)
	for d, sd := range feed.NoiseSD {
		column := recipe.noise(random, sd)
		for k, activations := range feed.Activations {
			loading := feed.Loadings[k][d]
			for n, value := range activations {
				column[n] += loading * value
			}
		}
		feed.Complete = append(feed.Complete, column)
		feed.Columns = append(feed.Columns, hidden(random, column, recipe.Missing))
	}
	return feed
}

func (r Recipe) loadings(random *rand.Rand) [][]float64 {
	shared := normals(random, r.Channels)
	loadings := make([][]float64, r.Sources)
	for k := range loadings {
		loading := normals(random, r.Channels)
		if r.Alike {
			for d := range loading {
				loading[d] = 0.7 * (loading[d] + shared[d])
			}
		}
		if r.Local {
			for rank, d := range random.Perm(r.Channels) {
				loading[d] += math.Copysign(0.5, loading[d])
				if rank >= max(r.Channels/6, 2) {
					loading[d] = 0
				}
			}
		}
		loadings[k] = loading
	}
	return loadings
}

func (r Recipe) activations(random *rand.Rand) [][]float64 {
	columns := make([][]float64, r.Sources)
	for k := range columns {
		rate := uniform(random, 0.05, 0.3)
		late := r.Late && k == r.Sources-1
		switch {
		case r.AlwaysOn:
			rate = 1
		case late:
			rate = 0.2
		case r.Overcomplete:
			rate = uniform(random, 0.02, 0.08)
		}
		column, on := r.values(random), false
		for n := range column {
			if n == 0 || !r.Slow || random.Float64() < 0.02 {
				on = random.Float64() < rate
				if r.Together && k%2 == 1 && random.Float64() < 0.6 {
					on = columns[k-1][n] != 0
				}
			}
			if !on || late && n < r.LateRow() {
				column[n] = 0
			}
		}
		columns[k] = column
	}
	return columns
}

func (r Recipe) values(random *rand.Rand) []float64 {
	values := normals(random, r.Rows)
	if r.Laplace {
		for n, value := range values {
			values[n] = value * math.Sqrt(random.ExpFloat64())
		}
	}
	return r.slowed(values)
}

func (r Recipe) noise(random *rand.Rand, sd float64) []float64 {
	noise := r.slowed(normals(random, r.Rows))
	for n := range noise {
		if r.Glitches {
			noise[n] /= math.Sqrt(random.ExpFloat64() + random.ExpFloat64())
			if random.Float64() < 5e-4 {
				noise[n] += 300 * random.NormFloat64()
			}
		}
		noise[n] *= sd
	}
	return noise
}

// slowed autocorrelates the values of a slow feed in place, keeping their variance.
func (r Recipe) slowed(values []float64) []float64 {
	if r.Slow {
		for n := 1; n < len(values); n++ {
			values[n] = wander(values[n-1], 0.95, values[n])
		}
	}
	return values
}

// wander takes one step of a first-order autoregression of unit variance.
func wander(last, correlation, shock float64) float64 {
	return correlation*last + math.Sqrt(1-correlation*correlation)*shock
}

func normals(random *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

func uniform(random *rand.Rand, low, high float64) float64 { return low + (high-low)*random.Float64() }

func hidden(random *rand.Rand, column []float64, share float64) []float64 {
	if share == 0 {
		return column
	}
	column = slices.Clone(column)
	for n := range column {
		if random.Float64() < share {
			column[n] = math.NaN()
		}
	}
	return column
}

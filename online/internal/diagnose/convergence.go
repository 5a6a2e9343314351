// Package diagnose aligns the draws of several chains and says whether they agree.
package diagnose

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// MaxRHat stands for the infinite R-hat of chains that each keep to a different value.
const MaxRHat = 100

// Convergence describes the draws of one quantity. A constant has an
// R-hat of 1, and all its draws count as effective.
type Convergence struct {
	Mean, SD float64
	// RHat is the larger of the rank-normalised split R-hats of the draws and of
	// their distances from the median, so it sees differences of spread too.
	RHat             float64
	BulkESS, TailESS float64
}

// Assess takes finite draws, chain after chain, with at least four in each.
func Assess(draws []float64, chains int) Convergence {
	var c Convergence
	c.Mean, c.SD = stat.MeanStdDev(draws, nil)
	draws, halves := split(draws, chains), 2*chains
	scores, sorted := normalScores(draws)
	median := (sorted[len(sorted)/2-1] + sorted[len(sorted)/2]) / 2
	folded, _ := normalScores(mapped(draws, func(x float64) float64 { return math.Abs(x - median) }))
	c.RHat = max(rHat(scores, halves), rHat(folded, halves))
	c.BulkESS, c.TailESS = EffectiveSize(scores, halves), math.Inf(1)
	for _, p := range []float64{0.05, 0.95} {
		quantile := stat.Quantile(p, stat.Empirical, sorted, nil)
		c.TailESS = min(c.TailESS, EffectiveSize(mapped(draws, func(x float64) float64 {
			if x <= quantile {
				return 1
			}
			return 0
		}), halves))
	}
	return c
}

// split drops the middle draw of chains of odd length, so that each has two equal halves.
func split(draws []float64, chains int) []float64 {
	length := len(draws) / chains
	halves := make([]float64, 0, len(draws))
	for chain := range slices.Chunk(draws, length) {
		halves = append(append(halves, chain[:length/2]...), chain[length-length/2:]...)
	}
	return halves
}

func mapped(values []float64, f func(float64) float64) []float64 {
	out := make([]float64, len(values))
	for i, value := range values {
		out[i] = f(value)
	}
	return out
}

// normalScores replaces each draw by the normal quantile of its rank. Ties share their mean rank.
func normalScores(draws []float64) (scores, sorted []float64) {
	type entry struct {
		value float64
		index int
	}
	entries := make([]entry, len(draws))
	for i, value := range draws {
		entries[i] = entry{value, i}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.value, b.value) })
	scores, sorted = make([]float64, len(draws)), make([]float64, len(draws))
	for from, to := 0, 1; from < len(draws); from, to = to, to+1 {
		for to < len(draws) && entries[to].value == entries[from].value {
			to++
		}
		score := distuv.UnitNormal.Quantile((float64(from+1+to)/2 - 0.375) / (float64(len(draws)) + 0.25))
		for i := from; i < to; i++ {
			scores[entries[i].index], sorted[i] = score, entries[i].value
		}
	}
	return scores, sorted
}

// variances returns the chains' means, their mean variance W, and the pooled
// estimate (n−1)/n·W + B/n, which is too large until they have mixed.
func variances(draws []float64, chains int) (means []float64, within, pooled float64) {
	length := len(draws) / chains
	for chain := range slices.Chunk(draws, length) {
		mean, variance := stat.MeanVariance(chain, nil)
		means, within = append(means, mean), within+variance/float64(chains)
	}
	pooled = within * float64(length-1) / float64(length)
	if chains > 1 {
		pooled += stat.Variance(means, nil)
	}
	return means, within, pooled
}

func constant(draws []float64) bool { return floats.Min(draws) == floats.Max(draws) }

func rHat(draws []float64, chains int) float64 {
	if constant(draws) {
		return 1
	}
	_, within, pooled := variances(draws, chains)
	return math.Sqrt(pooled / max(within, pooled/(MaxRHat*MaxRHat)))
}

// EffectiveSize is the number of independent draws that would give the mean as
// precisely. It sums autocorrelations over Geyer's initial monotone sequence.
func EffectiveSize(draws []float64, chains int) float64 {
	total, length := float64(len(draws)), len(draws)/chains
	if constant(draws) {
		return total
	}
	means, within, pooled := variances(draws, chains)
	centred := slices.Clone(draws)
	for i, mean := range means {
		floats.AddConst(-mean, centred[i*length:][:length])
	}
	correlation := func(lag int) float64 {
		if lag == 0 {
			return 1
		}
		var sum float64
		for chain := range slices.Chunk(centred, length) {
			sum += floats.Dot(chain[lag:], chain[:length-lag])
		}
		return 1 - (within-sum/total)/pooled
	}
	time, previous := -1.0, math.Inf(1)
	for lag := 0; lag+1 < length; lag += 2 {
		if previous = min(previous, correlation(lag)+correlation(lag+1)); previous <= 0 {
			break
		}
		time += 2 * previous
	}
	return total / max(time, 1/math.Log10(total))
}

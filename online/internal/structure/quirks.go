package structure

import (
	"math"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
)

// noteQuirks finds the channels whose noise is not their own or not continuous. Left
// alone, a copied channel's noise or a rounded one's steps would pass for sources.
func (r *review) noteQuirks() {
	const most = 256
	c := r.chain
	if c.Spec.Plain {
		return
	}
	spaced := make([]int, min(most, r.values.Rows))
	for i := range spaced {
		spaced[i] = i * r.values.Rows / len(spaced)
	}
	columns := pick(r.values, spaced).Transposed()
	for d := range c.Channels {
		channel, step := &c.Channels[d], float64(roundingStep(columns.Row(d)))
		echo := echoes(columns, d)
		channel.Grain = step * step / 12
		r.changed = r.changed || echo != channel.Echo || channel.Grain > 2*channel.Psi
		channel.Echo = echo
	}
	c.Restart()
}

// roundingStep returns the least distance between a channel's values, if most of them are repeats; else 0.
func roundingStep(values []float32) float32 {
	const fewestDepartures = 8
	repeats := 0
	for i := 1; i < len(values); i++ {
		if values[i] == values[i-1] {
			repeats++
		}
	}
	if repeats < len(values)/16 {
		return 0
	}
	sorted := sortedReadings(values)
	step, departures := float32(math.MaxFloat32), 0
	for i, y := range sorted {
		if y != sorted[len(sorted)/2] {
			departures++
		}
		if i > 0 && y > sorted[i-1] {
			step = min(step, y-sorted[i-1])
		}
	}
	if departures < fewestDepartures {
		return 0
	}
	return step
}

func sortedReadings(values []float32) []float32 {
	return slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(y float32) bool { return math.IsNaN(float64(y)) })
}

// echoes says whether channel d is an earlier one over again, in any unit. On a wide
// feed a copy is too slight to pass for a source, and the search would be long.
func echoes(columns kernel.Matrix, d int) bool {
	const widest, glance, fewestValues = 256, 12, 32
	if columns.Rows > widest {
		return false
	}
	for earlier := range d {
		a, b := columns.Row(earlier), columns.Row(d)
		if unexplained(a[:glance], b[:glance]) > 1e-3 || !(unexplained(a, b) < 1e-6) {
			continue
		}
		// Two switches that one machine throws agree too, but that is a source.
		return len(slices.Compact(sortedReadings(b))) >= fewestValues
	}
	return false
}

// unexplained returns 1 − r² over the rows that have both values, or NaN if they are too few or constant.
func unexplained(a, b []float32) float64 {
	var n, sumA, sumB, aa, ab, bb float64
	for i := range a {
		if x, y := float64(a[i]), float64(b[i]); !math.IsNaN(x + y) {
			n, sumA, sumB, aa, ab, bb = n+1, sumA+x, sumB+y, aa+x*x, ab+x*y, bb+y*y
		}
	}
	if n < float64(len(a))/4 {
		return math.NaN()
	}
	ab -= sumA * sumB / n
	return 1 - ab*ab/((aa-sumA*sumA/n)*(bb-sumB*sumB/n))
}

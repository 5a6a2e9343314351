package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/online/internal/diagnose"
	"github.com/buffet-io/buffet/online/internal/model"
)

// leastCosine is how near a feature must be to a source to count as a draw of it.
const leastCosine = 0.5

// fitSource is a source on the scale of the priors, averaged over the draws that have it.
type fitSource struct {
	loading   []float64 // g/√λ
	activity  float64
	explained float64
}

// alignment compares loadings in units of each channel's noise, in which their errors are alike.
type alignment struct {
	*fitting
	draws   []*fitDraw
	noiseSD []float64
	aligner diagnose.Aligner
}

// align finds the sources that the draws have in common, by variance
// explained, and rewrites each draw so that it starts with them.
func (f *fitting) align() []fitSource {
	a := alignment{fitting: f, draws: f.allDraws(), aligner: diagnose.ByOrderAndSign(leastCosine)}
	a.noiseSD = meanOverDraws(a.draws, func(draw *fitDraw, d int) float64 { return math.Sqrt(draw.Psi[d]) })
	spec := f.config.spec()
	rotates := spec.Switching == model.AlwaysOn && spec.Slab == model.Gaussian
	if rotates {
		a.aligner = diagnose.ByRotation
	} else if spec.Switching == model.AlwaysOn {
		a.aligner = diagnose.ByOrderAndSign(0)
	}
	sources := a.pivot()
	if len(sources) == 0 {
		return nil
	}
	// The pivot is one noisy draw, so the mean of a first pass is a better reference.
	reference := a.reference(a.average(a.reference(sources)))
	if rotates {
		reference = diagnose.PrincipalAxes(reference)
	}
	sources, ranking := ranked(a.average(reference))
	for _, draw := range a.draws {
		if draw.transform != nil {
			var transform mat.Dense
			transform.Mul(ranking, draw.transform)
			draw.transform = &transform
			draw.rewrite()
		}
	}
	return sources
}

// ranked sorts sources by variance explained and makes each one's largest
// loading positive. It also returns the matrix that does the same.
func ranked(sources []fitSource) ([]fitSource, *mat.Dense) {
	keys, order := make([]float64, len(sources)), make([]int, len(sources))
	for i, source := range sources {
		keys[i] = -source.explained
	}
	floats.ArgsortStable(keys, order)
	sorted, ranking := make([]fitSource, len(sources)), mat.NewDense(len(sources), len(sources), nil)
	for place, i := range order {
		sorted[place] = sources[i]
		sign := math.Copysign(1, floats.Max(sources[i].loading)+floats.Min(sources[i].loading))
		floats.Scale(sign, sorted[place].loading)
		ranking.Set(place, i, sign)
	}
	return sorted, ranking
}

// pivot returns the sources of the most probable draw among those with the median number of them.
func (a alignment) pivot() []fitSource {
	byCount := slices.SortedStableFunc(slices.Values(a.draws), func(a, b *fitDraw) int { return a.sources - b.sources })
	best := byCount[len(byCount)/2]
	for _, draw := range a.draws {
		if draw.sources == best.sources && draw.logLikelihood > best.logLikelihood {
			best = draw
		}
	}
	var sources []fitSource
	for k, isSource := range best.isSource {
		if isSource {
			sources = append(sources, fitSource{loading: best.loading(k)})
		}
	}
	return sources
}

func (a alignment) reference(sources []fitSource) *mat.Dense {
	reference := mat.NewDense(len(sources), len(a.noiseSD), nil)
	for i, source := range sources {
		floats.DivTo(reference.RawRowView(i), source.loading, a.noiseSD)
	}
	return reference
}

// average aligns every draw to the reference, and returns each source's mean over the draws that have it.
func (a alignment) average(reference *mat.Dense) []fitSource {
	count, channels := reference.Dims()
	sums, present, activity := mat.NewDense(count, channels, nil), make([]float64, count), make([]float64, count)
	for _, draw := range a.draws {
		if draw.G == nil {
			continue
		}
		// A slight feature is left at zero, where it matches nothing.
		loadings := mat.NewDense(len(draw.IDs), channels, nil)
		for k, isSource := range draw.isSource {
			if isSource {
				floats.DivTo(loadings.RawRowView(k), draw.loading(k), a.noiseSD)
			}
		}
		draw.transform = a.aligner(reference, loadings)
		for i := range count {
			for k, share := range draw.transform.RawRowView(i) {
				if share != 0 {
					floats.AddScaled(sums.RawRowView(i), share, loadings.RawRowView(k))
					present[i] += share * share
					activity[i] += share * share * draw.Weight[k]
				}
			}
		}
	}
	sources := make([]fitSource, count)
	for i := range sources {
		source := fitSource{loading: make([]float64, channels)}
		if present[i] > 0 {
			floats.ScaleTo(source.loading, 1/present[i], sums.RawRowView(i))
			source.activity = min(1, activity[i]/present[i])
		} else {
			copy(source.loading, reference.RawRowView(i))
		}
		floats.Mul(source.loading, a.noiseSD)
		for d, loading := range source.loading {
			source.explained += source.activity * loading * loading / a.table.variance[d] / float64(channels)
		}
		sources[i] = source
	}
	return sources
}

// loading returns g_k/√λ_k.
func (d *fitDraw) loading(k int) []float64 {
	return floats.ScaleTo(make([]float64, len(d.Psi)), 1/math.Sqrt(d.Lambda[k]), d.G.RawRowView(k))
}

// rewrite puts the draw's sources first, by id and with their signs. Under a
// rotation every feature is a source, and each keeps the λ of its place.
func (d *fitDraw) rewrite() {
	sources, features := d.transform.Dims()
	var order, ids []int
	g := mat.NewDense(features, len(d.Psi), nil)
	for i := range sources {
		shares := d.transform.RawRowView(i)
		place := slices.IndexFunc(shares, func(share float64) bool { return share != 0 })
		if place < 0 {
			continue
		}
		if math.Abs(shares[place]) != 1 {
			place = i
		}
		for k, share := range shares {
			if share != 0 {
				floats.AddScaled(g.RawRowView(len(order)), share*math.Sqrt(d.Lambda[place]/d.Lambda[k]), d.G.RawRowView(k))
			}
		}
		order, ids = append(order, place), append(ids, i+1)
	}
	for k := range features {
		if !slices.Contains(order, k) {
			g.SetRow(len(order), d.G.RawRowView(k))
			order, ids = append(order, k), append(ids, 0)
		}
	}
	lambda, weight := make([]float64, features), make([]float64, features)
	for i, k := range order {
		lambda[i], weight[i] = d.Lambda[k], d.Weight[k]
	}
	d.G, d.IDs, d.Lambda, d.Weight = g, ids, lambda, weight
}

func meanOverDraws(draws []*fitDraw, value func(draw *fitDraw, d int) float64) []float64 {
	means := make([]float64, len(draws[0].Psi))
	for _, draw := range draws {
		for d := range means {
			means[d] += value(draw, d) / float64(len(draws))
		}
	}
	return means
}

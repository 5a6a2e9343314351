package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// summary turns aligned draws into the channels' own units.
func (f *fitting) summary(sources []fitSource) Summary {
	t, draws := f.table, f.allDraws()
	summary := Summary{Model: f.config.Model, Rows: int64(t.rows), Channels: slices.Clone(t.channels)}
	means := meanOverDraws(draws, func(draw *fitDraw, d int) float64 { return draw.Mean[d] })
	noiseSD := meanOverDraws(draws, func(draw *fitDraw, d int) float64 { return math.Sqrt(draw.Psi[d]) })
	for d, channel := range t.modelled {
		summary.Channels[channel].Mean = t.centre[d] + t.scale[d]*means[d]
		summary.Channels[channel].NoiseSD = t.scale[d] * noiseSD[d]
	}
	for i, source := range sources {
		summary.Sources = append(summary.Sources, Source{
			ID: i + 1, Activity: source.activity, Explained: source.explained,
			Loading:   t.inUnits(source.loading),
			LoadingSD: t.inUnits(spreadGivenScale(draws, i+1, source.loading, noiseSD)),
			Strongest: t.strongest(source.loading),
		})
	}
	return summary
}

// spreadGivenScale is the standard deviation of a source's loading
// once the part of each draw that lies along the mean is taken out.
func spreadGivenScale(draws []*fitDraw, id int, mean, noiseSD []float64) []float64 {
	direction := slices.Clone(mean)
	floats.Div(direction, noiseSD)
	floats.Div(direction, noiseSD)
	floats.Scale(1/floats.Dot(direction, mean), direction)
	spread, count := make([]float64, len(mean)), 0.0
	for _, draw := range draws {
		if k := slices.Index(draw.IDs, id); k >= 0 {
			loading := draw.loading(k)
			floats.AddScaled(loading, -floats.Dot(direction, loading), mean)
			floats.Mul(loading, loading)
			floats.Add(spread, loading)
			count++
		}
	}
	for d, squares := range spread {
		spread[d] = math.Sqrt(squares / max(1, count-1))
	}
	return spread
}

// inUnits spreads changes in the modelled columns over all channels, in their own units.
func (t *fitTable) inUnits(changes []float64) []float64 {
	inUnits := make([]float64, len(t.channels))
	for d, channel := range t.modelled {
		inUnits[channel] = changes[d] * t.scale[d]
	}
	return inUnits
}

func (t *fitTable) strongest(loading []float64) []int {
	relative := make([]float32, len(loading))
	for d, variance := range t.variance {
		relative[d] = float32(loading[d] / math.Sqrt(variance))
	}
	channels := strongest(relative)
	for i, d := range channels {
		channels[i] = t.modelled[d]
	}
	return channels
}

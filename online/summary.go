package online

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/gibbs"
)

// Summary returns the posterior so far. It changes nothing.
func (s *Stream) Summary() Summary {
	st, c := &s.state, s.state.Chain.UpToDate()
	summary := Summary{Model: st.Config.Model, Rows: st.Rows}
	psi := c.TypicalNoise()
	for i, state := range st.Channels.States {
		channel := Channel{Name: st.Channels.Names[i], Missing: state.Missing, Masked: state.Masked, Unwatched: state.Slot < 0}
		if d := state.Slot; d >= 0 && c.Channels[d].Ready && c.Rows > 0 {
			slot := st.Channels.Slots[d]
			channel.Mean, channel.NoiseSD = slot.reading(c.Mean.Row(c.K())[d]), slot.Scale*math.Sqrt(psi[d])
		}
		summary.Channels = append(summary.Channels, channel)
	}
	variances := c.Variances()
	for k, who := range st.Features {
		if who.ID > 0 {
			summary.Sources = append(summary.Sources, s.summarise(c, k, variances.Row(k)))
		}
	}
	if st.Config.Plain {
		shareOut(summary)
	}
	slices.SortStableFunc(summary.Sources, func(a, b Source) int { return cmp.Compare(b.Explained, a.Explained) })
	return summary
}

// shareOut states each source's effect as a share of the channels' mean squares,
// for a model that does not standardise them.
func shareOut(summary Summary) {
	for k := range summary.Sources {
		summary.Sources[k].Explained = 0
	}
	for d, channel := range summary.Channels {
		total := channel.NoiseSD * channel.NoiseSD
		for _, source := range summary.Sources {
			total += source.Activity * source.Loading[d] * source.Loading[d]
		}
		for k, source := range summary.Sources {
			if total > 0 {
				summary.Sources[k].Explained += source.Activity * source.Loading[d] * source.Loading[d] / total / float64(len(summary.Channels))
			}
		}
	}
}

func (s *Stream) summarise(c *gibbs.Chain, k int, variances []float32) Source {
	st, who := &s.state, s.state.Features[k]
	source := Source{
		ID: who.ID, BornRow: who.BornRow, Name: who.Name, Fault: who.Fault, Dormant: who.Dormant, Activity: min(1, c.Features[k].On/c.Rows),
		Loading: make([]float64, len(st.Channels.Names)), LoadingSD: make([]float64, len(st.Channels.Names)),
	}
	relative := relativeLoading(c, k)
	source.Explained = source.Activity * float64(kernel.Dot(relative, relative)) / float64(c.D())
	for d, slot := range st.Channels.Slots {
		size := slot.Scale * c.Typical(k)
		source.Loading[slot.Channel] = size * float64(c.Mean.Row(k)[d])
		source.LoadingSD[slot.Channel] = size * math.Sqrt(float64(variances[d]*st.Memory[d]))
	}
	for _, d := range strongest(relative) {
		source.Strongest = append(source.Strongest, st.Channels.Slots[d].Channel)
	}
	return source
}

// Draw returns the sampler's current draw. On a feed with memory, G and the means are
// spread out to the evidence that its rows really hold. It changes nothing.
func (s *Stream) Draw() Draw {
	st, c := &s.state, s.state.Chain
	draw := Draw{Rows: st.Rows}
	if c.Rows == 0 {
		return draw
	}
	element := func(k, d int) float64 {
		g := c.Draw().Row(k)[d]
		return float64(g + (kernel.Sqrt(st.Memory[d])-1)*(c.G.Row(k)[d]-c.Mean.Row(k)[d]))
	}
	for d, slot := range st.Channels.Slots {
		draw.Channels, draw.Centre, draw.Scale = append(draw.Channels, st.Channels.nameOf(d)), append(draw.Centre, slot.Centre), append(draw.Scale, slot.Scale)
		draw.Mean, draw.Psi = append(draw.Mean, element(c.K(), d)), append(draw.Psi, c.Channels[d].Psi)
	}
	for k, feature := range c.Features {
		draw.IDs, draw.Lambda, draw.Weight = append(draw.IDs, st.Features[k].ID), append(draw.Lambda, feature.Lambda), append(draw.Weight, feature.Weight)
	}
	if c.K() > 0 {
		draw.G = mat.NewDense(c.K(), c.D(), nil)
		draw.G.Apply(func(k, d int, _ float64) float64 { return element(k, d) }, draw.G)
	}
	if st.Config.Model == ISFA || st.Config.Model == IICA {
		draw.Alpha = c.Alpha
	}
	draw.LogJoint = c.LogJoint()
	return draw
}

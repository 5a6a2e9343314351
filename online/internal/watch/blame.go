package watch

import (
	"cmp"
	"slices"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

const (
	mostBlamed = 5
	blameError = 3 // the standardised error that puts a channel on the list
)

// accuse blames the row on a feature, and on the channel that it moves most.
func (v *verdict) accuse(r *run, feature int) {
	v.feature, v.hidden = feature, 0
	var most float32
	for d, loading := range r.loadings.Row(feature) {
		if size := kernel.Abs(loading) / r.noiseSD[d]; size > most {
			v.channel, most = int32(d), size
		}
	}
}

// departure returns how far a reading lies from what was expected, also in standard deviations.
func (m *Monitor) departure(r *run, v *verdict, d int32) (difference, size float32) {
	i, gain := int(v.i), *m.Scales.at(kernel.SiftGain, d)
	switch {
	case v.feature >= 0:
		difference = r.residuals.Row(i)[d] + float32(r.activations.Row(i)[v.feature]*r.loadings.Row(v.feature)[d])
		return difference, kernel.Abs(difference) / r.noiseSD[d]
	case v.hidden != 0 && d == v.channel:
		return v.hidden / gain, kernel.Abs(v.hidden)
	}
	err := r.errors.Row(i)[d]
	difference, size = err-*m.Scales.at(kernel.SiftCentre, d), kernel.Abs(m.Scales.standardised(d, err))
	if m.Memory != nil && (size > blameError || d == v.channel) {
		difference *= m.Memory.unit(block.Cell{Row: v.i, Channel: d})
	}
	return difference, size
}

// blame appends the row's oddest channel, and then others that are far off.
func (m *Monitor) blame(dst []Blame, r *run, v *verdict) []Blame {
	r.suspects = append(r.suspects[:0], suspect{})
	gaps := cellsOfRow(r.gaps, v.i)
	for i, value := range r.values.Row(int(v.i)) {
		d := int32(i)
		difference, size := m.departure(r, v, d)
		if s := (suspect{Blame{d, value, value - difference}, size}); d == v.channel {
			r.suspects[0] = s
		} else if size > blameError && !hasChannel(gaps, d) {
			r.suspects = append(r.suspects, s)
		}
	}
	slices.SortStableFunc(r.suspects[1:], worseFirst)
	for _, s := range r.suspects[:min(len(r.suspects), mostBlamed)] {
		dst = append(dst, s.Blame)
	}
	return dst
}

// suspect is a channel that may be blamed.
type suspect struct {
	Blame
	size float32
}

func worseFirst(a, b suspect) int { return cmp.Compare(b.size, a.size) }

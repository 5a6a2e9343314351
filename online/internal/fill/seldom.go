package fill

import (
	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// seldom fills a channel from which lessons can learn nothing yet: one that has just appeared,
// or that reports only now and then. It blends the last reading with the sources'
// expectation, in the proportion that would have best predicted its readings so far.
type seldom struct {
	Channel  int
	Readings int64
	Last     float32
	Age      float32 // rows since Last
	Spacing  float32 // the usual number of rows between readings
	// Mean products of u, the last reading less the sources' prediction, and v, the reading less that.
	UU, UV, VV float32
}

func (s *seldom) observe(r *run) {
	d, marks := s.Channel%groupWidth, r.marks.group(s.Channel/groupWidth)
	share, reach := s.blend()
	for row := r.from; row < r.to; row++ {
		mark, value := marks[row], r.rows.Values.Row(row)[s.Channel]
		s.Age++
		switch {
		case mark.wild.Has(d) && s.Age < 3*s.Spacing:
		case !mark.gaps.Has(d):
			s.read(value, float32(r.rows.Residuals.Row(row)[s.Channel]*r.survey.Channels[s.Channel].HeldOut), r.rows.Learn)
			share, reach = s.blend()
		case s.Readings > 2:
			// Most of the last reading's error grows with its age, as a random walk's would.
			growth := 1 + float32(0.75*share*(s.Age/s.Spacing-1))
			widest := kernel.Max(reach, normal95*kernel.Sqrt(s.VV+s.UU))
			estimate := around(between(value, s.Last, share), kernel.Min(reach*kernel.Sqrt(growth), widest))
			r.estimates[mark.firstGap+(mark.gaps&block.FirstChannels(d)).Count()] = estimate
		}
	}
}

func (s *seldom) read(value, residual float32, learn bool) {
	if s.Readings > 0 && (learn || s.Readings <= 2) {
		share, u := gain(s.Readings, 1, 1.0/64), s.Last-(value-residual)
		s.UU, s.UV = between(s.UU, float32(u*u), share), between(s.UV, float32(u*residual), share)
		s.VV, s.Spacing = between(s.VV, float32(residual*residual), share), between(s.Spacing, s.Age, share)
	}
	s.Readings++
	s.Last, s.Age = value, 0
}

// blend returns the last reading's share in a fill, and half the width of the interval.
func (s *seldom) blend() (share, reach float32) {
	share = min(max(s.UV/(s.UU+tiny), 0), 1)
	variance := s.VV - float32(share*(float32(2*s.UV)-float32(share*s.UU)))
	return share, normal95 * kernel.Sqrt(max(variance, 0)*(1+3/float32(s.Readings+1)))
}

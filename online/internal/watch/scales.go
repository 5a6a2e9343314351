package watch

import (
	"math"

	"github.com/buffet-io/buffet/internal/kernel"
	"github.com/buffet-io/buffet/online/internal/block"
)

// minReadings is how many prediction errors a channel needs before it is judged.
const minReadings = 32

// scale is what one channel's prediction errors look like in health.
type scale struct {
	_        struct{} `cbor:",toarray"`
	Weight   float64  // readings learned from, less those forgotten
	Variance float64  // of the error
	Drift    float64  // the variance of its moving average, in units of Variance
	Spread   float64  // the variance of the moving average of its square
	Tail     float64  // how much its own past spikes widen its limit
	Square   float32  // the mean of its standardised square
	Typical  float32  // its mean part in a row's energy
	Absent   int32    // rows of this period without an error
}

// scales standardises the channels' errors and holds their limits.
type scales struct {
	Channels []scale
	Sift     kernel.Matrix // the state of [kernel.Sift]
}

// grow adds channels, which were absent from the rows of this period so far.
func (s *scales) grow(channels, rows int) {
	s.Sift = kernel.GrowSift(s.Sift, channels)
	for d := len(s.Channels); d < channels; d++ {
		s.Channels = append(s.Channels, scale{Variance: 1, Tail: 1, Absent: int32(rows)})
		s.Sift.Row(kernel.SiftGain)[d] = 1
	}
}

func (s *scales) at(row int, channel int32) *float32 {
	return &s.Sift.Data[row*s.Sift.Stride+int(channel)]
}

// standardised returns a channel's error in standard deviations, or 0 if it is not yet judged.
func (s *scales) standardised(channel int32, err float32) float32 {
	if *s.at(kernel.SiftSpikeGain, channel) == 0 {
		return 0
	}
	return (err - *s.at(kernel.SiftCentre, channel)) * *s.at(kernel.SiftGain, channel)
}

// standIn counts absent cells, and adds their usual part to each row's energy.
func (s *scales) standIn(absent []block.Cell, energies []float32) {
	channels := s.Channels
	for k := 0; k < len(absent); {
		row := absent[k].Row
		energy := energies[row]
		for ; k < len(absent) && absent[k].Row == row; k++ {
			c := &channels[absent[k].Channel]
			c.Absent++
			energy += c.Typical
		}
		energies[row] = energy
	}
}

// lesson says how a period of rows is to be learned.
type lesson struct {
	rows    float64
	trust   float64 // from 0 to 1
	kept    float64 // the share of its weight that the past keeps
	relearn bool    // channels that no longer fit their scale forget it
	centre  bool    // errors need not average zero
}

const (
	relearnRows = 128  // the weight left to a scale that no longer fits
	centreRows  = 1024 // a centre follows drift that is slower than this
)

// learn takes in the sums of the period that has just ended.
func (s *scales) learn(l lesson, floor func(channel int32) float64) {
	for i := range s.Channels {
		c, d := &s.Channels[i], int32(i)
		present := l.rows - float64(c.Absent)
		if c.Weight < minReadings {
			s.calm(d)
		}
		if present <= 0 || l.trust == 0 {
			continue
		}
		mean := func(row int) float64 { return float64(*s.at(row, d)) / present }
		square, weight := mean(kernel.SiftSquares), float64(present*l.trust)
		if l.relearn && (square > 2 || mean(kernel.SiftDrifts) > 4*max(c.Drift, whiteVariance(kernel.DriftWindow))) {
			c.Weight = min(c.Weight, relearnRows)
		}
		share := recency(weight, c.Weight)
		if c.Weight >= minReadings {
			later := recency(weight, c.Weight-minReadings)
			c.Drift = toward(c.Drift, mean(kernel.SiftDrifts), later)
			c.Spread = toward(c.Spread, 2*mean(kernel.SiftSpreads), later)
			c.Tail = toward(1, c.Tail, l.kept)
		}
		gain := float64(*s.at(kernel.SiftGain, d))
		if l.centre {
			*s.at(kernel.SiftCentre, d) += float32(mean(kernel.SiftSum) / gain * weight / (weight + min(c.Weight, centreRows)))
		}
		c.Variance = max(toward(c.Variance, square/(gain*gain), share), 1e-12)
		// It forgets by its own readings, so one that is seldom read is still judged.
		c.Weight = float64(c.Weight*toward(1, l.kept, present/l.rows)) + weight
		variance := max(c.Variance, floor(d))
		c.Square = float32(c.Variance / variance)
		*s.at(kernel.SiftGain, d) = float32(1 / math.Sqrt(variance))
	}
}

// startPeriod clears the sums.
func (s *scales) startPeriod() {
	clear(s.Sift.Slice(kernel.SiftSum, kernel.SiftRows).Data)
	for d := range s.Channels {
		s.Channels[d].Absent = 0
	}
}

// setLimits gives each of a channel's three tests an equal part of a false-alarm
// rate, and returns the energy of a typical row.
func (s *scales) setLimits(rate float64, margin *margins) (typical float32) {
	judged, oldest := 0, 0.0
	for d := range s.Channels {
		if s.Channels[d].Weight >= minReadings {
			judged++
		}
		oldest = max(oldest, s.Channels[d].Weight)
	}
	z := normalLimit(rate / float64(6*max(judged, 1)))
	for i := range s.Channels {
		c, d := &s.Channels[i], int32(i)
		if c.Weight < minReadings {
			continue
		}
		// A newcomer's errors are still unruly, so it joins the energy slowly.
		maturity := float32(min(1, 2*c.Weight/min(oldest, 2048)))
		*s.at(kernel.SiftEnergyGain, d) = maturity * maturity
		c.Typical = float32(c.Square * maturity * maturity)
		typical += c.Typical
		// Averages of real errors wander, so they give fewer independent values than their windows suggest.
		spike := widened(z, c.Weight/2) * c.Tail * margin[spikeTest]
		drift := widened(z, c.Weight/(3*kernel.DriftWindow)) * math.Sqrt(max(c.Drift, whiteVariance(kernel.DriftWindow))) * margin[channelTest]
		spread := gammaExcess(1, max(c.Spread, 2*whiteVariance(kernel.SpreadWindow)), widened(z, c.Weight/(2*kernel.SpreadWindow))) * margin[channelTest]
		// Clipped errors must still be able to reach the limits.
		drift, spread = min(drift, 0.9*kernel.SiftClip), min(spread, 0.85*kernel.SiftClip*kernel.SiftClip)
		*s.at(kernel.SiftSpikeGain, d) = float32(1 / (spike * spike))
		*s.at(kernel.SiftDriftGain, d), *s.at(kernel.SiftDriftCap, d) = float32(1/(drift*drift)), float32(1.4*drift)
		*s.at(kernel.SiftSpreadGain, d), *s.at(kernel.SiftSpreadCap, d) = float32(1/spread), float32(2*spread)
	}
	return typical
}

// calm forgets that a channel has lately been off.
func (s *scales) calm(channel int32) {
	*s.at(kernel.SiftDrift, channel), *s.at(kernel.SiftSpread, channel) = 0, 0
}

package kernel

import "math"

// The rows of the state that [Sifter.Sift] works with. It has a column for each channel.
const (
	SiftCentre     = iota // z = (error − centre)·gain
	SiftGain              // one over the error's standard deviation
	SiftSpikeGain         // turns z² into a share of its limit
	SiftDriftGain         // turns drift² into a share of its limit
	SiftSpreadGain        // turns spread into a share of its limit
	SiftEnergyGain        // how much clipped z² counts in the energy
	SiftDriftCap          // bounds |drift|, so that it soon recovers
	SiftSpreadCap         // bounds spread
	siftCode              // the channel's bits in an Oddest
	SiftDrift             // the moving average of clipped z
	SiftSpread            // the moving average of clipped z² − 1
	SiftSum               // Σ clipped z
	SiftSquares           // Σ clipped z²
	SiftDrifts            // Σ drift²
	SiftSpreads           // Σ max(spread, 0)²
	SiftRows
)

// Constants of [Sifter.Sift], which its generator repeats.
const (
	SiftClip     = 4.0
	DriftWindow  = 32.0
	SpreadWindow = 16.0
	siftBias     = 1e-10 // keeps an idle drift out of the slow subnormal range
	channelMask  = 1<<13 - 1
)

// GrowSift returns a state that is extended with zeros to so many channels, at most 8,192.
func GrowSift(state Matrix, channels int) Matrix {
	must(channels <= channelMask+1)
	state = state.Resized(SiftRows, channels)
	for d := range channels {
		state.Row(siftCode)[d] = math.Float32frombits(uint32(channelMask - d))
	}
	return state
}

// Oddest packs a row's largest share of a limit with its channel, which takes the
// low bits so that one maximum finds both.
type Oddest float32

// Share returns the share, to three digits.
func (o Oddest) Share() float32 {
	return math.Float32frombits(math.Float32bits(float32(o)) &^ channelMask)
}

// Channel returns the channel, the first of any that tie.
func (o Oddest) Channel() int32 { return int32(^math.Float32bits(float32(o)) & channelMask) }

// Sifter runs prediction errors through each channel's running statistics. It reuses its memory.
type Sifter struct{ lanes, turned, totals Matrix }

// Sift updates state with some rows of errors. For each row it returns the [Oddest]
// channel, and the energy: the weighted sum of clipped z². The results are lent.
func (s *Sifter) Sift(errors, state Matrix) (oddest, energy []float32) {
	must(state.Rows == SiftRows && state.Cols == errors.Cols && errors.covers(errors.Rows, errors.Cols) && state.covers(SiftRows, state.Cols))
	s.lanes.Reshape(errors.Rows, 2*Lanes)
	s.turned.Reshape(2*Lanes, errors.Rows)
	s.totals.Reshape(2, errors.Rows)
	clear(s.lanes.Data)
	// A wide block is taken a few rows at a time, to stay within the nearest cache.
	step := max(32, 8192/Pad(max(errors.Cols, 1)))
	for from := 0; from < errors.Rows; from += step {
		to := min(from+step, errors.Rows)
		sift(errors.Slice(from, to), state, s.lanes.Slice(from, to))
	}
	Transpose(s.turned, s.lanes)
	fold(s.turned, s.totals)
	return s.totals.Row(0), s.totals.Row(1)
}

// siftPlain leaves in each row of lanes the maxima, and then the sums, of every 16th channel.
func siftPlain(errors, state, lanes Matrix) {
	for d := range Pad(errors.Cols) {
		var s [SiftRows]float32
		for row := range s {
			s[row] = state.Data[row*state.Stride+d]
		}
		for i := range errors.Rows {
			z := (errors.Data[i*errors.Stride+d] - s[SiftCentre]) * s[SiftGain]
			clipped := Max(Min(z, SiftClip), -SiftClip)
			square := float32(clipped * clipped)
			drift := float32(s[SiftDrift]*(1-1/DriftWindow)) + (float32(clipped*(1/DriftWindow)) + siftBias)
			s[SiftDrift] = Max(Min(drift, s[SiftDriftCap]), 0-s[SiftDriftCap])
			spread := float32(s[SiftSpread]*(1-1/SpreadWindow)) + float32((square-1)*(1/SpreadWindow))
			s[SiftSpread] = Min(spread, s[SiftSpreadCap])
			drift, spread = float32(s[SiftDrift]*s[SiftDrift]), Max(s[SiftSpread], 0)
			s[SiftSum] += clipped
			s[SiftSquares] += square
			s[SiftDrifts] += drift
			s[SiftSpreads] += float32(spread * spread)
			share := Max(Max(z*z*s[SiftSpikeGain], drift*s[SiftDriftGain]), spread*s[SiftSpreadGain])
			packed := math.Float32frombits(math.Float32bits(share)&^channelMask ^ math.Float32bits(s[siftCode]))
			partial := lanes.Row(i)[d%Lanes:]
			partial[0], partial[Lanes] = Max(packed, partial[0]), float32(square*s[SiftEnergyGain])+partial[Lanes]
		}
		for row := SiftDrift; row < SiftRows; row++ {
			state.Data[row*state.Stride+d] = s[row]
		}
	}
}

// foldPlain sets totals to the maximum of the first 16 rows, and the sum of the next 16.
func foldPlain(turned, totals Matrix) {
	for i := range Pad(turned.Cols) {
		var most, sum float32
		for lane := range Lanes {
			most, sum = Max(most, turned.Padded(lane)[i]), sum+turned.Padded(Lanes + lane)[i]
		}
		totals.Padded(0)[i], totals.Padded(1)[i] = most, sum
	}
}

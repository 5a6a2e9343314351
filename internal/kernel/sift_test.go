package kernel

import (
	"math/rand/v2"
	"testing"
)

func TestSiftTwins(t *testing.T) {
	twins(t, func(rng *rand.Rand) []Matrix {
		rows, cols := 1+rng.IntN(70), 1+rng.IntN(70)
		errors, state := random(rng, rows, cols), GrowSift(positive(rng, siftCode, cols), cols)
		errors.Row(0)[0] = 50
		var sifter Sifter
		sifter.Sift(errors, state)
		sifter.Sift(errors, state)
		return []Matrix{state, sifter.totals}
	})
}

func TestSiftNamesTheOddestChannel(t *testing.T) {
	const channels = channelMask + 1
	errors, state := NewMatrix(3, channels), GrowSift(Matrix{}, channels)
	Fill(state.Row(SiftGain), 2)
	Fill(state.Row(SiftSpikeGain), 0.25)
	Fill(state.Row(SiftEnergyGain), 1)
	want := []int32{0, 4321, channels - 1}
	for i, d := range want {
		errors.Row(i)[d], errors.Row(i)[7] = -3, 1
	}
	oddest, energy := new(Sifter).Sift(errors, state)
	for i, d := range want {
		if got := Oddest(oddest[i]); got.Channel() != d || got.Share() != 9 || energy[i] != 16+4 {
			t.Errorf("row %d: channel %d, share %v, energy %v; want %d, 9, 20", i, got.Channel(), got.Share(), energy[i], d)
		}
	}
}

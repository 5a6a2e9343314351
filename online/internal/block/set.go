package block

import "math/bits"

// ChannelSet has one bit for each of up to 64 neighbouring channels.
type ChannelSet uint64

// FirstChannels returns the set of channels below n.
func FirstChannels(n int) ChannelSet { return 1<<max(n, 0) - 1 }

// Has reports whether channel d is in the set.
func (s ChannelSet) Has(d int) bool { return s>>(d&63)&1 != 0 }

// Count returns the number of channels.
func (s ChannelSet) Count() int { return bits.OnesCount64(uint64(s)) }

// All iterates over the channels in order.
func (s ChannelSet) All(yield func(int) bool) {
	for s != 0 && yield(bits.TrailingZeros64(uint64(s))) {
		s &= s - 1
	}
}
